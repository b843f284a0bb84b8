"""The tables of signing in: `sign_ins`, `sign_ups` and `spent_challenges`.

A token works only while its row is in `sign_ins`. So a lost row signs someone out, never back in.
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


def sign_up(db: Connection, owner: str, max_sign_ups: int) -> bool:
    """Add the owner if there are fewer sign-ups than that. Returns whether they are known now."""
    run(db, "SELECT pg_advisory_xact_lock(hashtext('moorlog sign-up'))")
    run(
        db,
        """
        INSERT INTO sign_ups (owner_pubkey)
        SELECT :owner WHERE (SELECT count(*) FROM sign_ups) < :most ON CONFLICT DO NOTHING
        """,
        owner=owner,
        most=max_sign_ups,
    )
    return is_known(db, owner)


def is_known(db: Connection, owner: str) -> bool:
    """Whether the owner has a log, an API key or a sign-up."""
    known = run(
        db,
        """
        SELECT EXISTS (SELECT FROM users WHERE owner_pubkey = :owner)
            OR EXISTS (SELECT FROM api_keys WHERE owner_pubkey = :owner)
            OR EXISTS (SELECT FROM sign_ups WHERE owner_pubkey = :owner)
        """,
        owner=owner,
    )
    return bool(known.scalar())


def spend_challenge(db: Connection, nonce: str, expires_at: datetime) -> bool:
    """False if it is spent or has expired.

    A challenge that is forgotten too soon could be used again. So it is kept until well after its
    end by both clocks, Postgres's and this process's, and a leap of either does no harm.
    """
    if expires_at <= (now := datetime.now(UTC)):
        return False
    spent = run(
        db,
        """
        WITH forgotten AS (
            DELETE FROM spent_challenges WHERE nonce IN (
                SELECT nonce FROM spent_challenges
                WHERE expires_at < least(now(), :now) - interval '30 minutes'
                FOR UPDATE SKIP LOCKED)
        )
        INSERT INTO spent_challenges (nonce, expires_at) VALUES (:nonce, :expires_at)
        ON CONFLICT DO NOTHING
        """,
        nonce=nonce,
        expires_at=expires_at,
        now=now,
    )
    return spent.rowcount == 1
