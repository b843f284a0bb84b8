"""Writing, reading, recalling and proving the caller's memories."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from anyio import CapacityLimiter, to_thread
from fastapi import Depends, HTTPException, Path, Query, Request, Response

from moorlog.api.callers import Granted, Owner, body_while_granted
from moorlog.api.routing import strict_router
from moorlog.api.state import StateDep
from moorlog.api.wire import (
    MAX_PAGE,
    Body,
    IdempotencyKey,
    answer,
    body_of,
    described,
    had_small_body,
)
from moorlog.crypto.hashes import user_id_of
from moorlog.memory import proving, reading, reinstating, writing
from moorlog.memory.conditions import Where
from moorlog.memory.selecting import Selection, select
from moorlog.proof import bundle
from moorlog.proof.leaf import Metadata
from moorlog.protocol import fields
from moorlog.protocol.views import (
    Consistency,
    Fact,
    HitPage,
    MemoryPage,
    MemoryView,
    Receipt,
    Receipts,
)
from moorlog.recall.search import Mode
from moorlog.store import timeline
from moorlog.store.logs import Stall

router = strict_router("Memories", "/v1")

MAX_QUERY_CHARACTERS = 65_536

# Recall has threads of its own, so that questions that wait for a model hold up no write.
_RECALL_THREADS = CapacityLimiter(16)


Name = Annotated[str, msgspec.Meta(min_length=1, max_length=fields.MAX_NAME_BYTES)]
Time = Annotated[str, msgspec.Meta(extra_json_schema={"format": "date-time"})]


class NewMemory(Body, frozen=True):
    content: Annotated[str, msgspec.Meta(min_length=1)]
    metadata: Metadata = msgspec.field(default_factory=dict)
    space: Name | None = None
    key: Name | None = None
    occurred_at: Time | None = None

    def asked(self) -> fields.NewMemory:
        return fields.NewMemory(self.content, self.metadata, self.space, self.key, self.occurred_at)


class NewMemories(Body, frozen=True):
    memories: Annotated[list[NewMemory], msgspec.Meta(min_length=1, max_length=fields.MAX_BATCH)]


class Question(Body, frozen=True):
    query: Annotated[str, msgspec.Meta(max_length=MAX_QUERY_CHARACTERS)]
    limit: Annotated[int, msgspec.Meta(ge=1)] | None = None
    mode: Mode = "ranked"
    metadata: Metadata | None = None
    cursor: Annotated[str, msgspec.Meta(pattern=r"\A[0-9]{1,18}\Z")] | None = None
    space: str | None = None
    since: Time | None = None
    until: Time | None = None
    where: Metadata | None = None
    as_of: Annotated[int, msgspec.Meta(ge=0)] | None = None

    def selection(self) -> Selection:
        return Selection(
            self.space or "",
            since=_time("since", self.since),
            until=_time("until", self.until),
            metadata=self.metadata or {},
            where=Where(self.where or {}),
            as_of=self.as_of,
        )


class Caller(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    owner: str
    memory_count: int
    stall: Stall | None = None


class Bundle(bundle.Bundle, frozen=True, rename="camel", kw_only=True):
    """A proof bundle. One that is pending says if a stall holds its memory up."""

    stall: Stall | msgspec.UnsetType = msgspec.UNSET


def _time(field: str, given: str | None) -> datetime | None:
    return None if given is None else fields.parse_time(field, given)


def _find(state: StateDep, owner: Owner, memory_id: Annotated[str, Path(alias="id")]) -> MemoryView:
    if (view := reading.find(state.vault, owner, memory_id)) is None:
        raise HTTPException(404, "there is no such memory")
    return reading.whole(view)


Found = Annotated[MemoryView, Depends(_find)]


@router.post("/memories", **described(Receipt, takes=NewMemory, status=201))
async def remember(
    request: Request,
    state: StateDep,
    grant: Granted,
    body: Annotated[NewMemory, body_of(NewMemory)],
    key: IdempotencyKey = None,
) -> Response:
    """Append a memory. With a `key`, it supersedes the live memory with that key in its `space`.

    A repeat of the Idempotency-Key gets the first receipt; with another body, 409.
    """

    def check() -> writing.Request:
        return writing.Request(grant.owner, [body.asked().checked()], key, grant)

    checked = check() if had_small_body(request) else await to_thread.run_sync(check)
    (receipt,) = await state.writer.store(checked)
    return answer(receipt, 201)


@router.post("/memories/batch", **described(Receipts, takes=NewMemories, status=201))
def remember_many(
    state: StateDep,
    grant: Granted,
    body: Annotated[NewMemories, body_of(NewMemories)],
    key: IdempotencyKey = None,
) -> Response:
    """Append all of these memories, in order and with no other between them, or none."""
    checked = fields.check_batch([each.asked() for each in body.memories])
    receipts = writing.store(state.vault, writing.Request(grant.owner, checked, key, grant))
    return answer(Receipts(receipts), 201)


@router.post("/memories/{id}/reinstate", **described(Fact))
def reinstate(
    state: StateDep, grant: Granted, memory_id: Annotated[str, Path(alias="id")]
) -> Response:
    """Put a superseded memory back, by appending a copy. If it or its copy is live, give that."""
    return answer(reinstating.reinstate(state.vault, grant.owner, memory_id, grant))


@router.get("/memories", **described(MemoryPage))
def list_memories(
    state: StateDep,
    owner: Owner,
    cursor: Annotated[str, Query(pattern="^[0-9]{0,18}$")] = "",
    limit: Annotated[int, Query(ge=1)] = 100,
    space: str | None = None,
    key: str | None = None,
    live: bool | None = None,
    since: str | None = None,
    until: str | None = None,
    order: Literal["asc", "desc"] = "asc",
) -> Response:
    """The log in order: all of it, unless filtered. Pass `next` as `cursor` until it is null."""
    if space is None and key is not None:
        space = ""  # a key means nothing without its space
    selection = Selection(space, key, live, _time("since", since), _time("until", until))
    start, limit = int(cursor) if cursor else None, min(limit, MAX_PAGE)
    page, rest = select(state.vault, owner, selection, limit, start, newest_first=order == "desc")
    return answer(MemoryPage(page, None if rest is None else str(rest)))


@router.get("/memories/{id}", **described(MemoryView))
def get_memory(view: Found) -> Response:
    return answer(view)


@router.get("/memories/{id}/proof", **described(Bundle))
def get_proof(state: StateDep, owner: Owner, view: Found) -> Response:
    """The proof bundle. If the chain can't be reached, its fields about the live tip are null."""
    proved = proving.prove(state.vault, state.gateway, state.settings.program, owner, view)
    stall = None
    if not proved.batch_root:
        with state.vault.connect() as db:
            stall = timeline.stall_of(db, user_id_of(owner), view.leaf_index)
    return answer(Bundle(**msgspec.structs.asdict(proved), stall=stall or msgspec.UNSET))


@router.get("/consistency", **described(Consistency))
def get_consistency(
    state: StateDep,
    owner: Owner,
    old_size: Annotated[int, Query(alias="from", ge=0)],
    new_size: Annotated[int, Query(alias="to", ge=0)],
) -> Response:
    """The RFC 9162 proof that the log at `to` leaves extends the log at `from`."""
    proof = proving.prove_consistency(state.vault, owner, old_size, new_size)
    return answer(Consistency([each.hex() for each in proof]))


@router.post("/recall", **described(HitPage, takes=Question))
async def recall(
    state: StateDep, owner: Owner, body: Annotated[Question, body_while_granted(Question)]
) -> Response:
    """The memories that fit the query best; as a `substring`, those that hold it, newest first.

    An empty query gives all. Pass `next` as `cursor` for more.
    """
    before = int(body.cursor) if body.cursor else None

    def search() -> HitPage:
        return state.search.recall(
            owner, body.query, body.limit, mode=body.mode, selection=body.selection(), before=before
        )

    page = await to_thread.run_sync(search, limiter=_RECALL_THREADS)
    return answer(page)


@router.get("/me", **described(Caller))
def get_caller(state: StateDep, owner: Owner) -> Response:
    """Whose log the credential opens, how long that is, and whether it is stalled."""
    count = reading.count(state.vault, owner) or 0
    with state.vault.connect() as db:
        return answer(Caller(str(owner), count, timeline.stall_of(db, user_id_of(owner))))
