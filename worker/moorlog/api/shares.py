"""Each owner's and tenant's share of one API process. A request over it waits for its turn."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from fastapi import HTTPException

from moorlog.api.connections import MAX_CONNECTIONS
from moorlog.memory import priority
from moorlog.recall.search import RECALLS_AT_ONCE

# Less than the SDK's timeout, so that it is told to try again and does not give up unanswered.
WAIT_SECONDS = 20
# Of one owner, waiting or not. Each holds a connection, and what has been read from it.
MAX_OPEN_REQUESTS = 500
MAX_OPEN_OF_TENANT = 1_000
MAX_MODEL_CALLS = 256

_RETRY = {"Retry-After": "1"}


class Lane:
    """Requests of one kind: `each` at once for an owner, `tenant` for a tenant, `total` for all.

    A request first waits behind its owner's others, and then behind its tenant's. So nobody has
    more than their share in the common queue, and all take turns.
    """

    def __init__(self, kind: str, *, each: int, total: int, tenant: int | None = None) -> None:
        self._kind = kind
        self._each = each
        self._tenant = tenant or total // 2
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._common = asyncio.Semaphore(total)

    @asynccontextmanager
    async def turn(self, owner: str, tenant_id: str | None = None) -> AsyncIterator[bool]:
        """Yields whether it had to wait."""
        queues = [self._shares.setdefault(owner, asyncio.Semaphore(self._each))]
        if tenant_id:
            queues.append(self._shares.setdefault(tenant_id, asyncio.Semaphore(self._tenant)))
        queues.append(self._common)
        if must_wait := any(queue.locked() for queue in queues):
            priority.count_as_long()
        taken = 0
        try:
            try:
                async with asyncio.timeout(WAIT_SECONDS if must_wait else None):
                    for queue in queues:
                        await queue.acquire()
                        taken += 1
            except TimeoutError:
                is_common = queues[taken] is self._common
                status, who = (503, "the server has") if is_common else (429, "you have")
                reason = f"{who} too many {self._kind} waiting: try again"
                raise HTTPException(status, reason, _RETRY) from None
            yield must_wait
        finally:
            for queue in reversed(queues[:taken]):
                queue.release()


class Shares:
    """The lanes are apart so that a wait for the chain or a model holds up no write."""

    def __init__(self) -> None:
        # By credential, or by address if there is none, since the owner is not yet known.
        self.entrance = Lane("requests", each=2, total=MAX_CONNECTIONS)
        self.large_bodies = Lane("large bodies", each=4, total=32)
        model_calls = Lane("calls to the model", each=32, total=MAX_MODEL_CALLS)
        pages = Lane("lists and recalls", each=RECALLS_AT_ONCE, total=16)
        writes = Lane("writes", each=2, total=128)
        erasures = Lane("erasures", each=1, tenant=3, total=32)
        self._by_operation = {
            "remember": writes,
            "reinstate": writes,
            "remember_many": Lane("batches", each=2, tenant=4, total=64),
            "erase": erasures,
            "erase_memory": erasures,
            "list_memories": pages,
            "recall": pages,
            "ingest": model_calls,
            "chat": model_calls,
        }
        self._lookups = Lane("look-ups", each=8, tenant=16, total=128)
        self._open = Counter[str]()

    def lane_of(self, operation: str) -> Lane:
        return self._by_operation.get(operation, self._lookups)

    @asynccontextmanager
    async def opened(self, owner: str, most: int = MAX_OPEN_REQUESTS) -> AsyncIterator[None]:
        if self._open[owner] >= most:
            raise HTTPException(429, f"the limit is {most:,} requests at once", _RETRY)
        self._open[owner] += 1
        try:
            yield
        finally:
            self._open[owner] -= 1
            if not self._open[owner]:
                del self._open[owner]
