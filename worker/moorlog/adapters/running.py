"""Taking an adapter's steps by blocking or by awaiting, whichever kind of client it was given."""

import asyncio
import weakref
from functools import cached_property
from typing import TypeVar

from moorlog.client.asynchronous import AsyncMoorlog
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.client.synchronous import Moorlog
from moorlog.errors import InputError

T = TypeVar("T")


class Runner:
    def __init__(self, log: Moorlog | AsyncMoorlog) -> None:
        if not isinstance(log, Moorlog | AsyncMoorlog):
            raise InputError("log must be a Moorlog or an AsyncMoorlog")
        self._log = log
        self.is_tenant = log._namespace is not None

    def http(self, user: str | None = None) -> Http:
        """What the steps ask through: the client's own log, or that of one of a tenant's users."""
        return (self._log if user is None else self._log.user(user))._http

    def run(self, steps: Steps[T]) -> T:
        return self._blocking._run(steps)

    async def arun(self, steps: Steps[T]) -> T:
        if isinstance(self._log, AsyncMoorlog):
            return await self._log._run(steps)
        return await asyncio.to_thread(self.run, steps)

    @cached_property
    def _blocking(self) -> Moorlog:
        """An awaited graph may still have a blocking node, which can't use an `AsyncMoorlog`."""
        if isinstance(self._log, Moorlog):
            return self._log
        connections = Moorlog(self._log._http._url)  # the steps bring their own credential
        connections._connections.timeout = self._log._connections.timeout
        weakref.finalize(self, connections.close)
        return connections
