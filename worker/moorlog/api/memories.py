"""Writing, reading, recalling and proving the caller's memories."""

from functools import partial
from typing import Annotated

import msgspec
from anyio import CapacityLimiter, to_thread
from fastapi import Depends, HTTPException, Path, Query, Response

from moorlog.api.callers import Granted, Owner, body_while_granted
from moorlog.api.routing import strict_router
from moorlog.api.state import StateDep
from moorlog.api.wire import MAX_PAGE, Body, IdempotencyKey, answer, body_of, described
from moorlog.crypto.hashes import user_id_of
from moorlog.memory import proving, reading, writing
from moorlog.proof import bundle
from moorlog.proof.leaf import Metadata
from moorlog.protocol.views import Consistency, HitPage, MemoryPage, MemoryView, Receipt
from moorlog.recall.search import Mode
from moorlog.store import timeline
from moorlog.store.logs import Stall

router = strict_router("Memories", "/v1")

MAX_QUERY_CHARACTERS = 65_536

# Recall has threads of its own, so that questions that wait for a model hold up no write.
_RECALL_THREADS = CapacityLimiter(16)


class NewMemory(Body, frozen=True):
    content: Annotated[str, msgspec.Meta(min_length=1)]
    metadata: Metadata = msgspec.field(default_factory=dict)


class Question(Body, frozen=True):
    query: Annotated[str, msgspec.Meta(max_length=MAX_QUERY_CHARACTERS)]
    limit: Annotated[int, msgspec.Meta(ge=1)] | None = None
    mode: Mode = "ranked"
    metadata: Metadata | None = None
    cursor: Annotated[str, msgspec.Meta(pattern=r"\A[0-9]{1,18}\Z")] | None = None


class Caller(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    owner: str
    memory_count: int
    stall: Stall | None = None


class Bundle(bundle.Bundle, frozen=True, rename="camel", kw_only=True):
    """A proof bundle. One that is pending says if a stall holds its memory up."""

    stall: Stall | msgspec.UnsetType = msgspec.UNSET


def _find(state: StateDep, owner: Owner, memory_id: Annotated[str, Path(alias="id")]) -> MemoryView:
    if (view := reading.find(state.vault, owner, memory_id)) is None:
        raise HTTPException(404, "there is no such memory")
    return view


Found = Annotated[MemoryView, Depends(_find)]


@router.post("/memories", **described(Receipt, takes=NewMemory, status=201))
def remember(
    state: StateDep,
    grant: Granted,
    body: Annotated[NewMemory, body_of(NewMemory)],
    key: IdempotencyKey = None,
) -> Response:
    """Append a memory. A repeat of the key gets the first receipt; with another body, 409."""
    receipt = writing.remember(state.vault, grant.owner, body.content, body.metadata, key, grant)
    return answer(receipt, 201)


@router.get("/memories", **described(MemoryPage))
def list_memories(
    state: StateDep,
    owner: Owner,
    cursor: Annotated[str, Query(pattern="^[0-9]{0,18}$")] = "",
    limit: Annotated[int, Query(ge=1)] = 100,
) -> Response:
    """The log in order, superseded memories too. Pass `next` as `cursor` until it is null."""
    start = int(cursor or 0)
    page = reading.read_page(state.vault, owner, start, min(limit, MAX_PAGE))
    end = start + len(page)
    has_more = end < (reading.count(state.vault, owner) or 0)
    return answer(MemoryPage(page, str(end) if has_more else None))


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
    search = partial(state.search.recall, mode=body.mode, metadata=body.metadata, before=before)
    page = await to_thread.run_sync(search, owner, body.query, body.limit, limiter=_RECALL_THREADS)
    return answer(page)


@router.get("/me", **described(Caller))
def get_caller(state: StateDep, owner: Owner) -> Response:
    """Whose log the credential opens, how long that is, and whether it is stalled."""
    count = reading.count(state.vault, owner) or 0
    with state.vault.connect() as db:
        return answer(Caller(str(owner), count, timeline.stall_of(db, user_id_of(owner))))
