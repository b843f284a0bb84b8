"""Holding a caller to their grant: when a request arrives, and again inside each of its writes.

This is below `auth/`, since a write must be refused in the transaction that would store it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from moorlog.crypto.hashes import user_id_of
from moorlog.errors import MoorlogError
from moorlog.store import access, names, users
from moorlog.store.access import Grant

_NOT_VALID = "the API key or token is wrong, has expired, or was revoked or signed out"


class CredentialError(MoorlogError):
    def __init__(self, reason: str = _NOT_VALID) -> None:
        super().__init__(reason)


class SuspendedError(MoorlogError):
    def __init__(self) -> None:
        super().__init__("the operator has suspended this owner, or their tenant")


class CannotEraseError(MoorlogError):
    def __init__(self) -> None:
        super().__init__(
            "this key may not erase: use one from `moorlog apikey create --can-erase`, "
            "or for a tenant from `moorlog tenant key TENANT --can-erase`"
        )


class QuotaError(MoorlogError):
    def __init__(self, stored: int, quota: int) -> None:
        super().__init__(
            f"this write would pass the owner's quota of {quota:,} bytes, of which {stored:,} are "
            "used: ask the operator to raise it"
        )


class TenantFullError(MoorlogError):
    def __init__(self, cap: str = "stored bytes") -> None:
        super().__init__(f"this would pass the tenant's cap on {cap}: ask the operator to raise it")


BY_SQLSTATE = {"ML401": CredentialError, "ML403": SuspendedError, "ML413": TenantFullError}


def require(db: Connection, grant: Grant) -> None:
    """For reads. It takes no lock."""
    if refusal := access.refusal(db, grant):
        raise BY_SQLSTATE[refusal]


def admit(engine: Engine, grant: Grant | None) -> None:
    """Before a write: if the grant names a new user, give them one of their tenant's places."""
    if grant and (name := grant.new_name):
        with engine.begin() as db:
            hold(db, grant)
            if (cap := names.add(db, name.tenant_id, [name])) is not None:
                raise TenantFullError(f"users, which is {cap:,}")


def hold(db: Connection, grant: Grant | None) -> None:
    """For writes. Call it after locking the log, or a revocation would wait for the log too."""
    if grant:
        with explaining_refusals():
            access.hold(db, grant)


@contextmanager
def explaining_refusals() -> Iterator[None]:
    """Turns a refusal by the SQL functions `hold_access` and `count_bytes` into its error."""
    try:
        yield
    except (DBAPIError, psycopg.Error) as error:
        cause = getattr(error, "orig", error)
        if refusal := BY_SQLSTATE.get(getattr(cause, "sqlstate", "")):
            raise refusal from None
        raise


def require_room(db: Connection, grant: Grant | None, size: int) -> None:
    """Refuses `size` more bytes if they would take the log past its quota."""
    if grant and size:
        stored = users.stored_bytes(db, user_id_of(grant.owner))
        if stored + size > grant.quota_bytes:
            raise QuotaError(stored, grant.quota_bytes)
