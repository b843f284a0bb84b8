"""Who is calling, and whether they are within their rate limit.

The owner comes from the credential alone; or, with a service key, from the user that it names.
"""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from solders.pubkey import Pubkey

from moorlog.api.state import State, StateDep
from moorlog.api.wire import MAX_BODY_BYTES, Body, body_of
from moorlog.auth import rates
from moorlog.auth.credentials import Presented, Verdict
from moorlog.errors import InputError
from moorlog.memory import grants
from moorlog.memory.grants import CredentialError
from moorlog.protocol.owners import USER_HEADER
from moorlog.store.access import Grant, TenantGrant

# Addresses share this many rows, so that no number of strangers can grow the table.
ADDRESS_SLOTS = 16_384

_bearer = HTTPBearer(auto_error=False, description="An API key, a service key, or a token.")


# A dependency on this is what marks a route, in the OpenAPI document, as needing a credential.
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


async def authenticate(request: Request) -> Grant | TenantGrant:
    """The first call for a request checks its credential and takes its turn of the rate limit."""
    notes = request.scope["state"]
    if "grant" not in notes:
        presented = Presented(credential_in(await _bearer(request)), user_headers(request))
        verdict: Verdict = await request.app.state.moorlog.authenticator.ask(presented)
        if isinstance(verdict.grant, Grant):
            notes["owner"] = str(verdict.grant.owner)
        if verdict.refusal:
            raise verdict.refusal
        notes["grant"] = verdict.grant
    grant: Grant | TenantGrant = notes["grant"]
    return grant


def credential_in(bearer: HTTPAuthorizationCredentials | None) -> str:
    if bearer is None:
        raise CredentialError("send an API key or a token, as `Authorization: Bearer …`")
    return bearer.credentials


def user_headers(request: Request) -> list[str]:
    return request.headers.getlist(USER_HEADER)


async def grant_of(request: Request, _: Bearer = None) -> Grant:
    if isinstance(grant := await authenticate(request), TenantGrant):
        raise InputError(f"this call needs a user: name one in the header {USER_HEADER}")
    return grant


async def _owner_of(request: Request, _: Bearer) -> Pubkey:
    return (await grant_of(request)).owner


async def _own_grant_of(request: Request, _: Bearer) -> Grant:
    """A key made with a token would outlast it, and a service key's users need none."""
    grant = await authenticate(request)
    if isinstance(grant, TenantGrant) or grant.is_from_service_key:
        raise HTTPException(403, "a service key and its tokens can't manage API keys")
    return grant


# A route that writes passes this down, and the write checks it again as it commits.
Granted = Annotated[Grant, Depends(grant_of)]
Owner = Annotated[Pubkey, Depends(_owner_of)]
KeyManager = Annotated[Grant, Depends(_own_grant_of)]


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
    with state.vault.connect() as db:
        rates.take_turn(db, f"address {slot}", state.settings.sign_in_rate_limit)


def check_model_rate(state: State, grant: Grant) -> None:
    with state.vault.connect() as db:
        rates.take_turn(db, f"llm {grant.owner}", state.settings.llm_rate_limit)
        if grant.tenant_id:
            per_minute = state.settings.tenant_llm_rate_limit
            rates.take_turn(db, f"llm {grant.tenant_id}", per_minute, "the tenant's")
