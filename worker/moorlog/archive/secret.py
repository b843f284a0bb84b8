"""The root secret, which is kept, wrapped, in both Postgres and the archive.

Postgres also has the workers' keys, in the clear. The archive's copy has a check of each, so that
nobody can have the workers use a wrong one by writing to Postgres alone.
"""

import hmac
import os
from contextlib import suppress

import msgspec
from sqlalchemy import Connection

from moorlog.archive import formats, ownership
from moorlog.archive.bucket import Bucket
from moorlog.archive.objects import Archive
from moorlog.archive.segment import private_key
from moorlog.crypto.keys import KEY_SIZE, MasterKeys, RootSecret, WorkerKeys, WrappedSecret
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
    return _decode_strictly(bucket.get(NAME))


def decode(data: bytes) -> WrappedSecret | None:
    stored = _stored(data)
    return formats.convert(stored, WrappedSecret) if stored else None


def encode(secret: WrappedSecret, master_keys: MasterKeys) -> bytes:
    checks = _checks_of(held, secret) if (held := secret.worker_keys(master_keys)) else ()
    return msgspec.json.encode(formats.RootSecret(*msgspec.structs.astuple(secret), *checks))


def write(
    bucket: Bucket, secret: WrappedSecret, master_keys: MasterKeys, *, replace: bool = False
) -> None:
    if (data := encode(secret, master_keys)) != bucket.get(NAME):
        bucket.put(NAME, data, replace=replace)


def store(db: Connection, secret: WrappedSecret, master_keys: MasterKeys) -> None:
    """Make this Postgres's copy."""
    worker_keys = secret.worker_keys(master_keys)
    if (keys.read_secret(db), keys.read_worker_keys(db)) != (secret, worker_keys):
        keys.replace_secret(db, secret, worker_keys)


def adopt(db: Connection, bucket: Bucket, master_keys: MasterKeys) -> WrappedSecret:
    """Give a database without one the archive's secret.

    So a database that replaces a lost one refuses a wrong master key before its first write.
    """
    if (secret := read(bucket)) is None:
        raise ArchiveError(
            f"the database is new, and the archive has no {NAME}: run `moorlog init`; or, if this "
            "database replaces a lost one, check MOORLOG_ARCHIVE_URL"
        )
    keys.add_secret(db, secret, secret.worker_keys(master_keys))
    return secret


def open_archive(db: Connection, bucket: Bucket) -> Archive:
    """Needs no master key. Raises unless the archive is there, and is this deployment's."""
    archive = open_unclaimed(db, bucket)
    if here := deployment.read(db):
        ownership.check(archive, here)
    return archive


def open_unclaimed(db: Connection, bucket: Bucket) -> Archive:
    """The same, whichever registry it belongs to."""
    file = bucket.get(NAME)
    ours, _ = _both_copies(db, file)
    if (held := keys.read_worker_keys(db)) is None:
        raise ArchiveError("the archive is as release 0.1 left it, unsigned: run `moorlog init`")
    if not checks(file, held)[0]:
        raise ArchiveError(f"Postgres's signing key does not fit {NAME}: run `moorlog restore`")
    return Archive(bucket, ours.archive_public_key, held.signing)


def checks(file: bytes | None, held: WorkerKeys) -> tuple[bool, bool]:
    """Whether the archive's copy has the check of the signing key, and that of the replica key."""
    if (stored := _stored(file or b"")) is None:
        return False, False
    signing, replica = _checks_of(held, stored)
    return stored.signing_check == signing, stored.replica_check == replica


def both_copies(db: Connection, bucket: Bucket) -> tuple[WrappedSecret, WrappedSecret]:
    """Postgres's and the archive's."""
    return _both_copies(db, bucket.get(NAME))


def check_same(ours: WrappedSecret, theirs: WrappedSecret) -> None:
    """Both copies must agree: nobody could open what a wrong one sealed."""
    if theirs.archive_public_key != ours.archive_public_key:
        raise ArchiveError("the archive belongs to another database, or its key is damaged")


def generate(master_keys: MasterKeys) -> WrappedSecret:
    secret = RootSecret(os.urandom(KEY_SIZE))
    public = bytes(private_key(secret).public_key)
    return WrappedSecret.wrap(secret, public, master_keys, master_keys.current_id)


def _both_copies(db: Connection, file: bytes | None) -> tuple[WrappedSecret, WrappedSecret]:
    if (ours := keys.read_secret(db)) is None:
        raise ArchiveError("the database has no archive key yet: run `moorlog init`")
    if (theirs := _decode_strictly(file)) is None:
        raise MissingError
    check_same(ours, theirs)
    return ours, theirs


def _decode_strictly(file: bytes | None) -> WrappedSecret | None:
    secret = None if file is None else decode(file)
    if file is not None and secret is None:
        raise ArchiveError(f"the archive's {NAME} is damaged")
    return secret


def _stored(data: bytes) -> formats.RootSecret | None:
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(data, type=formats.RootSecret)
    return None


def _checks_of(held: WorkerKeys, secret: WrappedSecret | formats.RootSecret) -> tuple[bytes, bytes]:
    """The first covers only what a rotation leaves alone, so that no sweep fails during one."""
    lasting = NAME.encode() + b"\0" + secret.archive_public_key
    whole = lasting + secret.master_key_id + secret.wrapped
    return hmac.digest(held.signing, lasting, "sha256"), hmac.digest(held.replica, whole, "sha256")
