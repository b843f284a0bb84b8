"""What a blob holds. This is a contract, like `archive/formats.py`.

Anyone can read a blob, and nobody can take it back. So all of it is encrypted, under a key that
comes from the master key of its time and not from the root secret, which outlives rotations.
AES-SIV also authenticates it, and gives the same bytes at every try, which Walrus bills once.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha512

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from moorlog.crypto.keys import MasterKeys
from moorlog.errors import DamageError, MoorlogError

# Of the archive's objects in one blob. A publisher takes 10 MiB by default.
BLOB_BYTES = 9 * 1024 * 1024
NAMED_BLOBS = 1_000

_MAGIC = b"moorlog walrus\x01"
_HEADER_SIZE = len(_MAGIC) + 8  # with the master key's id
_PIECE_OVERHEAD = 32


class Piece(msgspec.Struct, frozen=True, array_like=True):
    """The bytes of an object from `offset` on."""

    name: str
    size: int  # of the whole object
    offset: int
    data: bytes


class Link(msgspec.Struct, frozen=True, array_like=True):
    number: int
    blob_id: str
    digest: bytes  # SHA-256, since a blob's id can't be checked without encoding it as Walrus does


class Blob(msgspec.Struct, frozen=True):
    number: int  # from 0 in each replica
    earlier: list[Link]  # the last `NAMED_BLOBS`, which name those before them
    files: dict[str, bytes]  # the root secret and the claim, as they then stood
    pieces: list[Piece]


def cut(objects: Iterable[tuple[str, bytes]]) -> Iterator[list[Piece]]:
    """The pieces of each blob. All but the last blob are full."""
    pieces, room = list[Piece](), BLOB_BYTES
    for name, data in objects:
        offset, overhead = 0, len(name) + _PIECE_OVERHEAD
        while offset < len(data):
            if room <= overhead:
                yield pieces
                pieces, room = [], BLOB_BYTES
            part = data[offset : offset + room - overhead]
            pieces.append(Piece(name, len(data), offset, part))
            offset, room = offset + len(part), room - overhead - len(part)
    if pieces:
        yield pieces


def seal(blob: Blob, master_key_id: bytes, replica_key: bytes) -> bytes:
    header = _MAGIC + master_key_id
    return header + _cipher(replica_key).encrypt(msgspec.msgpack.encode(blob), [header])


def unseal(data: bytes, master_keys: MasterKeys) -> Blob:
    header, master_key_id = data[:_HEADER_SIZE], data[len(_MAGIC) : _HEADER_SIZE]
    if not header.startswith(_MAGIC):
        raise DamageError("it is not one of Moorlog's, or was written by a newer release")
    if master_key_id not in master_keys:
        raise MoorlogError(
            "this blob was not written under MOORLOG_MASTER_KEY. After a rotation, name a newer "
            "blob, or give the old key as MOORLOG_PREVIOUS_MASTER_KEY"
        )
    try:
        plain = _cipher(master_keys.replica_key(master_key_id)).decrypt(
            data[_HEADER_SIZE:], [header]
        )
        return msgspec.msgpack.decode(plain, type=Blob)
    except (InvalidTag, ValueError):
        raise DamageError("it is damaged or forged") from None


def _cipher(replica_key: bytes) -> AESSIV:
    return AESSIV(sha512(replica_key).digest())
