"""Putting a segment and its key file in the archive."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.archive import key_file, reading, secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.key_file import KeyFile, MemoryKey
from moorlog.archive.segment import Segment, name_key_file, name_segment, pack, private_key
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import RootSecret, WrappedKey
from moorlog.crypto.names import Name
from moorlog.store import api_keys, batches, deployment, key_places, segments, suspensions, tenants
from moorlog.store.key_places import NAME_INDEX

MOST_RECORDS = 10_000  # of each kind in one segment, which bounds a worker's memory


def take_records(db: Connection) -> Segment:
    """A segment of the finalized batches, API keys, suspensions and tenants not archived yet."""
    finalized = batches.take_unarchived(db, MOST_RECORDS)  # first: that holds off a move
    return Segment(
        deployment.read(db),
        batches=finalized,
        api_keys=api_keys.unarchived(db, MOST_RECORDS),
        suspensions=suspensions.unarchived(db, MOST_RECORDS),
        tenants=tenants.unarchived(db, MOST_RECORDS),
    )


def write_segment(
    db: Connection,
    bucket: Bucket,
    segment: Segment,
    keys: Sequence[WrappedKey] = (),
    names: Sequence[Name] = (),
    *,
    key_file_name: str | None = None,
    replaces: str | None = None,
) -> str:
    """Store a segment and its key file, and note them in the caller's transaction.

    If that transaction never commits, the same records are archived again, which does no harm.
    Returns the segment's name. One that `replaces` another takes its place in their order.
    """
    public_key = secret.public_key(db, bucket)
    runs = [(user_id_of(Pubkey.from_string(each.owner)), *each.span) for each in segment.runs]
    memory_keys = [
        MemoryKey(user_id, row.memory.leaf_hash, row.memory.data_key_id, row.memory.wrapped_key)
        for (user_id, _, _), run in zip(runs, segment.runs, strict=True)
        for row in run.rows
        if row.memory.wrapped_key
    ]
    if keys or names or memory_keys:  # first, so that no segment is there without it
        key_file_name = key_file_name or name_key_file(replaces)
        segment = replace(segment, key_file=key_file_name)
        file = KeyFile(list(keys), list(names), memory_keys)
        bucket.put(key_file_name, key_file.pack(file, public_key))
        named = [(key_file.user_of(name), NAME_INDEX, NAME_INDEX + 1) for name in names]
        key_places.add(db, key_file_name, runs + named)
    data = pack(segment, public_key)
    bucket.put(name := name_segment(data, replaces), data)
    secret.public_key(db, bucket)  # again: the archive's volume may have gone since the first look

    segments.add(db, name, segment.key_file, runs)
    api_keys.mark_archived(db, segment.api_keys)
    suspensions.mark_archived(db, segment.suspensions)
    tenants.mark_archived(db, segment.tenants)
    return name


def rewrite_key_file(
    db: Connection,
    bucket: Bucket,
    name: str,
    root: RootSecret,
    change: Callable[[KeyFile], KeyFile],
) -> bool:
    """Returns whether `change` changed anything. No erasure goes on until the caller commits."""
    key_places.lock_files(db)
    file = reading.read_key_file(bucket, name, root)
    if is_changed := (changed := change(file)) != file:
        bucket.put(name, key_file.pack(changed, bytes(private_key(root).public_key)), replace=True)
    return is_changed
