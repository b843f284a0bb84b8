"""Putting a segment in the archive."""

from collections.abc import Sequence

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.archive import secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.segment import KeyFile, Segment, key_file_name, name_segment, pack
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import WrappedKey
from moorlog.crypto.names import Name
from moorlog.store import api_keys, batches, deployment, segments, suspensions, tenants

MOST_RECORDS = 10_000  # of each kind in one segment, which bounds a worker's memory


def take_records(db: Connection) -> Segment:
    """A segment of the finalized batches, API keys, suspensions and tenants not archived yet."""
    return Segment(
        deployment.read(db),
        batches=batches.take_unarchived(db, MOST_RECORDS),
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
) -> str:
    """Store a segment, and note it in the caller's transaction. Returns its name.

    If that transaction never commits, the same records are archived again, which does no harm.
    """
    public_key = secret.public_key(db, bucket)
    data = pack(segment, public_key)
    name = name_segment(data)
    if has_key_file := bool(keys or names):  # first, so that no segment is there without it
        bucket.put(key_file_name(name), pack(KeyFile(list(keys), list(names)), public_key))
    bucket.put(name, data)
    secret.public_key(db, bucket)  # again: the archive's volume may have gone since the first look

    runs = [(user_id_of(Pubkey.from_string(each.owner)), *each.span) for each in segment.runs]
    segments.add(db, name, has_key_file, runs)
    api_keys.mark_archived(db, segment.api_keys)
    suspensions.mark_archived(db, segment.suspensions)
    tenants.mark_archived(db, segment.tenants)
    return name
