"""The check of a credential against `api_keys`, `sign_ins` and `suspensions`, and its lock.

A write holds a shared lock on its owner's access from the check until it commits. Whatever ends
access takes the same lock exclusively. So once a revocation, a sign-out or a suspension has
returned, no request that it covers can commit, however long ago that request began.
"""

from typing import Any
from uuid import UUID

import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.store.database import run


class Grant(msgspec.Struct, frozen=True):
    """What a request's credential allows. The operator's commands need none, and pass None."""

    owner: Pubkey
    quota_bytes: int
    key_id: str | None = None
    sign_in_id: UUID | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return {"owner": str(self.owner), "key_id": self.key_id, "sign_in_id": self.sign_in_id}


def refusal(db: Connection, grant: Grant) -> str | None:
    """The SQLSTATE that `hold` would fail with now, if any. It takes no lock."""
    return run(
        db, "SELECT access_refusal(:owner, :key_id, :sign_in_id)", **grant.parameters
    ).scalar()


def hold(db: Connection, grant: Grant) -> None:
    """Take the shared lock, and fail if access has ended."""
    run(db, "SELECT hold_access(:owner, :key_id, :sign_in_id)", **grant.parameters)


def lock(db: Connection, owner: str) -> None:
    """Before changing an owner's access: wait for the writes that are committing."""
    run(
        db,
        "SELECT pg_advisory_xact_lock(hashtext('moorlog access'), hashtext(:owner))",
        owner=owner,
    )
