"""The check of a credential against `api_keys`, `sign_ins` and `suspensions`, and its lock.

A write holds a shared lock on its owner's access, and on their tenant's, from the check until it
commits. Whatever ends access takes the same lock exclusively. So once a revocation, a sign-out or a
suspension has returned, no request that it covers can commit, however long ago that request began.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.crypto.names import Name
from moorlog.store.database import fetch, run
from moorlog.store.rows import Rows


class Grant(msgspec.Struct, frozen=True):
    """What a request's credential allows. The operator's commands need none, and pass None."""

    owner: Pubkey
    quota_bytes: int
    key_id: str | None = None
    sign_in_id: UUID | None = None  # a tenant's token has both: it ends with the key that made it
    tenant_id: str | None = None
    is_from_service_key: bool = False
    new_name: Name | None = None  # if the tenant has no such user yet; see `grants.admit`
    can_erase: bool = False

    @property
    def parameters(self) -> dict[str, Any]:
        return {"owner": str(self.owner), "key_id": self.key_id, "sign_in_id": self.sign_in_id}


class TenantGrant(msgspec.Struct, frozen=True):
    """What a service key allows when it names no user."""

    tenant_id: str
    key_id: str

    @property
    def parameters(self) -> dict[str, Any]:
        return {"owner": self.tenant_id, "key_id": self.key_id, "sign_in_id": None}


def check_all(db: Connection, grants: Sequence[Grant | TenantGrant]) -> Sequence[tuple[Any, ...]]:
    """For each grant: its `refusal`, the tenant that has its owner, and if they have a name."""
    asked = ((*each.parameters.values(), place) for place, each in enumerate(grants))
    given = Rows("given", "owner text, key_id text, sign_in_id uuid, place integer", asked)
    return fetch(
        db,
        f"""
        SELECT access_refusal(owner, key_id, sign_in_id), tenant_id, encrypted IS NOT NULL
        FROM {given} LEFT JOIN LATERAL (
            SELECT tenant_id, encrypted FROM names WHERE owner_pubkey = owner LIMIT 1) named ON true
        ORDER BY place
        """,
        **given.values,
    )


def refusal(db: Connection, grant: Grant) -> str | None:
    """The SQLSTATE that `hold` would fail with now, if any. It takes no lock."""
    return run(
        db, "SELECT access_refusal(:owner, :key_id, :sign_in_id)", **grant.parameters
    ).scalar()


def hold(db: Connection, grant: Grant) -> None:
    """Take the shared lock, and fail if access has ended."""
    run(db, "SELECT hold_access(:owner, :key_id, :sign_in_id)", **grant.parameters)


def waive_cap(db: Connection) -> None:
    """After `hold`: let this transaction pass its tenant's cap on bytes."""
    run(db, "SET LOCAL moorlog.has_caller = off")


def lock(db: Connection, owner: str) -> None:
    """Before changing an owner's or a tenant's access: wait for the writes that are committing."""
    run(
        db,
        "SELECT pg_advisory_xact_lock(hashtext('moorlog access'), hashtext(:owner))",
        owner=owner,
    )
