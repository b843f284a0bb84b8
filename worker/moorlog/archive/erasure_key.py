"""The public key that checks orders to erase. It is in the archive, out of Postgres's reach."""

from contextlib import suppress

import msgspec
from sqlalchemy import Connection

from moorlog.archive import formats, secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.objects import Archive
from moorlog.crypto import orders
from moorlog.crypto.keys import RootSecret
from moorlog.store import keys

NAME = formats.ERASURE_KEY_NAME


def read(archive: Archive) -> bytes | None:
    """None if it is missing, damaged or forged."""
    with suppress(msgspec.DecodeError, UnicodeError):
        found = msgspec.json.decode(archive.bucket.get(NAME) or b"", type=formats.ErasureKey)
        if archive.has_signed(NAME, found.public_key, found.signature):
            return found.public_key
    return None


def publish(db: Connection, bucket: Bucket, root: RootSecret) -> None:
    write(db, secret.open_archive(db, bucket), root)


def write(db: Connection, archive: Archive, root: RootSecret) -> None:
    if read(archive) != (public_key := orders.public_key(root)):
        signed = formats.ErasureKey(public_key, archive.sign(NAME, public_key))
        archive.bucket.put(NAME, msgspec.json.encode(signed), replace=True)
    keys.mark_erasure_key_archived(db)
