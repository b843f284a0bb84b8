"""The one way in which a memory is encrypted, and the one way in which it is opened.

Each memory has a key of its own, and erasing the memory destroys that key. The key is a hash of
all that it encrypts, the secret salt included, so it gives away no more than the leaf does. And a
memory always encrypts to the same bytes, so any copy of its key opens any copy of its ciphertext.
"""

import os
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple, Self
from uuid import UUID
from zlib import crc32

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import checksum
from moorlog.crypto.keys import IV_SIZE
from moorlog.crypto.labels import NO_LABELS, Labels
from moorlog.errors import DamageError
from moorlog.proof.leaf import SALT_SIZE, Draft

VERSION = 2
# In place of a data key's id, where a memory has no key.
NO_KEY = 0

# The ciphertext outlives an erasure, and its exact length could tell one guess from another.
_BLOCK = 32
_PADDING = b"\xff"  # which UTF-8 never holds
_GCM_TAG_SIZE = 16
_CRC_SIZE = 4


class MetadataChangedError(DamageError):
    def __init__(self) -> None:
        super().__init__("its metadata has changed")


class DataKey:
    """Wraps the keys of one owner's memories.

    Each is bound to its leaf, but not to its index, which a restore may change.
    """

    def __init__(self, key_id: int, owner: Pubkey, key: bytes) -> None:
        self.id = key_id
        self._owner = bytes(owner)
        self._cipher = AESGCM(key)
        self._crc = _crc_of_id(key_id)

    def wrap(self, leaf_hash: bytes, memory_key: bytes) -> bytes:
        """A leaf has one key, so it can be the IV. The CRC is for the worker, which has no key."""
        wrapped = self._cipher.encrypt(leaf_hash[:IV_SIZE], memory_key, leaf_hash)
        return wrapped + crc32(wrapped, self._crc).to_bytes(_CRC_SIZE)

    def unwrap(self, leaf_hash: bytes, wrapped: bytes) -> bytes:
        return _decrypt(self._cipher, leaf_hash[:IV_SIZE], wrapped[:-_CRC_SIZE], leaf_hash)

    def decrypt_version_1(self, leaf_hash: bytes, iv: bytes, ciphertext: bytes) -> bytes:
        return _decrypt(self._cipher, iv, ciphertext, self._owner + leaf_hash)


# One owner's data keys, by id. There are several during a rotation, and after some restores.
Keyring = Mapping[int, DataKey]


class Opened(NamedTuple):
    draft: Draft
    salt: bytes


class Envelope(msgspec.Struct, frozen=True, gc=False):
    """An encrypted memory, wherever in its log it stands.

    Release 0.1 wrote version 1. There the data key itself encrypts the salt and the content, and
    `metadata` is plain, in canonical form. In version 2, `metadata` is empty.
    """

    leaf_hash: bytes
    data_key_id: int
    iv: bytes
    ciphertext: bytes
    metadata: bytes
    request_key: bytes | None = None
    version: int = 1
    is_record: bool = False  # of an erasure
    # What an erasure destroys. No segment holds these, and the checksum does not cover them.
    wrapped_key: bytes | None = None
    labels: Labels = NO_LABELS

    @classmethod
    def encrypt(
        cls,
        draft: Draft,
        salt: bytes,
        key: DataKey,
        labels: Labels,
        request_key: bytes | None = None,
        is_record: bool = False,
    ) -> Self:
        leaf = draft.leaf(salt)
        plain = b"%c%b%b\0%b" % (is_record, salt, draft.metadata, draft.content.encode())
        plain += _PADDING * (-len(plain) % _BLOCK)
        own_key, iv = sha256(b"moorlog memory key" + plain).digest(), leaf[:IV_SIZE]
        ciphertext, wrapped = AESGCM(own_key).encrypt(iv, plain, None), key.wrap(leaf, own_key)
        return cls(
            leaf, key.id, iv, ciphertext, b"", request_key, VERSION, is_record, wrapped, labels
        )

    def open(self, keyring: Keyring) -> Opened:
        """Decrypt, and hash the memory again."""
        if self.version not in (1, VERSION):
            raise DamageError("it was written by a newer release")
        if self.version == VERSION and self.wrapped_key is None:
            raise DamageError("its key is gone")
        if (key := keyring.get(self.data_key_id)) is None:
            raise DamageError("its data key is missing")
        if self.version == 1:
            plain = key.decrypt_version_1(self.leaf_hash, self.iv, self.ciphertext)
            is_record, salt, content = False, plain[:SALT_SIZE], plain[SALT_SIZE:]
            metadata = self.metadata
        else:
            own_key = key.unwrap(self.leaf_hash, self.wrapped_key or b"")
            plain = _decrypt(AESGCM(own_key), self.iv, self.ciphertext, None).rstrip(_PADDING)
            is_record, salt = bool(plain[0]), plain[1 : 1 + SALT_SIZE]
            metadata, _, content = plain[1 + SALT_SIZE :].partition(b"\0")
        draft = Draft(content.decode(), metadata)
        if draft.leaf(salt) != self.leaf_hash or is_record != self.is_record:
            raise MetadataChangedError
        return Opened(draft, salt)

    @property
    def has_sound_key(self) -> bool:
        return self.version == 1 or is_sound(self.data_key_id, self.wrapped_key or b"")

    def checksum(self, user_id: UUID, leaf_index: int) -> int:
        """The index goes in by XOR, so that Postgres can add it as it assigns the index."""
        fields = self.leaf_hash, self.iv, self.ciphertext, self.metadata, self.request_key or b""
        return checksum(user_id.bytes, *fields) ^ self.checksum_mask ^ leaf_index

    @property
    def checksum_mask(self) -> int:
        """What the checksum covers beside the fields that are bytes."""
        return self.data_key_id if self.version == 1 else self.version << 40 | self.is_record << 62


def is_sound(data_key_id: int, wrapped: bytes) -> bool:
    """Whether a memory's wrapped key matches its CRC."""
    crc = crc32(wrapped[:-_CRC_SIZE], _crc_of_id(data_key_id))
    return wrapped[-_CRC_SIZE:] == crc.to_bytes(_CRC_SIZE)


def ciphertext_lengths(content_size: int, metadata_size: int) -> tuple[int, int]:
    """In version 1 and in version 2."""
    plain = 1 + SALT_SIZE + metadata_size + 1 + content_size
    return SALT_SIZE + content_size + _GCM_TAG_SIZE, plain + -plain % _BLOCK + _GCM_TAG_SIZE


def encrypt_embedding(salt: bytes, leaf_hash: bytes, model: bytes, vector: bytes) -> bytes:
    """Its key comes from the memory's salt, so it is lost with the memory, wherever a copy is."""
    iv = os.urandom(IV_SIZE)
    return iv + _embedding_cipher(salt, leaf_hash).encrypt(iv, vector, model)


def decrypt_embedding(salt: bytes, leaf_hash: bytes, model: bytes, encrypted: bytes) -> bytes:
    cipher = _embedding_cipher(salt, leaf_hash)
    return _decrypt(cipher, encrypted[:IV_SIZE], encrypted[IV_SIZE:], model)


def _embedding_cipher(salt: bytes, leaf_hash: bytes) -> AESGCM:
    return AESGCM(sha256(b"moorlog embedding key" + salt + leaf_hash).digest())


def _crc_of_id(data_key_id: int) -> int:
    return crc32(data_key_id.to_bytes(8, signed=True))


def _decrypt(cipher: AESGCM, iv: bytes, ciphertext: bytes, bound_to: bytes | None) -> bytes:
    try:
        return cipher.decrypt(iv, ciphertext, bound_to)
    except (InvalidTag, ValueError):
        raise DamageError("it does not decrypt") from None
