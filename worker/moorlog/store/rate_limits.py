"""How far ahead each caller has booked. It is kept here so that all API processes agree."""

from datetime import timedelta

from sqlalchemy import Connection

from moorlog.store.database import run


def take_turns(db: Connection, caller: str, per_minute: int, turns: int = 1) -> bool:
    """Book `turns / per_minute` of a minute. False if that would reach over a minute from now.

    A booking that already reaches further was made while the clock was wrong, and is dropped.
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
        share=timedelta(minutes=turns) / per_minute,
    )
    return booked.rowcount == 1


def forget_idle(db: Connection) -> None:
    """A booking that has run out means the same as none."""
    run(
        db,
        """
        DELETE FROM rate_limits WHERE caller = ANY(ARRAY(
            SELECT caller FROM rate_limits WHERE booked_until < now() FOR UPDATE SKIP LOCKED))
        """,
    )
