"""Owners and tenants whom the operator has shut out.

Each suspension is a row that can be lifted once, as a key is revoked once. So two copies of the
table merge without a clock: take the rows of both, and let a lifting win.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID, uuid4

import msgspec
from sqlalchemy import Connection

from moorlog.store import access
from moorlog.store.database import run


class Suspension(msgspec.Struct, frozen=True):
    id: UUID
    owner: str
    suspended_at: datetime
    lifted_at: datetime | None


class Suspended(msgspec.Struct, frozen=True, rename="camel"):
    owner: str
    suspended_at: datetime


def suspend(db: Connection, owner: str) -> bool:
    """False if the owner was suspended already.

    It adds a row even so: if the database is stale, a restore may yet lift the earlier one.
    """
    access.lock(db, owner)
    is_new = not is_suspended(db, owner)
    added = "INSERT INTO suspensions (id, owner_pubkey) VALUES (:id, :owner)"
    run(db, added, id=uuid4(), owner=owner)
    return is_new


def lift(db: Connection, owner: str) -> bool:
    """False if the owner is not suspended."""
    lifted = run(
        db,
        """
        UPDATE suspensions SET lifted_at = now(), archived = false
        WHERE owner_pubkey = :owner AND lifted_at IS NULL
        """,
        owner=owner,
    )
    return lifted.rowcount > 0


def is_suspended(db: Connection, owner: str) -> bool:
    found = "SELECT true FROM suspensions WHERE owner_pubkey = :owner AND lifted_at IS NULL"
    return bool(run(db, found, owner=owner).scalar())


def in_force(db: Connection) -> list[Suspended]:
    """Oldest first."""
    rows = run(
        db,
        """
        SELECT owner_pubkey, min(suspended_at) FROM suspensions WHERE lifted_at IS NULL
        GROUP BY 1 ORDER BY 2, 1
        """,
    )
    return [Suspended(owner, since.astimezone(UTC)) for owner, since in rows]


def unarchived(db: Connection, limit: int) -> list[Suspension]:
    """Takes no lock, so that the operator never waits for a sweep."""
    rows = run(
        db,
        """
        SELECT id, owner_pubkey, suspended_at, lifted_at FROM suspensions WHERE NOT archived
        ORDER BY id LIMIT :limit
        """,
        limit=limit,
    )
    return [Suspension(*row) for row in rows]


def mark_archived(db: Connection, archived: Sequence[Suspension]) -> None:
    """One that was lifted since it was read stays unarchived."""
    if archived:
        run(
            db,
            """
            UPDATE suspensions SET archived = true
            WHERE id = ANY(CAST(:ids AS uuid[]))
              AND (lifted_at IS NULL OR id = ANY(CAST(:lifted AS uuid[])))
            """,
            ids=[each.id for each in archived],
            lifted=[each.id for each in archived if each.lifted_at],
        )
