"""Managing the caller's own API keys."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, HTTPException, Path, Response

from moorlog.api.callers import Owner
from moorlog.api.service import Running
from moorlog.api.wire import answer, described
from moorlog.memory import api_keys
from moorlog.memory.api_keys import KeyView, NewKey

router = APIRouter(prefix="/v1/keys", tags=["API keys"])


class KeyList(msgspec.Struct, frozen=True):
    keys: list[KeyView]


@router.post("", **described(NewKey, status=201))
def create_key(service: Running, owner: Owner) -> Response:
    """A new key for the caller's log. It is never shown again."""
    return answer(api_keys.create(service.vault, owner), 201)


@router.get("", **described(KeyList))
def list_keys(service: Running, owner: Owner) -> Response:
    return answer(KeyList(api_keys.list_keys(service.vault, owner)))


@router.delete("/{id}", **described(None, status=204))
def revoke_key(
    service: Running, owner: Owner, key_id: Annotated[str, Path(alias="id")]
) -> Response:
    if not api_keys.revoke(service.vault, key_id, owner):
        raise HTTPException(404, "there is no such key")
    return Response(status_code=204)
