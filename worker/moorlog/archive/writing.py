"""Putting a segment in the archive."""

from collections.abc import Sequence

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.archive import secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.segment import KeyFile, Segment, key_file_name, name_segment, pack
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import WrappedKey
from moorlog.store.database import run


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
    secret.public_key(db, bucket)  # again: the archive's volume may have gone since the first look
    run(
        db,
        """
        INSERT INTO segments (name, has_keys, user_ids, from_counts, to_counts)
        VALUES (:name, :has_keys, CAST(:user_ids AS uuid[]), CAST(:from_counts AS bigint[]),
                CAST(:to_counts AS bigint[]))
        ON CONFLICT DO NOTHING  -- a restore may have noted it first
        """,
        name=name,
        has_keys=bool(keys),
        user_ids=[user_id_of(Pubkey.from_string(each.owner)) for each in segment.runs],
        from_counts=[each.rows[0].leaf_index for each in segment.runs],
        to_counts=[each.rows[-1].leaf_index + 1 for each in segment.runs],
    )
    return name
