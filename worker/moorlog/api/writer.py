"""Committing the writes of concurrent requests together, so that they share one flush to disk.

Nothing waits for a group to fill. A write that arrives while no other is under way goes alone, at
once. Otherwise it joins the next group, which starts as soon as the one before it has committed.

A group stores only the writes that need nothing special. Any other is handed back, and then goes
alone, where it waits for its log or gets its own error.
"""

import asyncio
from collections import defaultdict
from contextlib import nullcontext
from functools import partial

from moorlog.api.grouping import Grouped
from moorlog.memory import writing
from moorlog.memory.vault import Vault
from moorlog.protocol.views import Receipt

# A write that goes alone holds a connection while it waits. One tenant must not hold them all.
_ALONE_OF_TENANT = 3


class Writer:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._groups = Grouped(partial(writing.store_together, vault))
        self._under_way = 0
        self._alone = defaultdict[str, asyncio.Semaphore](
            lambda: asyncio.Semaphore(_ALONE_OF_TENANT)
        )

    async def store(self, request: writing.Request) -> list[Receipt]:
        """Returns once the write is durable."""
        self._under_way += 1
        try:
            if self._under_way > 1 and (receipts := await self._groups.ask(request)):
                return receipts
            tenant_id = request.grant.tenant_id if request.grant else None
            async with self._alone[tenant_id] if tenant_id else nullcontext():
                return await asyncio.to_thread(writing.store, self._vault, request)
        finally:
            self._under_way -= 1
