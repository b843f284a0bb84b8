"""Whether a request may go on, asked when it arrives and again inside each of its writes.

A write holds a shared lock on its owner's access from that check until it commits. Whatever ends
access takes the same lock alone. So once a revocation, a sign-out or a suspension has returned, no
request that it covers can commit, however long ago that request began.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

import msgspec
import psycopg
from solders.pubkey import Pubkey
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from moorlog.crypto.hashes import user_id_of
from moorlog.errors import MoorlogError
from moorlog.store.database import run

_NOT_VALID = "the API key or token is wrong, has expired, or was revoked or signed out"


class Grant(msgspec.Struct, frozen=True):
    """What a request's credential allows. The operator's commands need none, and pass None."""

    owner: Pubkey
    quota_bytes: int
    key_id: str | None = None
    sign_in_id: UUID | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return {"owner": str(self.owner), "key_id": self.key_id, "sign_in_id": self.sign_in_id}


class CredentialError(MoorlogError):
    def __init__(self, reason: str = _NOT_VALID) -> None:
        super().__init__(reason)


class SuspendedError(MoorlogError):
    def __init__(self) -> None:
        super().__init__("the operator has suspended this owner")


class QuotaError(MoorlogError):
    def __init__(self, stored: int, quota: int) -> None:
        super().__init__(
            f"this write would pass the owner's quota of {quota:,} bytes, of which {stored:,} are "
            "used: ask the operator to raise it"
        )


_BY_SQLSTATE = {"ML401": CredentialError, "ML403": SuspendedError}


def require(db: Connection, grant: Grant) -> None:
    """For reads. It takes no lock."""
    asked = run(db, "SELECT access_refusal(:owner, :key_id, :sign_in_id)", **grant.parameters)
    if refusal := asked.scalar():
        raise _BY_SQLSTATE[refusal]


def hold(db: Connection, grant: Grant | None) -> None:
    """For writes. Call it after any wait for a log, so that no revocation waits for that too."""
    if grant:
        with explaining_refusals():
            run(db, "SELECT hold_access(:owner, :key_id, :sign_in_id)", **grant.parameters)


def lock(db: Connection, owner: str) -> None:
    """Before changing an owner's access: wait for the writes that are committing."""
    run(
        db,
        "SELECT pg_advisory_xact_lock(hashtext('moorlog access'), hashtext(:owner))",
        owner=owner,
    )


@contextmanager
def explaining_refusals() -> Iterator[None]:
    """Around a statement that calls `hold_access`."""
    try:
        yield
    except (DBAPIError, psycopg.Error) as error:
        cause = getattr(error, "orig", error)
        if refusal := _BY_SQLSTATE.get(getattr(cause, "sqlstate", "")):
            raise refusal from None
        raise


def require_room(db: Connection, grant: Grant | None, size: int) -> None:
    """Refuses `size` more bytes if they would take the log past its quota."""
    if grant and size:
        found = "SELECT stored_bytes FROM users WHERE id = :id"
        stored = run(db, found, id=user_id_of(grant.owner)).scalar() or 0
        if stored + size > grant.quota_bytes:
            raise QuotaError(stored, grant.quota_bytes)
