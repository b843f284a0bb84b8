"""Who may sign in, and how often anyone may call. Kept here so that all API processes agree."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

from moorlog.store.database import run


def admit(db: Connection, owner: str, max_sign_ups: int) -> bool:
    """Let in an owner who is known, and a stranger while there is a place left."""
    if is_known(db, owner):
        return True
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


def take_turn(db: Connection, caller: str, per_minute: int) -> bool:
    """Each call books its share of a minute, and no caller may book more than a minute ahead.

    So a booking that lies further ahead was made while the clock was wrong, and is dropped.
    """
    is_void = "held.booked_until > clock_timestamp() + interval '1 minute'"
    booked = run(
        db,
        f"""
        INSERT INTO rate_limits AS held (caller, booked_until) VALUES (:caller, now() + :share)
        ON CONFLICT (caller) DO UPDATE
        SET booked_until = :share + CASE WHEN {is_void} THEN now()
                                         ELSE greatest(held.booked_until, now()) END
        WHERE held.booked_until + :share <= clock_timestamp() + interval '1 minute' OR {is_void}
        """,
        caller=caller,
        share=timedelta(minutes=1) / per_minute,
    )
    return booked.rowcount == 1
