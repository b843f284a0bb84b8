"""Reading the shared ledger from whoever serves it. That takes no token, and earns no trust."""

import time
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import httpx2
import msgspec

from moorlog.client import steps
from moorlog.client.anchors import Standing
from moorlog.client.errors import ApiError
from moorlog.client.http import Http
from moorlog.client.steps import Pause, Send, Step
from moorlog.errors import InputError
from moorlog.proof.bundle import UnknownError
from moorlog.proof.tree import HASH_SIZE, from_hex
from moorlog.protocol.ledger import MAX_PAGE_ENTRIES
from moorlog.protocol.views import Consistency

T = TypeVar("T")

# An entry, and the hashes of its consistency proof, end to end.
Served = tuple[bytes, bytes]

_TIMEOUT = 30
# Before each request for a page that the server does not have yet.
_CATCH_UP_PAUSES = (0.0, 0.5, 1.0, 2.0)
# A full page, with the longest proofs that there can be, takes under 5 MB.
_MOST_BYTES = 8 * 1024 * 1024


class WithheldError(ApiError):
    """The server answered, but not with the entries that were asked for."""


class _Entry(msgspec.Struct, gc=False):
    """`LedgerEntry` without its patterns, which take longer to match than the hex to decode."""

    entry: str
    consistency: list[str]


class _Page(msgspec.Struct):
    entries: list[_Entry]


class LedgerSource:
    """The operator's API, or a witness."""

    def __init__(self, url: str, retries: int = 3) -> None:
        self._http = Http(url, None, retries)
        self._connections = httpx2.Client(timeout=_TIMEOUT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connections.close()

    def pages(self, start: int, end: int) -> Iterator[list[Served]]:
        """The entries `[start, end)`. Raises `ApiError` at the first that is not served."""
        while start < end:
            page = self._page(start, min(end - start, MAX_PAGE_ENTRIES))
            try:
                served = list(map(_decode, page))
            except ValueError:
                raise WithheldError("the server's answer is not a page of the ledger") from None
            yield served
            start += len(page)

    def consistency(self, old_size: int, new_size: int) -> list[bytes]:
        path = f"/v1/ledger/consistency?from={old_size}&to={new_size}"
        return from_hex(self._ask(Consistency, path).proof)

    def _page(self, start: int, limit: int) -> list[_Entry]:
        """A witness's copy may be a commit behind the chain. Being asked makes it catch up."""
        for pause in _CATCH_UP_PAUSES:
            time.sleep(pause)
            if page := self._ask(_Page, f"/v1/ledger?from={start}&limit={limit}").entries[:limit]:
                return page
        raise WithheldError(f"the server has no entry {start}")

    def _ask(self, shape: type[T], path: str) -> T:
        text = steps.run(self._http.ask_text(path), self._do)
        try:
            return msgspec.json.decode(text, type=shape)
        except (msgspec.DecodeError, RecursionError):
            raise WithheldError("the server's answer is not of the ledger") from None

    def _do(self, step: Step) -> Any:
        if isinstance(step, Pause):
            return time.sleep(step.seconds)
        assert isinstance(step, Send)
        body, deadline = bytearray(), time.monotonic() + _TIMEOUT
        with self._connections.stream(step.method, step.url) as response:
            for piece in response.iter_bytes():
                body += piece
                if len(body) > _MOST_BYTES:
                    raise WithheldError("the server's answer does not end", response.status_code)
                if time.monotonic() > deadline:
                    raise ApiError("the server's answer takes too long", response.status_code)
        pause = {"Retry-After": response.headers.get("Retry-After", "0")}
        return httpx2.Response(response.status_code, headers=pause, content=bytes(body))


def link_through(source: LedgerSource | None, standing: Standing) -> Standing:
    """Link a claim to today's ledger with the source's proof, if nothing else has linked it."""
    if source is None:
        return standing
    if standing.anchor.kind != "shared":
        raise InputError("a ledger's address was given, but this registry is not a shared one")
    if not standing.needs_proof:
        return standing
    try:
        proof = source.consistency(standing.claim.tip.size, standing.anchor.tip.size)
    except ApiError as error:
        raise UnknownError(4, f"the ledger's address gave no consistency proof: {error}") from None
    return standing.with_proof(proof)


def _decode(served: _Entry) -> Served:
    proof = bytes.fromhex("".join(served.consistency))
    if len(proof) != HASH_SIZE * len(served.consistency):
        raise ValueError
    return bytes.fromhex(served.entry), proof
