"""The archive's upkeep. The workers do it when it is due, and `moorlog compact` does it now."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
import structlog
from sqlalchemy import Connection, Engine

from moorlog.anchoring.context import clear_alarms
from moorlog.archive.bucket import Bucket
from moorlog.archive.packing import BusyError, pack_archive
from moorlog.archive.walrus import publishing
from moorlog.archive.walrus.client import Walrus
from moorlog.archive.walrus.renewing import renew
from moorlog.errors import MoorlogError
from moorlog.store import alarms, attempts, clock, replicas, tallies
from moorlog.store.scratch.tables import lock, own_session, try_lock

log = structlog.get_logger()

_SECONDS_BETWEEN_PACKINGS = 3_600
_LOCK = "moorlog upkeep"


class Upkeep(msgspec.Struct):
    objects: int = 0  # that packs have replaced
    packs: int = 0
    attempts: int = 0  # that were pruned
    blobs: int = 0  # that were published
    renewed: int = 0
    paused: str | None = None  # until when nothing is published
    problems: list[str] = []


def keep_up(
    engine: Engine, bucket: Bucket, walrus: Walrus | None = None, *, now: bool = False
) -> Upkeep:
    """Unless it is wanted `now`, it waits for nobody, and does only what is due."""
    done = Upkeep()
    with own_session(engine) as db:
        if now:
            lock(db, _LOCK)
        elif not try_lock(db, _LOCK):
            return done
        if now or _is_packing_due(db) or (walrus and publishing.is_due(db, bucket)):
            with db.begin():
                done.attempts = attempts.prune(db)
            with suppress(BusyError), _alarming(db, "packing_failed", done):
                done.objects, done.packs = pack_archive(db, bucket, waits=now)
                with db.begin():
                    tallies.put(db, {("last_packing", ""): clock.now(db).timestamp()})
        if walrus:
            with _alarming(db, "walrus_unavailable", done):
                _replicate(db, bucket, walrus, done, now)
        with db.begin():
            caught_up = {"": replicas.last_caught_up(db).timestamp()} if walrus else {}
            if not walrus:  # it may have been turned off
                clear_alarms(db, "walrus_unavailable")
            tallies.replace(db, "last_replication", caught_up)
    return done


def _replicate(db: Connection, bucket: Bucket, walrus: Walrus, done: Upkeep, now: bool) -> None:
    try:
        done.renewed = renew(db, walrus)
    finally:  # a blob that can't be renewed keeps no new one from being published
        try:
            done.blobs = publishing.publish(db, bucket, walrus, now=now)
        except publishing.PausedError as pause:
            done.paused = str(pause)
            log.warning("replication_paused", detail=done.paused)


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
