"""Whether this database has a ledger, and who may add to it.

Any number of tasks may seal logs for the ledger at once. One may append to it, while none seals.
Neither happens until the ledger's last batch is finalized, so a fork can undo only that one.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from moorlog.store.database import run
from moorlog.store.ledger.entries import LEDGER_ID

_LOCK = "hashtext('moorlog ledger')"


def exists(db: Connection) -> bool:
    return bool(run(db, "SELECT true FROM ledger").scalar())


def start(db: Connection) -> None:
    """Note that the chain calls this registry a shared one."""
    if run(db, "INSERT INTO ledger DEFAULT VALUES ON CONFLICT DO NOTHING").rowcount:
        unseal_all(db)


def stop(db: Connection) -> None:
    """Note that the chain calls this registry one of accounts."""
    if exists(db):
        empty(db)
        run(db, "DELETE FROM ledger")


def empty(db: Connection, oldest_map: int = 0) -> None:
    """Drop the whole ledger. Until the caller commits, readers still see it, unlike a TRUNCATE."""
    for table in ("ledger_batches", "ledger_entries", "ledger_map"):  # in a settling task's order
        run(db, f"DELETE FROM {table}")
    run(db, "DELETE FROM tiles WHERE user_id = :id", id=LEDGER_ID)
    run(db, "UPDATE ledger SET oldest_map = :size", size=oldest_map)
    unseal_all(db)


def unseal_queued(db: Connection) -> None:
    """Empty the queue, and drop the batches that it stood for. Their leaves are sealed anew."""
    _unseal(db, "state = 'sealed' AND user_id IN (SELECT user_id FROM ledger_queue)")


def unseal_all(db: Connection) -> None:
    """Drop the logs' batches that are not finalized. Their leaves are sealed anew."""
    _unseal(db, "state = 'sealed' OR state IN ('submitted', 'confirmed')")


def _unseal(db: Connection, condition: str) -> None:
    run(
        db,
        f"""
        WITH dropped AS (DELETE FROM batches WHERE {condition} RETURNING user_id, from_count)
        UPDATE logs SET sealed_count = first
        FROM (SELECT user_id, min(from_count) FROM dropped GROUP BY 1) log (id, first)
        WHERE user_id = id;
        DELETE FROM ledger_queue
        """,
    )


def lock(db: Connection) -> None:
    """Until the caller commits, nothing is sealed for the ledger or appended to it."""
    run(db, f"SELECT pg_advisory_xact_lock({_LOCK})")


def may_seal(db: Connection) -> bool:
    return _take_if_free(db, "pg_try_advisory_xact_lock_shared")


def may_append(db: Connection) -> bool:
    return _take_if_free(db, "pg_try_advisory_xact_lock")


def _take_if_free(db: Connection, try_lock: str) -> bool:
    # Two statements, so that the second sees what the lock's last holder wrote.
    if not run(db, f"SELECT {try_lock}({_LOCK})").scalar():
        return False
    return not run(db, "SELECT true FROM ledger_batches WHERE state <> 'finalized'").scalar()


def is_busy(db: Connection) -> bool:
    """Whether a commit is being gathered, or is on its way."""
    busy = """
        SELECT (SELECT min(queued_at) FROM ledger_queue) IS NOT NULL
            OR EXISTS (SELECT FROM ledger_batches WHERE state <> 'finalized')
    """
    return bool(run(db, busy).scalar())


@contextmanager
def frozen(db: Connection) -> Iterator[None]:
    """Keep the ledger from growing across transactions. A failure leaves that to the session."""
    with db.begin():
        run(db, f"SELECT pg_advisory_lock({_LOCK})")
    yield
    with db.begin():
        run(db, f"SELECT pg_advisory_unlock({_LOCK})")
