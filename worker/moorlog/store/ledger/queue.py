"""Checkpoints that are proved, and wait to be appended. Each stands for one sealed batch."""

from collections.abc import Iterable, Iterator
from itertools import starmap
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.hashes import checksum
from moorlog.store.database import IN_SCOPE, copy_in, run, stream
from moorlog.store.planning import stop_at_first_row
from moorlog.store.sealing import LOG_IS_DUE

_COLUMNS = {"user_id": "uuid", "entry": "bytea", "consistency": "bytea", "follows": "bytea"}


class Queued(NamedTuple):
    user_id: UUID
    entry: bytes
    consistency: bytes  # its hashes, end to end
    follows: bytes  # the checkpoint that the proof starts from, or nothing

    def checksum(self) -> int:
        return checksum(self.user_id.bytes, self.entry, self.consistency, self.follows)


def add(db: Connection, queued: Iterable[Queued]) -> None:
    rows = ((*each, each.checksum()) for each in queued)
    copy_in(db, "ledger_queue", _COLUMNS | {"checksum": "int8"}, rows)


def is_complete(db: Connection, only: UUID | None, patience: float) -> bool:
    """Whether it is time to append: the queue has every log that had changed when it was begun.

    A log that is still being archived is waited for, but for no more than `patience` seconds.
    """
    stop_at_first_row(db)  # this runs after every page, so it must not read the whole backlog
    found = run(
        db,
        f"""
        SELECT CASE WHEN began IS NULL THEN false
            WHEN began < now() - make_interval(secs => :patience) THEN true
            ELSE (SELECT true FROM appends
                  WHERE NOT archived AND written_at <= began AND {IN_SCOPE}
                    AND (SELECT true FROM batches WHERE user_id = appends.user_id
                         AND state IN ('sealed', 'submitted')) IS NULL
                    AND (SELECT stall IS NULL FROM logs WHERE user_id = appends.user_id)
                  ORDER BY user_id LIMIT 1) IS NULL
             AND (SELECT true FROM logs WHERE {LOG_IS_DUE} AND {IN_SCOPE} LIMIT 1) IS NULL END
        FROM (SELECT min(queued_at) AS began FROM ledger_queue) queue
        """,
        only=only,
        patience=patience,
    )
    return bool(found.scalar())


def take(db: Connection) -> Iterator[tuple[Queued, bool]]:
    """Empty the queue, in the order of the tags. Gives each, and whether it is intact.

    Those of stalled logs are dropped. A restore has those logs sealed anew.
    """
    rows = stream(
        db,
        f"""
        SELECT checksum, {", ".join(_COLUMNS)} FROM ledger_queue
        WHERE user_id NOT IN (SELECT user_id FROM logs WHERE stall IS NOT NULL) ORDER BY entry
        """,
        at_once=5_000,
    )
    yield from starmap(_judge, rows)
    run(db, "DELETE FROM ledger_queue")


def _judge(stored: int, user_id: UUID, *fields: bytes) -> tuple[Queued, bool]:
    queued = Queued(user_id, *fields)
    return queued, queued.checksum() == stored
