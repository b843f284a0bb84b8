"""The archive's upkeep. The workers do it when it is due, and `moorlog compact` does it now."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
import structlog
from sqlalchemy import Connection, Engine

from moorlog.anchoring.context import clear_alarms
from moorlog.archive.bucket import Bucket
from moorlog.archive.packing import BusyError, pack_archive
from moorlog.errors import MoorlogError
from moorlog.store import alarms, attempts, clock, tallies
from moorlog.store.scratch.tables import lock, own_session, try_lock

log = structlog.get_logger()

_SECONDS_BETWEEN_PACKINGS = 3_600
_LOCK = "moorlog upkeep"


class Upkeep(msgspec.Struct):
    objects: int = 0  # that packs have replaced
    packs: int = 0
    attempts: int = 0  # that were pruned
    problems: list[str] = []


def keep_up(engine: Engine, bucket: Bucket, *, now: bool = False) -> Upkeep:
    """Unless it is wanted `now`, it waits for nobody, and does only what is due."""
    done = Upkeep()
    with own_session(engine) as db:
        if now:
            lock(db, _LOCK)
        elif not try_lock(db, _LOCK):
            return done
        if now or _is_packing_due(db):
            with db.begin():
                done.attempts = attempts.prune(db)
            with suppress(BusyError), _alarming(db, "packing_failed", done):
                done.objects, done.packs = pack_archive(db, bucket, waits=now)
                with db.begin():
                    tallies.put(db, {("last_packing", ""): clock.now(db).timestamp()})
    return done


def _is_packing_due(db: Connection) -> bool:
    with db.begin():
        age = clock.now(db).timestamp() - tallies.read(db)["last_packing"].get("", 0)
    return not 0 <= age < _SECONDS_BETWEEN_PACKINGS


@contextmanager
def _alarming(db: Connection, alarm: alarms.Name, done: Upkeep) -> Iterator[None]:
    """A failure raises the alarm and stops nothing else, and a success clears it."""
    try:
        yield
    except MoorlogError as error:
        done.problems.append(str(error))
        with db.begin():
            if alarms.sound(db, alarm, str(error)):
                log.error("alarm_raised", alarm=alarm, detail=str(error))
    else:
        with db.begin():
            clear_alarms(db, alarm)
