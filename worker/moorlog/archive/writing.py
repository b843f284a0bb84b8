"""Putting a segment in the archive."""

from collections.abc import Sequence

from solders.pubkey import Pubkey
from sqlalchemy import Connection
from sqlalchemy.dialects.postgresql import insert

from moorlog.archive import secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.segment import KeyFile, Segment, key_file_name, name_segment, pack
from moorlog.store import tables
from moorlog.store.encryption import user_id_of
from moorlog.store.keys import WrappedKey


def write_segment(
    db: Connection, bucket: Bucket, segment: Segment, keys: Sequence[WrappedKey] = ()
) -> str:
    """Store a segment, and note it in the caller's transaction. Returns its name.

    If that transaction never commits, the same records are archived again, which does no harm.
    """
    public_key = secret.public_key(db, bucket)
    data = pack(segment, public_key)
    name = name_segment(data)
    if keys:  # first, so that no segment is ever there without them
        bucket.put(key_file_name(name), pack(KeyFile(list(keys)), public_key))
    bucket.put(name, data)
    db.execute(
        insert(tables.segments).on_conflict_do_nothing(),  # a restore may have noted it first
        {
            "name": name,
            "has_keys": bool(keys),
            "user_ids": [user_id_of(Pubkey.from_string(run.owner)) for run in segment.runs],
            "from_counts": [run.rows[0].leaf_index for run in segment.runs],
            "to_counts": [run.rows[-1].leaf_index + 1 for run in segment.runs],
        },
    )
    return name
