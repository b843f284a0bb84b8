"""The SDK's calls that write and read. Each memory from the server is hashed again before use."""

import uuid
from collections.abc import Iterable, Sequence
from typing import TypeVar
from urllib.parse import urlencode
from warnings import warn

import msgspec
from solders.keypair import Keypair

from moorlog.client.errors import ApiError, AuthenticationError, StalledError
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.errors import InputError
from moorlog.proof.bundle import Bundle, FalseProofError
from moorlog.proof.leaf import MEMORY_ID, Metadata, canonical, draft, hash_leaf
from moorlog.protocol import prompts
from moorlog.protocol.prompts import LISTING_HEAD, Message
from moorlog.protocol.views import Fact, Hit, HitPage, Ingested, MemoryPage, MemoryView, Receipt

T = TypeVar("T")
View = TypeVar("View", bound=MemoryView | Fact)

_PAGE_SIZE = 1_000
_QUERY_CHARACTERS = 32_000


class _Challenge(msgspec.Struct):
    message: str


class _Session(msgspec.Struct):
    token: str


class _StallReport(msgspec.Struct):
    stall: str | None = None


def sign_in(http: Http, wallet: Keypair) -> Steps[None]:
    owner = wallet.pubkey()
    message = (yield from http.ask(_Challenge, "/v1/auth/challenge", {"owner": str(owner)})).message
    # Anything else could be a transaction, or another site's challenge.
    head = f"{http.domain} wants you to sign in with your Solana account:\n{owner}\n"
    if not (message.startswith(head) and message.isascii()):
        raise ApiError(f"the server's challenge is not a sign-in to {http.domain}; it is unsigned")
    signed = {"message": message, "signature": str(wallet.sign_message(message.encode()))}
    http.token = (yield from http.ask(_Session, "/v1/auth/wallet", signed)).token


def sign_out(http: Http) -> Steps[None]:
    try:
        yield from http.ask_text("/v1/auth/sign-out", {})
    except AuthenticationError as error:
        if error.status != 401:  # which says that it has ended, perhaps by a try that got no answer
            raise
    http.token = None


def remember(
    http: Http, content: str, metadata: Metadata | None, idempotency_key: str | None
) -> Steps[Receipt]:
    checked = draft(content, metadata)
    body = {"content": content, "metadata": metadata or {}}
    receipt = yield from _write(http, Receipt, "/v1/memories", body, idempotency_key)
    if not receipt.id == receipt.leaf_hash == checked.leaf(bytes.fromhex(receipt.salt)).hex():
        raise FalseProofError(1, "the receipt is not for the memory that was sent")
    return receipt


def ingest(
    http: Http, messages: Sequence[Message], idempotency_key: str | None
) -> Steps[list[Fact]]:
    # The server uses only the user's words, so it is sent nothing else.
    said = [{"role": "user", "content": words} for words in prompts.users_words(messages)]
    ingested = yield from _write(http, Ingested, "/v1/ingest", {"messages": said}, idempotency_key)
    return [_rehashed(fact) for fact in ingested.receipts]


def _write(http: Http, shape: type[T], path: str, body: object, key: str | None) -> Steps[T]:
    """Every write has an idempotency key. An error carries it, so that the caller can retry."""
    key = str(uuid.uuid4()) if key is None else key
    try:
        return (yield from http.ask(shape, path, body, key))
    except ApiError as error:
        error.idempotency_key = key
        raise


def get(http: Http, memory_id: str) -> Steps[MemoryView]:
    view = _rehashed((yield from http.ask(MemoryView, _path_of(memory_id))))
    if view.id != memory_id:
        raise FalseProofError(1, f"the server sent memory {view.id}, not {memory_id}")
    return view


def get_proof(http: Http, memory_id: str) -> Steps[Bundle]:
    text = yield from http.ask_text(f"{_path_of(memory_id)}/proof")
    try:
        bundle = Bundle.from_json(text)
    except InputError as error:
        raise FalseProofError(1, str(error)) from None
    bundle.check_leaf(memory_id)
    return bundle


def refuse_if_stalled(http: Http, memory_id: str) -> Steps[None]:
    """The log's summary is asked first, since a proof costs the server a read of the chain."""
    stall = (yield from http.ask(_StallReport, "/v1/me")).stall
    if stall:
        stall = (yield from http.ask(_StallReport, f"{_path_of(memory_id)}/proof")).stall
    if stall:
        raise StalledError(
            2,
            f"the log is stalled as {stall[:40]!r}, so the memory won't be anchored until the "
            "operator mends it",
        )


class LogReader:
    """An owner's log, a page at a time."""

    def __init__(self, http: Http) -> None:
        self._http = http
        self._cursor = ""
        self.count = 0
        self.has_more = True

    def next_page(self) -> Steps[list[MemoryView]]:
        query = urlencode({"cursor": self._cursor, "limit": _PAGE_SIZE})
        page = yield from self._http.ask(MemoryPage, f"/v1/memories?{query}")
        if page.next is not None and not page.memories:
            raise ApiError("the server's pages lead nowhere")
        for view in page.memories:
            if _rehashed(view).leaf_index != self.count:
                raise FalseProofError(
                    2, f"memory {self.count} is missing from its place in the log"
                )
            self.count += 1
        self._cursor, self.has_more = page.next or "", page.next is not None
        return page.memories


def recall(
    http: Http, query: str, limit: int | None, metadata: Metadata | None, mode: str | None
) -> Steps[list[Hit]]:
    canonical(metadata or {})  # refuses what is not JSON
    hits: list[Hit] = []
    cursor: str | None = None
    followed = set()
    while limit is None or limit != len(hits):
        wanted = None if limit is None else limit - len(hits)
        options = {"limit": wanted, "metadata": metadata, "mode": mode, "cursor": cursor}
        given = {name: value for name, value in options.items() if value is not None}
        page = yield from http.ask(HitPage, "/v1/recall", {"query": query} | given)
        hits += map(_rehashed, page.hits[:wanted])
        if page.unembedded:
            warn(
                "the server is still embedding this log: some memories match by words alone",
                stacklevel=2,
            )
        if (cursor := page.next) is None:
            break
        if cursor in followed:
            raise ApiError("the server's pages lead nowhere")
        followed.add(cursor)
    return hits


def with_memories(http: Http, messages: Sequence[Message], limit: int) -> Steps[list[Message]]:
    if not (words := prompts.users_words(messages)):
        return list(messages)
    hits = yield from recall(http, words[-1][:_QUERY_CHARACTERS], limit, None, None)
    return prompts.with_memories(messages, [hit.content for hit in hits])


def as_prompt(memories: Iterable[MemoryView]) -> str:
    """One line a memory, whatever line breaks it holds, so that none can pass for two."""
    items = [f"- {' '.join(memory.content.splitlines())}" for memory in memories]
    return "\n".join([LISTING_HEAD, *items]) if items else ""


def _path_of(memory_id: str) -> str:
    if not isinstance(memory_id, str) or not MEMORY_ID.fullmatch(memory_id):
        raise InputError("a memory's id is 64 lower-case hex digits")
    return f"/v1/memories/{memory_id}"


def _rehashed(view: View) -> View:
    try:
        leaf = hash_leaf(view.content, view.metadata, bytes.fromhex(view.salt)).hex()
    except InputError as error:
        raise FalseProofError(1, str(error)) from None
    if not view.id == view.leaf_hash == leaf:
        raise FalseProofError(1, f"memory {view.leaf_index} hashes to {leaf}, not to {view.id}")
    return view
