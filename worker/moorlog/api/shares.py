"""Each owner's share of one API process. A request over the share waits for its turn."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from fastapi import HTTPException

from moorlog.api.connections import MAX_CONNECTIONS
from moorlog.memory import priority
from moorlog.recall.search import RECALLS_AT_ONCE

# Less than the SDK's timeout, so that it is told to try again and does not give up unanswered.
WAIT_SECONDS = 20
# Of one owner, waiting or not. Each holds a connection, and what has been read from it.
MAX_OPEN_REQUESTS = 500
MAX_MODEL_CALLS = 256

_RETRY = {"Retry-After": "1"}


class Lane:
    """Requests of one kind: `each` at once for one owner, and `total` at once for all.

    A request first waits behind its owner's others. So no owner has more than its share in the
    common queue, and the owners take turns.
    """

    def __init__(self, kind: str, *, each: int, total: int) -> None:
        self._kind = kind
        self._each = each
        self._owners: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._common = asyncio.Semaphore(total)

    @asynccontextmanager
    async def turn(self, owner: str) -> AsyncIterator[bool]:
        """Yields whether it had to wait."""
        own = self._owners.setdefault(owner, asyncio.Semaphore(self._each))
        if must_wait := own.locked() or self._common.locked():
            priority.count_as_long()
        async with AsyncExitStack() as held:
            status, reason = 429, f"you have too many {self._kind} waiting"
            try:
                async with asyncio.timeout(WAIT_SECONDS):
                    await held.enter_async_context(own)
                    status, reason = 503, f"the server has too many {self._kind} waiting"
                    await held.enter_async_context(self._common)
            except TimeoutError:
                raise HTTPException(status, f"{reason}: try again", _RETRY) from None
            yield must_wait


class Shares:
    """The lanes are apart so that a wait for the chain or a model holds up no write."""

    def __init__(self) -> None:
        # By credential, or by address if there is none, since the owner is not yet known.
        self.entrance = Lane("requests", each=2, total=MAX_CONNECTIONS)
        self.large_bodies = Lane("large bodies", each=4, total=32)
        model_calls = Lane("calls to the model", each=32, total=MAX_MODEL_CALLS)
        pages = Lane("lists and recalls", each=RECALLS_AT_ONCE, total=16)
        self._by_operation = {
            "remember": Lane("writes", each=2, total=64),
            "list_memories": pages,
            "recall": pages,
            "ingest": model_calls,
            "chat": model_calls,
        }
        self._lookups = Lane("look-ups", each=8, total=128)
        self._open = Counter[str]()

    def lane_of(self, operation: str) -> Lane:
        return self._by_operation.get(operation, self._lookups)

    @asynccontextmanager
    async def opened(self, owner: str) -> AsyncIterator[None]:
        if self._open[owner] >= MAX_OPEN_REQUESTS:
            raise HTTPException(429, f"the limit is {MAX_OPEN_REQUESTS} requests at once", _RETRY)
        self._open[owner] += 1
        try:
            yield
        finally:
            self._open[owner] -= 1
            if not self._open[owner]:
                del self._open[owner]
