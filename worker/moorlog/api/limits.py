"""Making each request wait for its turn (see `shares`), and timing out a slow body."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moorlog.api import connections
from moorlog.api.callers import grant_of, require_access
from moorlog.api.connections import PIECE_BYTES
from moorlog.api.shares import MAX_OPEN_OF_TENANT, Lane, Shares
from moorlog.memory import priority

LARGE_BODY_BYTES = 64 * 1024


class Limits:
    def __init__(self, app: ASGIApp, shares: Shares) -> None:
        self._app = app
        self._shares = shares

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        with priority.request():
            async with AsyncExitStack() as held:
                exchange = _Exchange(self._shares, held, receive, send)
                scope.setdefault("state", {})["exchange"] = exchange
                return await self._app(scope, exchange.receive, exchange.send)


async def wait_to_enter(request: Request) -> None:
    """The first dependency of a route that works on no memories. It waits as its credential."""
    await request.state.exchange.enter(_caller_of(request))


async def wait_for_turn(request: Request) -> None:
    """The first dependency of a route that works on the caller's memories.

    Checking the credential takes no turn: all the checks together use one thread and connection.
    """
    exchange: _Exchange = request.state.exchange
    await exchange.open(_caller_of(request))
    grant = await grant_of(request)
    # Access may end during a wait. A route that takes a body checks for itself, after the body.
    if await exchange.join(str(grant.owner), grant.tenant_id, request.scope["route"].name):
        await asyncio.to_thread(require_access, request.app.state.moorlog, grant)


def _caller_of(request: Request) -> str:
    if credential := request.headers.get("Authorization"):
        return f"credential {credential}"
    return f"address {request.client.host if request.client else ''}"


class _Exchange:
    """One request and its answer. It keeps its turns until the client has taken the answer."""

    def __init__(self, shares: Shares, held: AsyncExitStack, receive: Receive, send: Send) -> None:
        self._shares = shares
        self._held = held
        self._receive = receive
        self._send = send
        # The turn at the entrance is given up sooner than the rest.
        self._entrance = held.push_async_exit(AsyncExitStack())
        self._caller = ""
        self._tenant_id: str | None = None
        # Takes the turn that the request needs once its body has come.
        self._take_turn: Callable[[], Awaitable[bool]] | None = None
        self._is_received = False
        self._received_bytes = 0
        self._seconds_left: float = connections.STALL_SECONDS

    async def open(self, caller: str) -> None:
        await self._held.enter_async_context(self._shares.opened(caller))
        self._caller = caller

    async def enter(self, caller: str) -> None:
        await self.open(caller)
        self._take_turn = partial(self._wait_in, self._shares.entrance, self._entrance)
        await self._take_turn()

    async def join(self, owner: str, tenant_id: str | None, operation: str) -> bool:
        """Queue as this owner; returns whether it waited. With a body to come, `receive` queues.

        A route that takes no body has already read the whole request, to check that it has none.
        """
        await self.open(owner)
        if tenant_id:
            await self._held.enter_async_context(self._shares.opened(tenant_id, MAX_OPEN_OF_TENANT))
        self._tenant_id = tenant_id
        self._take_turn = partial(self._wait_in, self._shares.lane_of(operation), self._held)
        return self._is_received and await self._take_turn()

    async def receive(self) -> Message:
        """No turn is held while the client sends, except one for large bodies once it is large."""
        if self._is_received:
            return await self._receive()  # a stream is listening for the client to leave
        await self._entrance.aclose()
        if (message := await self._receive_in_time())["type"] != "http.request":
            return message
        before = self._received_bytes
        self._received_bytes += len(message.get("body", b""))
        if before // PIECE_BYTES < self._received_bytes // PIECE_BYTES:
            self._seconds_left = connections.STALL_SECONDS
        if before <= LARGE_BODY_BYTES < self._received_bytes:
            await self._wait_in(self._shares.large_bodies, self._held)
        self._is_received = not message.get("more_body")
        if self._is_received and self._take_turn:
            await self._take_turn()
        elif self._received_bytes > LARGE_BODY_BYTES:
            await _give_way()
        return message

    async def send(self, message: Message) -> None:
        """In pieces, since the server would take a whole answer at once and hold it uncounted."""
        await self._entrance.aclose()
        if len(body := message.get("body", b"")) <= PIECE_BYTES:
            return await self._send(message)
        for start in range(0, len(body), PIECE_BYTES):
            piece = body[start : start + PIECE_BYTES]
            await self._send({**message, "body": piece, "more_body": True})
            await _give_way()
        return await self._send({**message, "body": b""})

    async def _receive_in_time(self) -> Message:
        now = asyncio.get_running_loop().time
        deadline = now() + self._seconds_left
        try:
            async with asyncio.timeout_at(deadline):
                message = await self._receive()
        except TimeoutError:
            pace = f"{PIECE_BYTES // 1024} KiB in {connections.STALL_SECONDS} s"
            reason = f"the body came too slowly: the least is {pace}"
            raise HTTPException(408, reason, {"Connection": "close"}) from None
        self._seconds_left = deadline - now()
        return message

    async def _wait_in(self, lane: Lane, held: AsyncExitStack) -> bool:
        has_waited = await held.enter_async_context(lane.turn(self._caller, self._tenant_id))
        await _give_way()
        return has_waited


async def _give_way() -> None:
    if priority.should_give_way():
        await asyncio.to_thread(priority.give_way)
    else:
        await asyncio.sleep(0)  # a quick client would otherwise keep the event loop to itself
