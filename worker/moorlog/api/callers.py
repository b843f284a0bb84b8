"""Who is calling, and whether they are within their rate limit.

The owner comes from the credential alone.
"""

import math
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.api.state import State, StateDep
from moorlog.api.wire import MAX_BODY_BYTES, Body, body_of
from moorlog.auth import api_keys, sessions
from moorlog.memory import grants
from moorlog.memory.grants import CredentialError
from moorlog.store import rate_limits
from moorlog.store.access import Grant

# Addresses share this many rows, so that no number of strangers can grow the table.
ADDRESS_SLOTS = 16_384

_bearer = HTTPBearer(auto_error=False, description="An API key, or the token from a sign-in.")


Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


def identify(request: Request, state: State, bearer: Bearer) -> Grant:
    """Whose credential it is. This checks for no sign-out, suspension or rate limit."""
    if bearer is None:
        raise CredentialError("send an API key or a token, as `Authorization: Bearer …`")
    secret, quota = bearer.credentials, state.settings.quota_bytes
    if owner := api_keys.owner_of(state.vault, secret):
        grant = Grant(owner, quota, key_id=api_keys.id_of(secret))
    elif signed_in := sessions.read(state.vault.master_keys, secret):
        grant = Grant(signed_in[0], quota, sign_in_id=signed_in[1])
    else:
        raise CredentialError
    request.state.owner = str(grant.owner)
    return grant


def _authenticate(request: Request, state: StateDep, bearer: Bearer) -> Grant:
    grant = identify(request, state, bearer)
    with state.vault.connect() as db:
        grants.require(db, grant)  # first, so that an ended token can't use up its owner's turns
        _check_rate(db, str(grant.owner), state.settings.rate_limit)
    return grant


# A route that writes passes this down, and the write checks it again as it commits.
Granted = Annotated[Grant, Depends(_authenticate)]


async def _owner_of(grant: Granted) -> Pubkey:
    return grant.owner


Owner = Annotated[Pubkey, Depends(_owner_of)]


def require_access(state: State, grant: Grant) -> None:
    with state.vault.connect() as db:
        grants.require(db, grant)


def body_while_granted(shape: type[Body], limit: int = MAX_BODY_BYTES) -> Any:
    """`body_of` for a route that reads memories: access may have ended while the body came in."""

    def check_again(
        state: StateDep, grant: Granted, body: Annotated[Body, body_of(shape, limit)]
    ) -> Body:
        require_access(state, grant)
        return body

    return Depends(check_again)


def limit_by_address(request: Request, state: StateDep) -> None:
    address = request.client.host if request.client else ""
    slot = int.from_bytes(state.vault.secret.digest("address", address.encode())) % ADDRESS_SLOTS
    check_rate(state, f"address {slot}", state.settings.sign_in_rate_limit)


def check_rate(state: State, caller: str, per_minute: int) -> None:
    with state.vault.connect() as db:
        _check_rate(db, caller, per_minute)


def _check_rate(db: Connection, caller: str, per_minute: int) -> None:
    if not rate_limits.take_turn(db, caller, per_minute):
        pause = {"Retry-After": str(math.ceil(60 / per_minute))}
        raise HTTPException(429, f"the limit is {per_minute:,} requests a minute", pause)
