"""The shared ledger. Its entries are public, so that anyone can witness it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Response
from sqlalchemy import Connection

from moorlog.api import limits
from moorlog.api.callers import Owner
from moorlog.api.routing import strict_router
from moorlog.api.state import State, StateDep
from moorlog.api.wire import answer, described
from moorlog.memory import ledger
from moorlog.memory.proving import read_deployment
from moorlog.proof.ledger import tag_of
from moorlog.protocol.ledger import MAX_PAGE_ENTRIES, LedgerPage, TipProof
from moorlog.protocol.views import Consistency
from moorlog.store.ledger import maps
from moorlog.store.ledger import state as stored

router = strict_router("Ledger", "/v1")

_PUBLIC = [Depends(limits.wait_to_enter)]
_LARGEST = 2**62


@router.get("/ledger", dependencies=_PUBLIC, **described(LedgerPage))
def list_ledger(
    state: StateDep,
    start: Annotated[int, Query(alias="from", ge=0, le=_LARGEST)] = 0,
    limit: Annotated[int, Query(ge=1)] = MAX_PAGE_ENTRIES,
) -> Response:
    """The ledger's entries in order. Pass `next` as `from` until it is null."""
    with _ledger(state) as db:
        return answer(ledger.read_page(db, start, min(limit, MAX_PAGE_ENTRIES)))


@router.get("/ledger/consistency", dependencies=_PUBLIC, **described(Consistency))
def get_ledger_consistency(
    state: StateDep,
    old_size: Annotated[int, Query(alias="from", ge=0)],
    new_size: Annotated[int, Query(alias="to", ge=0)],
) -> Response:
    """The RFC 9162 proof that the ledger at `to` entries extends the ledger at `from`."""
    with _ledger(state) as db:
        proof = ledger.prove_growth(db, old_size, new_size)
    return answer(Consistency([each.hex() for each in proof]))


@router.get("/tip", dependencies=[Depends(limits.wait_for_turn)], **described(TipProof))
def get_tip(
    state: StateDep, owner: Owner, size: Annotated[int | None, Query(ge=0, le=_LARGEST)] = None
) -> Response:
    """The caller's path in the map, as the ledger stood at `size` entries, or as last finalized."""
    with _ledger(state) as db:
        read_deployment(db, state.settings.program)
        proof = ledger.prove_tip(db, tag_of(state.settings.program.registry, owner), size)
    if proof is None:
        kept = f"the ledger's last {maps.KEPT_VERSIONS} commits"
        raise HTTPException(404, f"the map is kept only for the sizes that {kept} left")
    return answer(proof)


@contextmanager
def _ledger(state: State) -> Iterator[Connection]:
    with state.vault.connect() as db:
        if not stored.exists(db):
            raise HTTPException(404, "this registry has an account for each owner, and no ledger")
        yield db
