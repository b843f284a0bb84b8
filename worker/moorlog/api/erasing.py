"""Erasing the caller's memories."""

from typing import Annotated
from uuid import uuid4

import msgspec
from fastapi import Path, Response

from moorlog.api.callers import Granted
from moorlog.api.routing import strict_router
from moorlog.api.state import StateDep
from moorlog.api.wire import Body, IdempotencyKey, answer, body_of, described
from moorlog.errors import InputError
from moorlog.memory import erasing
from moorlog.proof.bundle import Hash
from moorlog.proof.erasure import MAX_IDS
from moorlog.protocol.views import Fact

router = strict_router("Erasure", "/v1")


class ToErase(Body, frozen=True):
    ids: Annotated[list[Hash], msgspec.Meta(min_length=1, max_length=MAX_IDS)] | None = None
    all: bool | None = None
    exclusive: bool = False


@router.delete("/memories/{id}", **described(Fact))
def erase_memory(
    state: StateDep, grant: Granted, memory_id: Annotated[str, Path(alias="id")]
) -> Response:
    """Destroy a memory for good. The answer is the receipt of the erasure record."""
    return answer(erasing.erase(state.vault, grant.owner, [memory_id], grant))


@router.post("/erase", **described(Fact, takes=ToErase))
def erase(
    state: StateDep,
    grant: Granted,
    body: Annotated[ToErase, body_of(ToErase)],
    key: IdempotencyKey = None,
) -> Response:
    """Destroy these memories, or `all` and a named user's name. Erasing twice is harmless.

    With `all`, a repeat of the Idempotency-Key spares what was written since the first call.
    With `ids` and `exclusive`, it answers 410 if a call with another Idempotency-Key erased one.
    """
    if body.ids is None and body.all and not body.exclusive:
        return answer(erasing.erase_all(state.vault, grant.owner, key, grant))
    if body.ids is None or body.all:
        raise InputError('give either "ids", which may be "exclusive", or "all": true')
    claim = (key or str(uuid4())) if body.exclusive else None
    return answer(erasing.erase(state.vault, grant.owner, body.ids, grant, claim=claim))
