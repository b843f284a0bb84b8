"""The root secret, which is kept, wrapped, in both Postgres and the archive."""

import os

import msgspec
from sqlalchemy import Connection

from moorlog.archive.bucket import ArchiveError, Bucket
from moorlog.archive.segment import private_key
from moorlog.store import keys
from moorlog.store.encryption import KEY_SIZE, MasterKeys, RootSecret
from moorlog.store.keys import WrappedSecret

NAME = "root-secret.json"


def read(bucket: Bucket) -> WrappedSecret | None:
    data = bucket.get(NAME)
    try:
        return None if data is None else msgspec.json.decode(data, type=WrappedSecret)
    except msgspec.DecodeError:
        raise ArchiveError(f"the archive's {NAME} is damaged") from None


def write(bucket: Bucket, secret: WrappedSecret, *, replace: bool = False) -> None:
    bucket.put(NAME, msgspec.json.encode(secret), replace=replace)


def establish(db: Connection, bucket: Bucket, master_keys: MasterKeys) -> WrappedSecret:
    """Give a database without one the archive's secret, or make one if the archive is new too.

    So a database that replaces a lost one refuses a wrong master key before its first write.
    """
    secret = _first_written(bucket, _generate(master_keys))
    secret.unwrap(master_keys)
    keys.add_secret(db, secret)
    return secret


def public_key(db: Connection, bucket: Bucket) -> bytes:
    """The key to seal to. Both copies must agree: nobody could open what a wrong one sealed."""
    ours = keys.read_secret(db)
    if ours is None:
        raise ArchiveError("the database has no archive key yet: run `moorlog init`")
    if _first_written(bucket, ours).archive_public_key != ours.archive_public_key:
        raise ArchiveError("the archive belongs to another database, or its key is damaged")
    return ours.archive_public_key


def _first_written(bucket: Bucket, offered: WrappedSecret) -> WrappedSecret:
    if (found := read(bucket)) is None:
        write(bucket, offered)
        found = read(bucket)  # another process may have won
    if found is None:
        raise ArchiveError(f"the archive did not keep {NAME}")
    return found


def _generate(master_keys: MasterKeys) -> WrappedSecret:
    secret = os.urandom(KEY_SIZE)
    public = bytes(private_key(RootSecret(secret)).public_key)
    wrapped = master_keys.wrap(master_keys.current_id, secret, bound_to=public)
    return WrappedSecret(master_keys.current_id, wrapped, public)
