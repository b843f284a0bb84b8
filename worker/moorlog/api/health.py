"""Probes for a load balancer."""

import msgspec
from fastapi import HTTPException, Response

from moorlog.api.routing import strict_router
from moorlog.api.state import StateDep
from moorlog.api.wire import answer, described
from moorlog.store import keys

router = strict_router("Health")


class Health(msgspec.Struct, frozen=True):
    status: str


@router.get("/healthz", **described(Health))
async def is_alive() -> Response:
    return answer(Health("ok"))


@router.get("/readyz", **described(Health))
def is_ready(state: StateDep) -> Response:
    """Whether it can serve. That takes Postgres and the master key, not the chain or the broker."""
    with state.vault.connect() as db:
        secret = keys.read_secret(db)
    if secret is None or secret.master_key_id not in state.vault.master_keys:
        raise HTTPException(503, "this process does not hold the database's master key")
    return answer(Health("ok"))
