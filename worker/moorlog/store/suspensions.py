"""Owners whom the operator has shut out.

Each suspension is a row that can be lifted once, as a key is revoked once. So two copies of the
table merge without a clock: take the rows of both, and let a lifting win.
"""

from datetime import UTC, datetime
from uuid import uuid4

import msgspec
from sqlalchemy import Connection

from moorlog.store import access
from moorlog.store.database import run


class Suspended(msgspec.Struct, frozen=True, rename="camel"):
    owner: str
    suspended_at: datetime


def suspend(db: Connection, owner: str) -> bool:
    """False if the owner is suspended already."""
    access.lock(db, owner)
    if is_suspended(db, owner):
        return False
    added = "INSERT INTO suspensions (id, owner_pubkey) VALUES (:id, :owner)"
    run(db, added, id=uuid4(), owner=owner)
    return True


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
