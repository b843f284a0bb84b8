"""Putting a segment and its key file in the archive."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.archive import key_file, secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.formats import Contents
from moorlog.archive.key_file import KeyFile, MemoryKey
from moorlog.archive.objects import SEGMENTS, Archive, new_stem, stem_of
from moorlog.archive.segment import Segment, name_key_file, pack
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
) -> str:
    """Store a segment and its key file, and note them in the caller's transaction.

    If that transaction never commits, the same records are archived again, which does no harm.
    Returns the segment's name.
    """
    file = KeyFile(list(keys), list(names))
    name = _write(db, bucket, new_stem(SEGMENTS), [segment], file, key_file_name or name_key_file())
    api_keys.mark_archived(db, segment.api_keys)
    suspensions.mark_archived(db, segment.suspensions)
    tenants.mark_archived(db, segment.tenants)
    return name


def write_successor(db: Connection, bucket: Bucket, name: str, parts: Sequence[Segment]) -> None:
    """It takes the place of the segment or pack with this name in their order."""
    _write(db, bucket, stem_of(name), parts, KeyFile(), name_key_file(name))


def _write(
    db: Connection,
    bucket: Bucket,
    stem: str,
    parts: Sequence[Segment],
    file: KeyFile,
    key_file_name: str,
) -> str:
    archive = secret.open_archive(db, bucket)
    held = [(user_id_of(Pubkey.from_string(it.owner)), it) for each in parts for it in each.runs]
    runs = [(user_id, *run.span) for user_id, run in held]
    file.memory_keys.extend(
        MemoryKey(user_id, row.memory.leaf_hash, row.memory.data_key_id, row.memory.wrapped_key)
        for user_id, run in held
        for row in run.rows
        if row.memory.wrapped_key
    )
    if file != KeyFile():  # first, so that no segment is there without it
        parts = [replace(each, key_file=key_file_name) for each in parts]
        archive.put(key_file_name, Contents(key_file.seal(file, archive.public_key)))
        named = [(key_file.user_of(name), NAME_INDEX, NAME_INDEX + 1) for name in file.names]
        key_places.add(db, key_file_name, runs + named)
        segments.add_key_file(db, key_file_name)
    name = archive.add(stem, contents := pack(parts, archive.public_key))
    secret.open_archive(db, bucket)  # again: its volume may have gone since the first look
    segments.add(db, name, runs, is_old=contents.is_old)
    return name


def rewrite_key_file(
    db: Connection,
    archive: Archive,
    name: str,
    root: RootSecret,
    change: Callable[[KeyFile], KeyFile],
) -> bool:
    """Returns whether `change` changed anything. No erasure goes on until the caller commits."""
    key_places.lock_files(db)
    file = key_file.unseal(stored := archive.read(name), root)
    if is_changed := (changed := change(file)) != file:
        parts = key_file.seal(changed, archive.public_key)
        archive.put(name, Contents(parts, stored.replaces), replace=True)
    return is_changed
