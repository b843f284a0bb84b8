"""The calls that only a tenant's service key can make."""

from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request, Response

from moorlog.api.callers import Bearer, Granted, authenticate
from moorlog.api.routing import strict_router
from moorlog.api.state import StateDep
from moorlog.api.wire import MAX_PAGE, answer, described
from moorlog.auth import sessions, tenants
from moorlog.auth.sessions import Session
from moorlog.errors import InputError
from moorlog.memory import grants
from moorlog.protocol.owners import USER_HEADER
from moorlog.protocol.views import UserPage
from moorlog.store.access import Grant, TenantGrant

router = strict_router("Tenants", "/v1")

_WITHOUT_USER = ("/v1/users", "/v1/keys", "/v1/auth")


def _require_service_key(grant: Grant) -> None:
    if not grant.is_from_service_key or grant.sign_in_id:
        raise HTTPException(403, "this call needs a tenant's service key")


async def _tenant_of(request: Request, _: Bearer) -> TenantGrant:
    if isinstance(grant := await authenticate(request), TenantGrant):
        return grant
    _require_service_key(grant)
    raise InputError(f"this call is about all the tenant's users: send no {USER_HEADER}")


@router.get("/users", **described(UserPage))
def list_users(
    state: StateDep,
    grant: Annotated[TenantGrant, Depends(_tenant_of)],
    cursor: Annotated[str, Query(pattern="^[0-9A-Za-z]{0,44}$")] = "",
    limit: Annotated[int, Query(ge=1)] = 100,
) -> Response:
    """The tenant's users, in the order of their owners. Pass `next` as `cursor` until it's null."""
    return answer(tenants.list_users(state.vault, grant.tenant_id, cursor, min(limit, MAX_PAGE)))


@router.post("/tokens", **described(Session, status=201))
def create_token(state: StateDep, grant: Granted) -> Response:
    """A short-lived token for the named user's log alone. It ends with the key that made it."""
    _require_service_key(grant)
    grants.admit(state.vault.engine, grant)
    keys, lifetime = state.vault.master_keys, state.settings.session_lifetime
    with state.vault.engine.begin() as db:
        return answer(sessions.start(db, keys, grant.owner, lifetime, grant), 201)


def describe_user_header(document: dict[str, Any]) -> None:
    """Adds the header to the OpenAPI document. As a dependency it would slow every request."""
    header = {
        "name": USER_HEADER,
        "in": "header",
        "description": "With a service key: the user's name, percent-encoded.",
        "schema": {"type": "string"},
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if "security" in operation and not path.startswith(_WITHOUT_USER):
                operation.setdefault("parameters", []).append(header)
