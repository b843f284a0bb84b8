"""An HTTP client that does next to nothing, since it shares the cores with what it measures."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, closing
from typing import NamedTuple
from urllib.parse import urlsplit
from uuid import uuid4

from moorlog.protocol.owners import USER_HEADER

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


class Request(NamedTuple):
    """A POST if it has a body. Like the SDK's, each POST has an idempotency key of its own."""

    path: str
    token: str
    body: bytes = b""
    user: str | None = None

    def encode(self) -> bytes:
        head = [f"{'POST' if self.body else 'GET'} {self.path} HTTP/1.1", "Host: bench"]
        head += [f"Authorization: Bearer {self.token}", f"Content-Length: {len(self.body)}"]
        head += [f"Idempotency-Key: {uuid4()}"] if self.body else []
        head += [f"{USER_HEADER}: {self.user}"] if self.user else []
        return "\r\n".join([*head, "", ""]).encode() + self.body


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Callable[[Request], Awaitable[bytes]]]:
    """Yields a function that sends a request, and returns the answer's body if it is a success."""
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)

    async def send(request: Request) -> bytes:
        writer.write(request.encode())
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(_LENGTH.findall(head)[0]))
        assert head.startswith(b"HTTP/1.1 20"), (head, body)
        return body

    with closing(writer):
        yield send


def send_all(
    url: str, requests: Iterator[Request], clients: int, duration: float = float("inf")
) -> tuple[int, float]:
    """Until they or the time run out. Returns how many were answered, and the seconds taken."""
    began = time.perf_counter()

    async def keep_sending() -> int:
        sent = 0
        async with connect(url) as send:
            while time.perf_counter() - began < duration and (request := next(requests, None)):
                await send(request)
                sent += 1
        return sent

    async def all_clients() -> int:
        return sum(await asyncio.gather(*(keep_sending() for _ in range(clients))))

    return asyncio.run(all_clients()), time.perf_counter() - began
