"""The shared ledger in the archive. Its entries are public, so these objects are not encrypted."""

from collections.abc import Iterator
from hashlib import sha256
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.archive import reading, secret
from moorlog.archive.bucket import Bucket
from moorlog.errors import DamageError
from moorlog.proof.tree import Span, Tip
from moorlog.store import deployment
from moorlog.store.deployment import Deployment
from moorlog.store.ledger import entries

LEDGER = "ledger"

_MAGIC = b"moorlog ledger\x01"
_MOST_ENTRIES = 10_000


class Part(msgspec.Struct, frozen=True):
    """Version 1 of an object: the entries of one of the ledger's batches, from `start` on.

    The roots chain batches together, which tells a restore which of them lead to the on-chain tip.
    """

    from_count: int
    root_before: bytes
    to_count: int
    root: bytes
    start: int
    entries: list[tuple[UUID | None, bytes, bytes]]  # a user's id, an entry, and its proof


def write_batch(
    db: Connection, bucket: Bucket, before: Tip, after: Tip, *, replace: bool = False
) -> None:
    """Copy one batch from Postgres. The same batch always gives the same objects."""
    secret.public_key(db, bucket)  # raises unless the archive is there, and is ours
    here = deployment.read(db)
    assert here is not None  # a ledger is started only along with it
    for start in range(before.size, after.size, _MOST_ENTRIES):
        held = entries.read(db, Span(start, min(start + _MOST_ENTRIES, after.size)))
        data = _MAGIC + msgspec.msgpack.encode(Part(*before, *after, start, list(held)))
        name = f"{start // 10**6:06}/{start:012}-{sha256(data).hexdigest()}"
        bucket.put(f"{_folder(here)}/{name}", data, replace=replace)
    secret.public_key(db, bucket)  # again: the archive's volume may have gone since the first look


def names(bucket: Bucket, here: Deployment) -> Iterator[str]:
    return reading.names(bucket, _folder(here))


def read_part(bucket: Bucket, name: str) -> Part:
    if (data := bucket.get(name)) is None or not name.endswith(sha256(data).hexdigest()):
        raise DamageError("it is corrupt: it does not match the hash in its name")
    try:
        if data.startswith(_MAGIC):
            return msgspec.msgpack.decode(memoryview(data)[len(_MAGIC) :], type=Part)
    except msgspec.DecodeError:
        pass
    raise DamageError("it is damaged, or was written by a newer release")


def _folder(here: Deployment) -> str:
    return f"{LEDGER}/{here.genesis_hash}/{here.registry}"
