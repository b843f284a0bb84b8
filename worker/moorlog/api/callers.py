"""Who is calling, and whether it is their turn. The owner comes from the credential alone."""

import math
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from solders.pubkey import Pubkey

from moorlog.api import sessions
from moorlog.api.failures import unauthorized
from moorlog.api.service import Running, Service
from moorlog.memory import api_keys
from moorlog.store import admission

# Addresses share this many rows, so that no number of strangers can grow the table.
ADDRESS_SLOTS = 16_384

_bearer = HTTPBearer(auto_error=False, description="An API key, or the token from a sign-in.")


def _authenticate(
    request: Request,
    service: Running,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Pubkey:
    if bearer is None:
        raise unauthorized("send an API key or a token, as `Authorization: Bearer …`")
    if bearer.credentials.startswith(api_keys.PREFIX):
        owner = api_keys.owner_of(service.vault, bearer.credentials)
    else:
        owner = sessions.owner_of(service.vault.master_keys, bearer.credentials)
    if owner is None:
        raise unauthorized("the API key or token is wrong, has expired or was revoked")
    request.state.owner = str(owner)
    take_turn(service, str(owner), service.settings.rate_limit)
    return owner


def limit_by_address(request: Request, service: Running) -> None:
    address = request.client.host if request.client else ""
    slot = int.from_bytes(service.vault.secret.digest("address", address.encode())) % ADDRESS_SLOTS
    take_turn(service, f"address {slot}", service.settings.sign_in_rate_limit)


def take_turn(service: Service, caller: str, per_minute: int) -> None:
    with service.vault.connect() as db:
        if not admission.take_turn(db, caller, per_minute):
            pause = {"Retry-After": str(math.ceil(60 / per_minute))}
            raise HTTPException(429, f"the limit is {per_minute:,} requests a minute", pause)


Owner = Annotated[Pubkey, Depends(_authenticate)]
