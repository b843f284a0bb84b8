"""Copying the archive's objects to Walrus. This needs no master key.

A *replica* is a chain of blobs under one master key. After a rotation, or the loss of a blob, a new
one is begun with the whole archive. The one before is kept up until the new one is whole.
"""

from collections import deque
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

import structlog
from sqlalchemy import Connection

from moorlog.archive import objects, ownership, secret
from moorlog.archive.bucket import Bucket, Listed
from moorlog.archive.objects import FOLDERS, KEYS, Archive
from moorlog.archive.reading import in_parallel
from moorlog.archive.walrus import blobs
from moorlog.archive.walrus.blobs import Blob, Link
from moorlog.archive.walrus.client import Walrus, WalrusError
from moorlog.errors import ArchiveError, DamageError
from moorlog.store import key_places, keys, orders, replicas
from moorlog.store.replicas import Replica

log = structlog.get_logger()

SECONDS_BETWEEN_BLOBS = 3_600

_BLOBS_AT_ONCE = 3
_NAMES_AT_ONCE = 10_000
_UNTIL_ROTATED = "until `moorlog rotate master-key` has finished"


class PausedError(Exception):
    """Nothing may be published just now. The message says until when."""


class _Shipment(NamedTuple):
    objects: list[tuple[str, bytes]]
    files: dict[str, bytes]
    replica_key: bytes
    is_last: bool


def is_due(db: Connection, bucket: Bucket) -> bool:
    """Whether an hour has passed since the last blob, or there is enough to fill one."""
    with db.begin():
        return _has_waited(db) or sum(it.size for it in _backlog(db, bucket)) >= blobs.BLOB_BYTES


def publish(db: Connection, bucket: Bucket, walrus: Walrus, *, now: bool) -> int:
    """Returns how many blobs were stored. `db` is a session that nobody else publishes beside."""
    read_back(db, walrus)
    with db.begin():
        replica = _replica_to_extend(db)
        fills_only = not (now or _has_waited(db))
        waiting = deque(_backlog(db, bucket))
    if fills_only and sum(each.size for each in waiting) < blobs.BLOB_BYTES:
        return 0
    stored, passed_over = 0, set[str]()
    while True:
        with db.begin():
            shipment = _gather(db, bucket, replica, waiting, passed_over)
        size = sum(len(data) for _, data in shipment.objects)
        if fills_only and not stored and shipment.is_last and size < blobs.BLOB_BYTES:
            return 0  # what looked like enough was not ours
        stored += _ship(db, walrus, replica, shipment)
        read_back(db, walrus)
        if shipment.is_last:
            with db.begin():
                replicas.mark_caught_up(db, replica.id)
            return stored


def read_back(db: Connection, walrus: Walrus) -> None:
    """Until this has passed, the newest blobs do not count, and no more is paid for.

    After an hour they are given up, and what they held is published again.
    """
    with db.begin():
        unread = replicas.unread_blobs(db)
    for blob in unread:
        if sha256(walrus.read(blob.blob_id) or b"").digest() != blob.digest:
            with db.begin():
                replicas.drop_unread(db, older_than=SECONDS_BETWEEN_BLOBS)
            raise WalrusError(f"blob {blob.blob_id} does not read back from Walrus's aggregator")
    if unread:
        with db.begin():
            replicas.mark_read_back(db)
        log.info("replicated", blob=unread[-1].blob_id, blobs=len(unread))


def _has_waited(db: Connection) -> bool:
    """A replica that is not whole yet waits for nothing."""
    age = replicas.age_of_whole_replica(db)
    return age is None or not 0 <= age < SECONDS_BETWEEN_BLOBS


def _replica_to_extend(db: Connection) -> Replica:
    """A new one must have no key that a rotation destroys, and none that was erased before that."""
    if (replica := replicas.current(db)) is None:
        if keys.has_retired(db):
            raise PausedError(_UNTIL_ROTATED)
        replica = replicas.begin(db)
    return replica


def _backlog(db: Connection, bucket: Bucket) -> list[Listed]:
    """Oldest first, with each key file ahead of its segment."""
    listed, waiting = objects.listing(bucket, *FOLDERS), []
    while page := list(islice(listed, _NAMES_AT_ONCE)):
        settled = replicas.held_or_old(db, [each.name for each in page])
        waiting += [each for each in page if each.name not in settled]
    return sorted(waiting, key=lambda each: (each.name.partition("/")[2], each.name))


def _gather(
    db: Connection, bucket: Bucket, replica: Replica, waiting: deque[Listed], passed_over: set[str]
) -> _Shipment:
    """Read the next objects. The last shipment is listed and read while no erasure goes on.

    So the replica then has the record of every erasure that has taken a key from it.
    """
    archive, room = secret.open_archive(db, bucket), _BLOBS_AT_ONCE * blobs.BLOB_BYTES
    if not replica.is_whole and any(orders.count_waiting(db, None, replica.begun_at)):
        raise PausedError("until the erasures that are waiting have reached the archive")
    taken = list(_take(waiting, room))
    if not waiting:
        key_places.lock_files(db)
        waiting.extend(each for each in _backlog(db, bucket) if each.name not in passed_over)
        taken = list(_take(waiting, room))
    found = []
    for each, reading in in_parallel(lambda name: _read_signed(archive, name), taken):
        try:
            found.append((each.name, reading.result()))
        except DamageError:
            passed_over.add(each.name)

    # Only now: a rotation changes the secret before any key, so all that was read is from before.
    file, held = bucket.get(secret.NAME), keys.read_worker_keys(db)
    if replicas.current(db) != replica:
        raise PausedError(_UNTIL_ROTATED)
    if not (file and held and secret.checks(file, held)[1]):
        raise ArchiveError(f"the replica's key does not fit {secret.NAME}: run `moorlog restore`")
    claim = ownership.encode(archive, claimed) if (claimed := ownership.read_all(archive)) else b""
    return _Shipment(found, {secret.NAME: file, ownership.NAME: claim}, held.replica, not waiting)


def _take(waiting: deque[Listed], room: int) -> Iterator[Listed]:
    while waiting and room > 0:
        room -= waiting[0].size
        yield waiting.popleft()


def _read_signed(archive: Archive, name: str) -> bytes:
    """Release 0.1's key files hold only wrapped data keys, so those are signed and sent."""
    contents = archive.unframe(name, data := archive.bucket.get(name))
    if contents.is_old and not name.startswith(KEYS):
        raise DamageError("it has memories that can't be erased")
    assert data is not None
    return archive.frame(name, contents) if objects.is_unsigned(data) else data


def _ship(db: Connection, walrus: Walrus, replica: Replica, shipment: _Shipment) -> int:
    with db.begin():
        links = [Link(*each[:3]) for each in replicas.last_blobs(db, replica.id, blobs.NAMED_BLOBS)]
    stored = []
    for pieces in blobs.cut(shipment.objects):
        number = links[-1].number + 1 if links else 0
        blob = Blob(number, links[-blobs.NAMED_BLOBS :], shipment.files, pieces)
        data = blobs.seal(blob, replica.master_key_id, shipment.replica_key)
        blob_id, end_epoch = walrus.store(data)
        links.append(Link(number, blob_id, digest := sha256(data).digest()))
        stored.append(replicas.Blob(number, blob_id, digest, end_epoch))
    with db.begin():
        replicas.add_unread(db, replica.id, stored, [name for name, _ in shipment.objects])
    return len(stored)
