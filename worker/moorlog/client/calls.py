"""The SDK's calls that sign in and read. Each memory from the server is hashed again before use."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlencode
from warnings import warn

import msgspec
from solders.keypair import Keypair

from moorlog.client.errors import ApiError, AuthenticationError, StalledError
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.errors import InputError
from moorlog.proof.bundle import Bundle, FalseProofError
from moorlog.proof.leaf import MEMORY_ID, Metadata, canonical, hash_leaf
from moorlog.protocol import prompts
from moorlog.protocol.fields import Time, check_name, place_of, write_time
from moorlog.protocol.prompts import Message
from moorlog.protocol.views import Entry, Fact, Hit, HitPage, MemoryPage, MemoryView

View = TypeVar("View", bound=MemoryView | Fact)
Order = Literal["asc", "desc"]

_PAGE_SIZE = 1_000
_QUERY_CHARACTERS = 32_000


class _Challenge(msgspec.Struct):
    message: str


class _Session(msgspec.Struct):
    token: str


class _StallReport(msgspec.Struct):
    stall: str | None = None


class _Summary(msgspec.Struct, rename="camel"):
    memory_count: int


class Listing(NamedTuple):
    """Which memories to list. By default, the whole log in order."""

    space: str | None = None
    key: str | None = None
    live: bool | None = None
    since: Time | None = None
    until: Time | None = None
    order: Order = "asc"


class Question(NamedTuple):
    query: str
    limit: int | None = None
    metadata: Metadata | None = None
    mode: str | None = None
    space: str | None = None
    since: Time | None = None
    until: Time | None = None
    where: Metadata | None = None
    as_of: int | None = None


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


def get(http: Http, memory_id: str) -> Steps[MemoryView]:
    view = rehashed((yield from http.ask(MemoryView, _path_of(memory_id))))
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


def count(http: Http) -> Steps[int]:
    """The log's length, on the server's word."""
    return (yield from http.ask(_Summary, "/v1/me")).memory_count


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
    """An owner's log, or the part of it that `listing` picks, a page at a time."""

    def __init__(self, http: Http, listing: Listing, page_size: int = _PAGE_SIZE) -> None:
        self._http = http
        self._listing = listing
        self._options = _given(listing) | {"limit": page_size}
        self._cursor = ""
        self._followed: set[str] = set()
        self.count = 0
        self.has_more = True

    def next_page(self) -> Steps[list[Entry]]:
        query = urlencode(self._options | {"cursor": self._cursor})
        page = yield from self._http.ask(MemoryPage, f"/v1/memories?{query}")
        is_whole_log = self._listing == Listing()
        entries = list(map(checked, page.memories))
        for entry in entries:
            if isinstance(entry, MemoryView):
                _check_place(entry, self._listing.space, self._listing.key)
            elif self._listing[:3] != (None, None, None):
                raise FalseProofError(
                    1, f"memory {entry.leaf_index} is blank, so it fits no filter"
                )
            if is_whole_log and entry.leaf_index != self.count:
                raise FalseProofError(
                    2, f"memory {self.count} is missing from its place in the log"
                )
            self.count += 1
        self._followed.add(self._cursor)
        self._cursor, self.has_more = page.next or "", page.next is not None
        is_stuck = self._cursor in self._followed or (is_whole_log and not page.memories)
        if self.has_more and is_stuck:
            raise ApiError("the server's pages lead nowhere")
        return entries


def get_by_key(http: Http, key: str, space: str | None) -> Steps[MemoryView | None]:
    listing = Listing(space, check_name("key", key), live=True)
    found = yield from LogReader(http, listing, page_size=1).next_page()
    return next((each for each in found if isinstance(each, MemoryView)), None)


def recall(http: Http, question: Question) -> Steps[list[Hit]]:
    for conditions in question.metadata, question.where:
        canonical(conditions or {})  # refuses what is not JSON
    limit, body = question.limit, _given(question)
    hits: list[Hit] = []
    followed = set()
    while limit is None or limit != len(hits):
        wanted = None if limit is None else limit - len(hits)
        page = yield from http.ask(HitPage, "/v1/recall", body)
        for hit in map(rehashed, page.hits[:wanted]):
            _check_place(hit, question.space or "", None)
            if hit.excerpt and hit.excerpt not in hit.content:
                raise FalseProofError(1, f"memory {hit.leaf_index} does not hold its excerpt")
            hits.append(hit)
        if page.unembedded:
            warn(
                "the server is still embedding this log: some memories match by words alone",
                stacklevel=2,
            )
        if page.next is None:
            break
        if page.next in followed:
            raise ApiError("the server's pages lead nowhere")
        followed.add(page.next)
        body |= {"cursor": page.next} | ({} if limit is None else {"limit": limit - len(hits)})
    return hits


def _given(options: Listing | Question) -> dict[str, Any]:
    """The options that are set, as the API spells them."""
    defaults = options._field_defaults
    given = {name: it for name, it in options._asdict().items() if it != defaults.get(name)}
    given |= {name: check_name(name, given[name]) for name in ("space", "key") if given.get(name)}
    given |= {name: write_time(name, given[name]) for name in ("since", "until") if name in given}
    return {"asOf" if name == "as_of" else name: value for name, value in given.items()}


def _check_place(view: MemoryView, space: str | None, key: str | None) -> None:
    """The id covers both, so the server can't pass off one key's memory as another's."""
    place, space = place_of(view.metadata), "" if key and space is None else space
    if space not in (None, place.space) or key not in (None, place.key):
        raise FalseProofError(
            1, f"memory {view.leaf_index} has another space or key than was asked"
        )


def with_memories(http: Http, messages: Sequence[Message], limit: int) -> Steps[list[Message]]:
    if not (words := prompts.users_words(messages)):
        return list(messages)
    query, half = words[-1], _QUERY_CHARACTERS // 2
    if len(query) > _QUERY_CHARACTERS:  # a question stands before pasted text, or after it
        query = f"{query[:half]}\n{query[-half:]}"
    hits = yield from recall(http, Question(query, limit))
    return prompts.with_memories(messages, hits, datetime.now(UTC))


def as_prompt(hits: Sequence[Hit]) -> str:
    return prompts.as_listing(hits, datetime.now(UTC))


def check_id(memory_id: str) -> str:
    if not isinstance(memory_id, str) or not MEMORY_ID.fullmatch(memory_id):
        raise InputError("a memory's id is 64 lower-case hex digits")
    return memory_id


def _path_of(memory_id: str) -> str:
    return f"/v1/memories/{check_id(memory_id)}"


def checked(entry: Entry) -> Entry:
    """A `MemoryView` that has been hashed again, or else a bare leaf that names its record."""
    parts = entry.content, entry.metadata, entry.salt
    if entry.erased_by is None and None not in parts:
        return rehashed(MemoryView(*msgspec.structs.astuple(entry)))
    if entry.erased_by is None or parts != (None, None, None) or entry.id != entry.leaf_hash:
        raise FalseProofError(1, f"memory {entry.leaf_index} is neither whole nor erased")
    return entry


def rehashed(view: View) -> View:
    try:
        leaf = hash_leaf(view.content, view.metadata, bytes.fromhex(view.salt)).hex()
    except InputError as error:
        raise FalseProofError(1, str(error)) from None
    if not view.id == view.leaf_hash == leaf:
        raise FalseProofError(1, f"memory {view.leaf_index} hashes to {leaf}, not to {view.id}")
    return view
