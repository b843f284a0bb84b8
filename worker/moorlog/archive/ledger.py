"""The shared ledger in the archive. Its entries are public, so these objects are not encrypted."""

from collections.abc import Iterator
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.archive import formats, objects, secret
from moorlog.archive.bucket import Bucket, Listed
from moorlog.archive.objects import LEDGER, ForeignError
from moorlog.errors import DamageError
from moorlog.proof.tree import Span, Tip
from moorlog.store import deployment
from moorlog.store.deployment import Deployment
from moorlog.store.ledger import entries

_MOST_ENTRIES = 10_000


class Part(msgspec.Struct, frozen=True):
    """The entries of one of the ledger's batches, from `start` on.

    The roots chain batches together, which tells a restore which of them lead to the on-chain tip.
    """

    from_count: int
    root_before: bytes
    to_count: int
    root: bytes
    start: int
    entries: list[tuple[UUID | None, bytes, bytes]]  # a user's id, an entry, and its proof

    @property
    def end(self) -> int:
        return self.start + len(self.entries)


def write_batch(
    db: Connection, bucket: Bucket, before: Tip, after: Tip, *, replace: bool = False
) -> None:
    """Copy one batch from Postgres. The same batch always gives the same objects."""
    archive, here = secret.open_archive(db, bucket), deployment.read(db)
    assert here is not None  # a ledger is started only along with it
    for start in range(before.size, after.size, _MOST_ENTRIES):
        held = entries.read(db, Span(start, min(start + _MOST_ENTRIES, after.size)))
        body = msgspec.msgpack.encode(Part(*before, *after, start, list(held)))
        stem = f"{folder_of(here)}/{start // 10**6:06}/{start:012}"
        archive.add(stem, formats.Contents([formats.Part(body)]), replace=replace)
    secret.open_archive(db, bucket)  # again: its volume may have gone since the first look


def listing(bucket: Bucket, here: Deployment) -> Iterator[Listed]:
    return objects.listing(bucket, folder_of(here))


def unpack(contents: formats.Contents) -> list[Part]:
    if contents.is_old:
        raise ForeignError("it is not signed, and release 0.1 had no ledger")
    try:
        return [msgspec.msgpack.decode(each.body, type=Part) for each in contents.parts]
    except msgspec.DecodeError:
        raise DamageError("it is damaged, or was written by a newer release") from None


def folder_of(here: Deployment) -> str:
    return f"{LEDGER}/{here.genesis_hash}/{here.registry}"
