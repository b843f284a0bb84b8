"""The sign-ins that have not ended.

A token works only while its row is here. So a lost row signs someone out, and never back in.
"""

from datetime import UTC, datetime
from uuid import UUID, uuid4

from sqlalchemy import Connection

from moorlog.store import access
from moorlog.store.database import run


def start(db: Connection, expires_at: datetime) -> UUID:
    """Also forgets those that have expired by both clocks: Postgres's, and this process's."""
    sign_in_id = uuid4()
    run(
        db,
        """
        WITH forgotten AS (
            DELETE FROM sign_ins WHERE id IN (
                SELECT id FROM sign_ins WHERE expires_at < least(now(), :now)
                FOR UPDATE SKIP LOCKED)
        )
        INSERT INTO sign_ins (id, expires_at) VALUES (:id, :expires_at)
        """,
        id=sign_in_id,
        expires_at=expires_at,
        now=datetime.now(UTC),
    )
    return sign_in_id


def end(db: Connection, owner: str, sign_in_id: UUID) -> bool:
    """False if it had ended already."""
    access.lock(db, owner)
    return run(db, "DELETE FROM sign_ins WHERE id = :id", id=sign_in_id).rowcount == 1


def end_all(db: Connection) -> None:
    run(db, "DELETE FROM sign_ins")
