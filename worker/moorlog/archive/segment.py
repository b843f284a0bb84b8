"""The archive's objects: what they hold, how they are encrypted, and what they are called.

They are encrypted to a public key. The worker can write them; only the master key opens them.
"""

from datetime import UTC, datetime
from hashlib import sha256
from typing import TypeVar

import msgspec
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from moorlog.archive import formats
from moorlog.crypto.keys import RootSecret, WrappedKey
from moorlog.crypto.names import Name
from moorlog.errors import DamageError, MoorlogError
from moorlog.proof.tree import Span
from moorlog.store.api_keys import ApiKey
from moorlog.store.batches import Finalized
from moorlog.store.deployment import Deployment
from moorlog.store.memories import Row
from moorlog.store.suspensions import Suspension
from moorlog.store.tenants import Tenant

SEGMENTS = "segments"
KEYS = "keys"

_MAGIC = b"moorlog"
_VERSION = 1
_DIGEST_SIZE = 32


class ForeignError(DamageError):
    """An object that another deployment wrote. That is damage only where one of ours should be."""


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
    """What one step of a sweep archived. It never changes."""

    deployment: Deployment | None = None  # None until the worker has met the cluster
    runs: list[Run] = []
    batches: list[Finalized] = []
    api_keys: list[ApiKey] = []
    writes_off: list[str] = []  # lost or corrupt segments, which nobody need look for again
    suspensions: list[Suspension] = []
    tenants: list[Tenant] = []

    @property
    def record_count(self) -> int:
        return len(self.batches) + len(self.api_keys) + len(self.suspensions) + len(self.tenants)


class KeyFile(msgspec.Struct, frozen=True):
    """The data keys that came with one segment. Rotating the master key rewrites it.

    Users' names are here too, and not in the segment, which would hold them for ever.
    """

    keys: list[WrappedKey]
    names: list[Name] = []


T = TypeVar("T", Segment, KeyFile)
_FORMATS: dict[type, type] = {Segment: formats.Segment, KeyFile: formats.KeyFile}


def private_key(secret: RootSecret) -> PrivateKey:
    return PrivateKey(secret.key("archive key"))


def pack(contents: Segment | KeyFile, public_key: bytes) -> bytes:
    box = SealedBox(PublicKey(public_key))
    plain = msgspec.msgpack.encode(formats.convert(contents, _FORMATS[type(contents)]))
    body = _MAGIC + bytes([_VERSION]) + box.encrypt(plain)
    return body + sha256(body).digest()


def is_whole(data: bytes) -> bool:
    """Needs no key, and no hash in the name: a key file has none of its own."""
    return data.endswith(sha256(memoryview(data)[:-_DIGEST_SIZE]).digest())


def unpack(data: bytes, shape: type[T], secret: RootSecret) -> T:
    version, sealed = data[len(_MAGIC) : len(_MAGIC) + 1], data[len(_MAGIC) + 1 : -_DIGEST_SIZE]
    if not data.startswith(_MAGIC) or version != bytes([_VERSION]):
        raise DamageError("it is damaged, or was written by a newer release")
    try:
        plain = SealedBox(private_key(secret)).decrypt(sealed)
    except CryptoError:
        raise ForeignError("it is sealed to another deployment's key") from None
    try:
        return formats.convert(msgspec.msgpack.decode(plain, type=_FORMATS[shape]), shape)
    except msgspec.DecodeError:
        raise MoorlogError(
            "an archive object decrypts, but is not in this release's format"
        ) from None


def name_segment(data: bytes) -> str:
    """Names sort by time, and end in the segment's SHA-256, so checking one needs no key."""
    return f"{SEGMENTS}/{datetime.now(UTC):%Y/%m/%d/%H%M%S.%f}-{sha256(data).hexdigest()}"


def is_intact(segment_name: str, data: bytes) -> bool:
    return segment_name.endswith(sha256(data).hexdigest())


def key_file_name(segment_name: str) -> str:
    return KEYS + segment_name.removeprefix(SEGMENTS)
