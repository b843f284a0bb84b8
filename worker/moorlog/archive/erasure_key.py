"""The public key that checks orders to erase. It is in the archive, out of Postgres's reach."""

from contextlib import suppress

import msgspec
from sqlalchemy import Connection

from moorlog.archive import formats, secret
from moorlog.archive.bucket import Bucket
from moorlog.crypto import orders
from moorlog.crypto.keys import RootSecret
from moorlog.store import keys

NAME = formats.ERASURE_KEY_NAME


def read(bucket: Bucket) -> bytes | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(bucket.get(NAME) or b"", type=formats.ErasureKey).public_key
    return None


def publish(db: Connection, bucket: Bucket, root: RootSecret) -> None:
    secret.public_key(db, bucket)  # raises unless this is our archive
    write(db, bucket, root)


def write(db: Connection, bucket: Bucket, root: RootSecret) -> None:
    if read(bucket) != (public_key := orders.public_key(root)):
        bucket.put(NAME, msgspec.json.encode(formats.ErasureKey(public_key)), replace=True)
    keys.mark_erasure_key_archived(db)
