"""Segments: what they hold, and how they and the key files are encrypted.

They are encrypted to a public key. The worker can write them; only the master key opens them.
"""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from os import urandom
from typing import TypeVar

import msgspec
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from moorlog.archive import formats
from moorlog.archive.formats import Contents, Part
from moorlog.archive.objects import KEYS, SEGMENTS, ForeignError, new_stem, stem_of
from moorlog.archive.well_formed import is_well_formed
from moorlog.crypto.keys import RootSecret
from moorlog.errors import DamageError
from moorlog.proof.tree import Span
from moorlog.store.api_keys import ApiKey
from moorlog.store.batches import Finalized
from moorlog.store.deployment import Deployment
from moorlog.store.memories import Row
from moorlog.store.suspensions import Suspension
from moorlog.store.tenants import Tenant

MALFORMED = "it decrypts, but what it holds is malformed"

T = TypeVar("T", bound=msgspec.Struct)


class Run(msgspec.Struct, frozen=True):
    """Memories of one log, in order.

    The roots are the log's before and after them. They chain runs together, which tells a restore
    which runs lead to the on-chain tip, and which were written to a stale database. A damaged log
    has no roots to give, and its runs leave out the damaged rows.
    """

    owner: str
    root_before: bytes | None
    root_after: bytes | None
    rows: list[Row]

    @property
    def span(self) -> Span:
        return Span(self.rows[0].leaf_index, self.rows[-1].leaf_index + 1)


class Segment(msgspec.Struct, frozen=True):
    """What one step of a sweep archived. It never changes, so it holds no key."""

    deployment: Deployment | None = None  # None until the worker has met the cluster
    runs: list[Run] = []
    batches: list[Finalized] = []
    api_keys: list[ApiKey] = []
    writes_off: list[str] = []  # segments that are lost or replaced, and need not be looked for
    suspensions: list[Suspension] = []
    tenants: list[Tenant] = []
    key_file: str | None = None  # its name. Release 0.1 gave it the segment's own

    @property
    def record_count(self) -> int:
        return len(self.batches) + len(self.api_keys) + len(self.suspensions) + len(self.tenants)


def private_key(secret: RootSecret) -> PrivateKey:
    return PrivateKey(secret.key("archive key"))


def pack(segments: Sequence[Segment], public_key: bytes) -> Contents:
    parts = [Part(seal(formats.convert(each, formats.Segment), public_key)) for each in segments]
    rows = (row for each in segments for run in each.runs for row in run.rows)
    return Contents(parts, is_old=any(row.memory.version == 1 for row in rows))


def unpack(contents: Contents, secret: RootSecret) -> list[Segment]:
    """One, or all those of a pack in their order."""
    stored = unseal_parts(contents, formats.Segment, secret)
    return [formats.convert(each, Segment) for each in stored]


def seal(contents: msgspec.Struct, public_key: bytes) -> bytes:
    return SealedBox(PublicKey(public_key)).encrypt(msgspec.msgpack.encode(contents))


def unseal_parts(contents: Contents, shape: type[T], secret: RootSecret) -> Iterator[T]:
    """What release 0.1 left may be anyone's work, so it is checked before Postgres is given it."""
    box = SealedBox(private_key(secret))
    for part in contents.parts:
        try:
            found = msgspec.msgpack.decode(box.decrypt(part.body), type=shape)
        except CryptoError:
            raise ForeignError("it is sealed to another deployment's key") from None
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            if not contents.is_old:
                raise DamageError("it was written by a newer release") from None
            raise ForeignError(MALFORMED) from None
        if contents.is_old and not is_well_formed(found):
            raise ForeignError(MALFORMED)
        yield found


def name_key_file(replaced: str | None = None) -> str:
    """The one that comes with the successor of a `replaced` segment always gets the same name."""
    stem = old_key_file_name(stem_of(replaced)) if replaced else new_stem(KEYS)
    return f"{stem}-{sha256(replaced.encode() if replaced else urandom(32)).hexdigest()}"


def old_key_file_name(segment_name: str) -> str:
    return KEYS + segment_name.removeprefix(SEGMENTS)
