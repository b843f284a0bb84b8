"""Trouble with one cause for all logs, kept where `status` and the metrics can see it."""

from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from moorlog.store.database import run

Name = Literal[
    "archive_unavailable",
    "ledger_stalled",
    "no_registry",
    "packing_failed",
    "payer_empty",
    "rpc_unavailable",
    "walrus_unavailable",
    "wrong_authority",
    "wrong_cluster",
]

# Every other one holds up the anchoring.
OF_UPKEEP: tuple[Name, ...] = "packing_failed", "walrus_unavailable"

_LONGEST_BACKOFF = 15


class Alarm(NamedTuple):
    name: Name
    detail: str
    since: datetime
    seen_at: datetime


def sound(db: Connection, name: Name, detail: str, retry_after: float = 0) -> bool:
    """Raise an alarm, or renew it and back off further, with jitter. True if it is new."""
    failures = run(
        db,
        """
        INSERT INTO alarms (name, detail, retry_at)
        VALUES (:name, :detail, now() + make_interval(secs => :retry_after))
        ON CONFLICT (name) DO UPDATE SET
            detail = :detail, failures = alarms.failures + 1, seen_at = now(),
            retry_at = greatest(alarms.retry_at, excluded.retry_at, now() + make_interval(
                secs => least(2 ^ least(alarms.failures, 10) / 4, :longest) * (0.5 + random() / 2)))
        RETURNING failures
        """,
        name=name,
        detail=detail,
        retry_after=retry_after,
        longest=_LONGEST_BACKOFF,
    )
    return bool(failures.scalar_one() == 1)


def clear(db: Connection, *names: Name) -> list[Name]:
    """Returns those that were raised. A pause that a node asked for is left to run out."""
    cleared = run(
        db,
        """
        DELETE FROM alarms WHERE name = ANY(CAST(:names AS text[]))
          AND (name <> 'rpc_unavailable' OR retry_at <= now()) RETURNING name
        """,
        names=list(names),
    )
    return list(cleared.scalars())


def clear_all(db: Connection) -> None:
    run(db, "DELETE FROM alarms")


def end_pause(db: Connection) -> None:
    run(db, "UPDATE alarms SET retry_at = now() WHERE name = 'rpc_unavailable'")


def is_backing_off(db: Connection, name: Name) -> bool:
    waiting = run(db, "SELECT retry_at > now() FROM alarms WHERE name = :name", name=name)
    return bool(waiting.scalar())


def take_retry(db: Connection, name: Name) -> bool:
    """False if this alarm is raised, and another transaction is already trying again."""
    taken = run(
        db,
        """
        SELECT pg_try_advisory_xact_lock(hashtext('moorlog retry'), hashtext(name))
        FROM alarms WHERE name = :name
        """,
        name=name,
    )
    return taken.scalar() is not False


def read(db: Connection) -> list[Alarm]:
    rows = run(db, "SELECT name, detail, since, seen_at FROM alarms ORDER BY name")
    return [Alarm(*row) for row in rows]
