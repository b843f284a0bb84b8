"""The archive's objects: what they hold, how they are encrypted, and what they are called.

They are encrypted to a public key. The worker can write them; only the master key opens them.
"""

from datetime import UTC, datetime
from hashlib import sha256
from os import urandom
from typing import TypeVar

import msgspec
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox

from moorlog.archive import formats
from moorlog.crypto.keys import RootSecret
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
_DIGEST_SIZE = 32

T = TypeVar("T")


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


def pack(segment: Segment, public_key: bytes) -> bytes:
    return frame(1, seal(formats.convert(segment, formats.Segment), public_key))


def unpack(data: bytes, secret: RootSecret) -> Segment:
    _, sealed = unframe(data, newest_version=1)
    return formats.convert(unseal(sealed, formats.Segment, secret), Segment)


def frame(version: int, payload: bytes) -> bytes:
    body = _MAGIC + bytes([version]) + payload
    return body + sha256(body).digest()


def unframe(data: bytes, newest_version: int) -> tuple[int, bytes]:
    """The version and the payload. The hash is for `is_whole` to check."""
    version = int.from_bytes(data[len(_MAGIC) : len(_MAGIC) + 1])
    if not data.startswith(_MAGIC) or not 1 <= version <= newest_version:
        raise DamageError("it is damaged, or was written by a newer release")
    return version, data[len(_MAGIC) + 1 : -_DIGEST_SIZE]


def is_whole(data: bytes) -> bool:
    """Needs no key, and no hash in the name: a key file has none of its own."""
    return data.endswith(sha256(memoryview(data)[:-_DIGEST_SIZE]).digest())


def seal(contents: msgspec.Struct, public_key: bytes) -> bytes:
    return SealedBox(PublicKey(public_key)).encrypt(msgspec.msgpack.encode(contents))


def unseal(sealed: bytes, shape: type[T], secret: RootSecret) -> T:
    try:
        plain = SealedBox(private_key(secret)).decrypt(sealed)
    except CryptoError:
        raise ForeignError("it is sealed to another deployment's key") from None
    try:
        return msgspec.msgpack.decode(plain, type=shape)
    except msgspec.DecodeError:
        raise MoorlogError(
            "an archive object decrypts, but is not in this release's format"
        ) from None


def name_segment(data: bytes, replaced: str | None = None) -> str:
    """Names sort by time, and end in the segment's SHA-256, so checking one needs no key."""
    return _name(SEGMENTS, sha256(data).hexdigest(), replaced)


def name_key_file(replaced: str | None = None) -> str:
    """The one that comes with the successor of a `replaced` segment always gets the same name."""
    return _name(KEYS, sha256(replaced.encode() if replaced else urandom(32)).hexdigest(), replaced)


def is_intact(segment_name: str, data: bytes) -> bool:
    return segment_name.endswith(sha256(data).hexdigest())


def old_key_file_name(segment_name: str) -> str:
    return KEYS + segment_name.removeprefix(SEGMENTS)


def _name(folder: str, ending: str, replaced: str | None) -> str:
    time = f"/{datetime.now(UTC):%Y/%m/%d/%H%M%S.%f}"
    if replaced:
        time = replaced.removeprefix(SEGMENTS).rpartition("-")[0]
    return f"{folder}{time}-{ending}"
