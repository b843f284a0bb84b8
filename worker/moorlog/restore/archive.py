"""Mending the archive from Postgres. No segment is changed or deleted: new ones make up for it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple
from uuid import UUID

from msgspec.structs import replace
from sqlalchemy import Connection

from moorlog.archive import secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.formats import Contents
from moorlog.archive.key_file import KeyFile
from moorlog.archive.segment import Run, Segment
from moorlog.archive.shredding import shred
from moorlog.archive.writing import MOST_RECORDS, rewrite_key_file, take_records, write_segment
from moorlog.audit.rows import key_fault
from moorlog.crypto.keys import MasterKeys, RootSecret
from moorlog.proof.tree import Span
from moorlog.restore.moving import archive_earlier_batches
from moorlog.store import backlog, deployment, key_places, keys, memories, names, orders, tiles
from moorlog.store.deployment import Deployment
from moorlog.store.scratch import rearchiving, reerasing, tenants

_SEGMENT_BYTES = 4 * 1024 * 1024


class _Lost(NamedTuple):
    """Memories of one log that the archive lacks."""

    owner: str
    span: Span
    is_stalled: bool


def mend_archive(
    db: Connection, bucket: Bucket, master_keys: MasterKeys, root: RootSecret, *, set_aside: bool
) -> None:
    """In this order, so that nothing is written off before it has been made up for."""
    with db.begin():
        here = deployment.read(db)
        rearchiving.note_segments(db)
    for page in rearchiving.users_with_lost_keys(db):
        with db.begin():
            taken = rearchiving.take_keys(db, page)
            if good := [key for key in taken if key_fault(key, master_keys) is None]:
                write_segment(db, bucket, Segment(here), good)
    _archive_lost_names(db, bucket, here)
    with db.begin():
        key_places.lock_files(db)  # or an erasure could finish between a key's reading and its copy
        for lost in _lost_memories(db):
            write_segment(db, bucket, Segment(here, _as_runs(db, lost)))
    with db.begin():
        _mend_key_files(db, bucket, master_keys, root, set_aside)
    _finish_erasures(db, bucket)

    with db.begin():
        archive_earlier_batches(db, bucket)
    rearchiving.queue_lost_records(db)
    is_more = True
    while is_more:
        with db.begin():
            if (records := take_records(db)).record_count:
                write_segment(db, bucket, records)
        is_more = records.record_count >= MOST_RECORDS

    with db.begin():
        given_up = list(rearchiving.write_off(db, even_unknown=set_aside))
        for at in range(0, len(given_up), MOST_RECORDS):
            write_segment(db, bucket, Segment(here, writes_off=given_up[at : at + MOST_RECORDS]))


def _finish_erasures(db: Connection, bucket: Bucket) -> None:
    with db.begin():
        orders.drop_failed(db)  # each that was real has been given again
        reerasing.release_orders(db)
    is_more = True
    while is_more:
        with db.begin():
            is_more = shred(db, bucket, waits=True)


def _archive_lost_names(db: Connection, bucket: Bucket, here: Deployment | None) -> None:
    with db.begin():
        tenants.queue_lost_names(db)
    while True:
        with db.begin():
            if not (taken := names.take_unarchived(db, MOST_RECORDS)):
                return
            write_segment(db, bucket, Segment(here), names=taken)


def _mend_key_files(
    db: Connection, bucket: Bucket, master_keys: MasterKeys, root: RootSecret, set_aside: bool
) -> None:
    """By now every good key is in some key file. A bad copy that none replaces is left there."""
    archive = secret.open_archive(db, bucket)

    def mended(file: KeyFile) -> KeyFile:
        ours = keys.read(db, {key.user_id for key in file.keys if key_fault(key, master_keys)})
        good = {(key.user_id, key.id): key for key in ours if not key_fault(key, master_keys)}
        return replace(file, keys=[good.get((key.user_id, key.id), key) for key in file.keys])

    for name in rearchiving.files_with_bad_keys(db):
        rewrite_key_file(db, archive, name, root, mended)

    if any(backlog.stalled_logs(db).values()):
        return  # an unreadable file may hold the very key that a stalled log lacks
    for name in rearchiving.unreadable_key_files(db):
        if set_aside and (remains := bucket.get(name)):
            bucket.put(f"set-aside/{name}", remains)
        archive.put(name, Contents([]), replace=True)


def _lost_memories(db: Connection) -> Iterator[dict[UUID, _Lost]]:
    """A segment's worth at a time, with at most one span of each log."""
    lost: dict[UUID, _Lost] = {}
    used = 0
    for user_id, owner, is_stalled, *span, size in rearchiving.scan_lost_spans(db, _SEGMENT_BYTES):
        if user_id in lost or used > _SEGMENT_BYTES:
            yield lost
            lost, used = {}, 0
        lost[user_id] = _Lost(owner, Span(*span), is_stalled)
        used += size
    if lost:
        yield lost


def _as_runs(db: Connection, lost: Mapping[UUID, _Lost]) -> list[Run]:
    rows = memories.read(db, {user_id: each.span for user_id, each in lost.items()})
    trees = tiles.read(
        db, {user_id: [Span(0, size) for size in each.span] for user_id, each in lost.items()}
    )
    runs = []
    for user_id, (owner, span, is_stalled) in lost.items():
        intact = [row for row in rows[user_id] if row.is_fit_to_archive(user_id)]
        if not is_stalled and len(intact) == span.end - span.start:
            before, after = (trees[user_id].tip(size).root for size in span)
            runs.append(Run(owner, before, after, intact))
        elif intact:
            runs.append(Run(owner, None, None, intact))
    return runs
