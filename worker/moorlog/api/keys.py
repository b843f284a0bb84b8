"""Managing the caller's own API keys."""

from typing import Annotated

from fastapi import HTTPException, Path, Query, Response

from moorlog.api.callers import KeyManager
from moorlog.api.routing import strict_router
from moorlog.api.state import StateDep
from moorlog.api.wire import MAX_PAGE, Body, answer, body_of, described
from moorlog.auth import api_keys
from moorlog.auth.api_keys import KeyList, NewKey

router = strict_router("API keys", "/v1/keys")

_MAX_BODY_BYTES = 1024


class Rights(Body, frozen=True):
    can_erase: bool = False


@router.post("", **described(NewKey, takes=Rights, status=201))
def create_key(
    state: StateDep, grant: KeyManager, body: Annotated[Rights, body_of(Rights, _MAX_BODY_BYTES)]
) -> Response:
    """A new key for the caller's log. It is shown once, and may do no more than its maker."""
    return answer(api_keys.create(state.vault, grant.owner, grant, can_erase=body.can_erase), 201)


@router.get("", **described(KeyList))
def list_keys(
    state: StateDep,
    grant: KeyManager,
    cursor: Annotated[str, Query(pattern=f"^({api_keys.CURSOR})?$")] = "",
    limit: Annotated[int, Query(ge=1)] = MAX_PAGE,
) -> Response:
    """Live keys fill the pages first. Pass `next` as `cursor` until it is null."""
    return answer(api_keys.read_page(state.vault, grant.owner, cursor, min(limit, MAX_PAGE)))


@router.delete("/{id}", **described(None, status=204))
def revoke_key(
    state: StateDep, grant: KeyManager, key_id: Annotated[str, Path(alias="id")]
) -> Response:
    """Revoke a key, all that were made with it, and theirs."""
    if api_keys.revoke(state.vault, key_id, grant.owner, grant) is None:
        raise HTTPException(404, "there is no such key")
    return Response(status_code=204)
