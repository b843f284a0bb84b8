"""How the archive's objects are framed, named and signed. Nothing else reads one from the bucket.

Anyone who can write to the bucket can encrypt to the archive's public key. So each object also has
a signature: an HMAC of its name and its bytes, under a key that the bucket never holds.
"""

import hmac
import re
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256

import msgspec

from moorlog.archive.bucket import Bucket, Listed
from moorlog.archive.formats import VOUCHED_NAME, Contents, Part
from moorlog.errors import DamageError
from moorlog.proof.tree import HASH_SIZE, split_hashes

SEGMENTS, KEYS, LEDGER = FOLDERS = "segments", "keys", "ledger"
NOT_VOUCHED = "it is not signed, and was not vouched for at the upgrade"

_UNSIGNED, _SIGNED = b"moorlog\x01", b"moorlog\x02"  # release 0.1 wrote the first
_PACK = ".pack"
_OURS = re.compile(r".+-[0-9a-f]{64}")


class ForeignError(DamageError):
    """An object that someone else wrote. That is damage only where one of ours should be."""


class AbsentError(DamageError):
    def __init__(self) -> None:
        super().__init__("it is missing")


@dataclass(frozen=True)
class Archive:
    """A bucket and its keys. Without a `signing_key`, objects are checked only for corruption."""

    bucket: Bucket
    public_key: bytes
    signing_key: bytes | None
    # The fingerprints of unsigned objects that are believed, though the bucket has no list of them.
    taken_on_trust: Set[bytes] | None = None

    def read(self, name: str) -> Contents:
        return self.unframe(name, self.bucket.get(name))

    def add(self, stem: str, contents: Contents, *, replace: bool = False) -> str:
        """Store an object that never changes. Returns its name, which ends in its SHA-256."""
        data = self.frame(stem, contents)
        self.bucket.put(name := f"{stem}-{sha256(data).hexdigest()}", data, replace=replace)
        return name

    def put(self, name: str, contents: Contents, *, replace: bool = False) -> None:
        """Store an object whose name does not depend on its bytes."""
        self.bucket.put(name, self.frame(name, contents), replace=replace)

    def frame(self, subject: str, contents: Contents) -> bytes:
        body = _SIGNED + msgspec.msgpack.encode(contents)
        body += self.sign(subject, body)
        return body + sha256(body).digest()

    def unframe(self, name: str, data: bytes | None) -> Contents:
        if data is None:
            raise AbsentError
        _check_hash(name, data)
        if data.startswith(_UNSIGNED):
            if self.signing_key and fingerprint(name, data) not in self.vouched:
                raise ForeignError(NOT_VOUCHED)
            return Contents([Part(data[len(_UNSIGNED) : -HASH_SIZE])], is_old=True)
        if self.signing_key and not self.has_signed_object(name, data):
            raise ForeignError("it is not signed with this deployment's key")
        with suppress(msgspec.DecodeError, UnicodeError):
            if data.startswith(_SIGNED):
                payload = memoryview(data)[len(_SIGNED) : -2 * HASH_SIZE]
                return msgspec.msgpack.decode(payload, type=Contents)
        raise DamageError("it is damaged, or was written by a newer release")

    def sign(self, subject: str, message: bytes | memoryview) -> bytes:
        assert self.signing_key is not None
        signature = hmac.new(self.signing_key, subject.encode() + b"\0", sha256)
        signature.update(message)
        return signature.digest()

    def has_signed(self, subject: str, message: bytes | memoryview, signature: bytes) -> bool:
        return bool(self.signing_key) and hmac.compare_digest(
            self.sign(subject, message), signature
        )

    def has_signed_object(self, name: str, data: bytes) -> bool:
        subject = stem_of(name) if _ends_in_its_hash(name) else name
        body, signature = memoryview(data)[: -2 * HASH_SIZE], data[-2 * HASH_SIZE : -HASH_SIZE]
        return self.has_signed(subject, body, signature)

    @cached_property
    def vouched(self) -> Set[bytes]:
        """The fingerprints of the objects that release 0.1 wrote."""
        if self.taken_on_trust is not None:
            return self.taken_on_trust
        data = self.bucket.get(VOUCHED_NAME)
        if data is None or not self.has_signed_object(VOUCHED_NAME, data):
            return frozenset()
        try:
            return frozenset(split_hashes(self.unframe(VOUCHED_NAME, data).parts[0].body))
        except DamageError:
            return frozenset()


def listing(bucket: Bucket, *folders: str) -> Iterator[Listed]:
    """Leaves out what others put there, such as a console's marker for a folder."""
    for folder in folders:
        yield from (each for each in bucket.listing(folder) if _OURS.fullmatch(each.name))


def names(bucket: Bucket, *folders: str) -> Iterator[str]:
    return (each.name for each in listing(bucket, *folders))


def new_stem(folder: str) -> str:
    """A name without its ending. Names sort by time."""
    return f"{folder}/{datetime.now(UTC):%Y/%m/%d/%H%M%S.%f}"


def stem_of(name: str) -> str:
    return name.rpartition("-")[0]


def pack_stem(first_member: str) -> str:
    """A pack sorts where its first member did."""
    return stem_of(first_member).removesuffix(_PACK) + _PACK


def is_pack(name: str) -> bool:
    return stem_of(name).endswith(_PACK)


def is_unsigned(data: bytes) -> bool:
    return data.startswith(_UNSIGNED)


def fingerprint(name: str, data: bytes) -> bytes:
    return sha256(name.encode() + b"\0" + data).digest()


def _ends_in_its_hash(name: str) -> bool:
    return name.startswith((SEGMENTS, LEDGER))


def _check_hash(name: str, data: bytes) -> None:
    """This tells corruption from forgery, and needs no key."""
    if _ends_in_its_hash(name):
        if not name.endswith(sha256(data).hexdigest()):
            raise DamageError("it is corrupt: it does not match the hash in its name")
    elif not data.endswith(sha256(memoryview(data)[:-HASH_SIZE]).digest()):
        raise DamageError("it is corrupt: it does not match the hash at its end")
