"""Closing connections whose client stalls, which uvicorn would keep for ever."""

import asyncio
from typing import ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol

# A client has this long to send a request's head, and to send or take each piece of a body.
STALL_SECONDS = 10
PIECE_BYTES = 64 * 1024
MAX_CONNECTIONS = 4_000


class Connection(H11Protocol):
    """Times the head and the answer. `limits` times the body, since it can answer 408."""

    # Oldest first. A timer that ends after its head has come does nothing.
    _head_timers: ClassVar[dict["Connection", asyncio.TimerHandle]] = {}
    _write_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # Small reads keep a waiting request's buffer small. With no write buffer, a client that
        # stops reading triggers `pause_writing` at once.
        transport.max_size = PIECE_BYTES  # type: ignore[attr-defined]
        transport.set_write_buffer_limits(0)
        self._await_head()
        if len(self.connections) > MAX_CONNECTIONS:
            self._make_room()

    def on_response_complete(self) -> None:
        # This also ends a refused body, which uvicorn reads and drops for as long as it comes.
        self._await_head()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_timer = self.loop.call_later(STALL_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._write_timer:
            self._write_timer.cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_awaiting_head()
        if self._write_timer:
            self._write_timer.cancel()

    def _await_head(self) -> None:
        self._stop_awaiting_head()
        self._head_timers[self] = self.loop.call_later(STALL_SECONDS, self._close_if_idle)

    def _stop_awaiting_head(self) -> None:
        if timer := self._head_timers.pop(self, None):
            timer.cancel()

    def _close_if_idle(self) -> None:
        self._stop_awaiting_head()
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()

    def _make_room(self) -> None:
        """Close the oldest connection that is idle or still sending, which may be this one."""
        for other in self._head_timers:
            if other.cycle is None or other.cycle.response_complete or other.cycle.more_body:
                other._stop_awaiting_head()
                other.transport.close()
                return
