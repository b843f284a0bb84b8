"""The root secret, which is kept, wrapped, in both Postgres and the archive."""

import os
from contextlib import suppress

import msgspec
from sqlalchemy import Connection

from moorlog.archive import formats, ownership
from moorlog.archive.bucket import Bucket
from moorlog.archive.segment import private_key
from moorlog.crypto.keys import KEY_SIZE, MasterKeys, RootSecret, WrappedSecret
from moorlog.errors import ArchiveError
from moorlog.store import deployment, keys

NAME = formats.SECRET_NAME


class MissingError(ArchiveError):
    REMEDY = (
        "Mount its volume, or correct MOORLOG_ARCHIVE_URL. "
        "If it is lost for good, `moorlog restore` writes it anew from Postgres."
    )

    def __init__(self) -> None:
        super().__init__(f"the archive is missing: it has no {NAME}. {self.REMEDY}")


def read(bucket: Bucket) -> WrappedSecret | None:
    data = bucket.get(NAME)
    secret = None if data is None else decode(data)
    if data is not None and secret is None:
        raise ArchiveError(f"the archive's {NAME} is damaged")
    return secret


def decode(data: bytes) -> WrappedSecret | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        return formats.convert(msgspec.json.decode(data, type=formats.RootSecret), WrappedSecret)
    return None


def write(bucket: Bucket, secret: WrappedSecret, *, replace: bool = False) -> None:
    bucket.put(
        NAME, msgspec.json.encode(formats.convert(secret, formats.RootSecret)), replace=replace
    )


def adopt(db: Connection, bucket: Bucket, master_keys: MasterKeys) -> WrappedSecret:
    """Give a database without one the archive's secret.

    So a database that replaces a lost one refuses a wrong master key before its first write.
    """
    if (secret := read(bucket)) is None:
        raise ArchiveError(
            f"the database is new, and the archive has no {NAME}: run `moorlog init`; or, if this "
            "database replaces a lost one, check MOORLOG_ARCHIVE_URL"
        )
    secret.unwrap(master_keys)
    keys.add_secret(db, secret)
    return secret


def public_key(db: Connection, bucket: Bucket) -> bytes:
    """The key to seal to. Raises unless the archive is there, and is this deployment's."""
    if (ours := keys.read_secret(db)) is None:
        raise ArchiveError("the database has no archive key yet: run `moorlog init`")
    if (theirs := read(bucket)) is None:
        raise MissingError
    check_same(ours, theirs)
    if here := deployment.read(db):
        ownership.check(bucket, here)
    return ours.archive_public_key


def check_same(ours: WrappedSecret, theirs: WrappedSecret) -> None:
    """Both copies must agree: nobody could open what a wrong one sealed."""
    if theirs.archive_public_key != ours.archive_public_key:
        raise ArchiveError("the archive belongs to another database, or its key is damaged")


def generate(master_keys: MasterKeys) -> WrappedSecret:
    secret = RootSecret(os.urandom(KEY_SIZE))
    public = bytes(private_key(secret).public_key)
    return WrappedSecret.wrap(secret, public, master_keys, master_keys.current_id)
