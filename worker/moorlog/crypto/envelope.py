"""The one way in which a memory is encrypted, and the one way in which it is opened."""

import os
from collections.abc import Mapping
from typing import NamedTuple, Self
from uuid import UUID

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import checksum
from moorlog.crypto.keys import IV_SIZE
from moorlog.errors import DamageError
from moorlog.proof.leaf import SALT_SIZE, Draft


class MetadataChangedError(DamageError):
    def __init__(self) -> None:
        super().__init__("its metadata has changed")


class DataKey:
    """Encrypts one owner's memories and their embeddings.

    Each is bound to its owner and its leaf, but not to its index, which a restore may change.
    """

    def __init__(self, key_id: int, owner: Pubkey, key: bytes) -> None:
        self.id = key_id
        self._owner = bytes(owner)
        self._cipher = AESGCM(key)

    def encrypt(self, leaf_hash: bytes, salt: bytes, content: str) -> tuple[bytes, bytes]:
        """Returns the IV and the ciphertext."""
        iv = os.urandom(IV_SIZE)
        return iv, self._cipher.encrypt(iv, salt + content.encode(), self._owner + leaf_hash)

    def decrypt(self, leaf_hash: bytes, iv: bytes, ciphertext: bytes) -> tuple[bytes, str]:
        """Returns the salt and the content."""
        plain = self._decrypt(iv, ciphertext, leaf_hash)
        return plain[:SALT_SIZE], plain[SALT_SIZE:].decode()

    def encrypt_embedding(self, leaf_hash: bytes, model: bytes, vector: bytes) -> bytes:
        iv = os.urandom(IV_SIZE)
        return iv + self._cipher.encrypt(iv, vector, self._owner + leaf_hash + model)

    def decrypt_embedding(self, leaf_hash: bytes, model: bytes, encrypted: bytes) -> bytes:
        return self._decrypt(encrypted[:IV_SIZE], encrypted[IV_SIZE:], leaf_hash + model)

    def _decrypt(self, iv: bytes, ciphertext: bytes, bound_to: bytes) -> bytes:
        try:
            return self._cipher.decrypt(iv, ciphertext, self._owner + bound_to)
        except (InvalidTag, ValueError):
            raise DamageError("it does not decrypt") from None


# One owner's data keys, by id. A restore can leave an owner with more than one.
Keyring = Mapping[int, DataKey]


class Opened(NamedTuple):
    salt: bytes
    content: str


class Envelope(msgspec.Struct, frozen=True, gc=False):
    """An encrypted memory, wherever in its log it stands.

    In version 1, the owner's data key encrypts the salt and the content, and the metadata is plain,
    in canonical form. Rows and segments that name no version hold that one.
    """

    leaf_hash: bytes
    data_key_id: int
    iv: bytes
    ciphertext: bytes
    metadata: bytes
    request_key: bytes | None = None
    version: int = 1

    @classmethod
    def encrypt(
        cls, draft: Draft, salt: bytes, key: DataKey, request_key: bytes | None = None
    ) -> Self:
        leaf_hash = draft.leaf(salt)
        iv, ciphertext = key.encrypt(leaf_hash, salt, draft.content)
        return cls(leaf_hash, key.id, iv, ciphertext, draft.metadata, request_key)

    def open(self, keyring: Keyring) -> Opened:
        """Decrypt, and hash the memory again: decrypting vouches for all but the metadata."""
        if self.version != 1:
            raise DamageError("it was written by a newer release")
        if (key := keyring.get(self.data_key_id)) is None:
            raise DamageError("its data key is missing")
        salt, content = key.decrypt(self.leaf_hash, self.iv, self.ciphertext)
        if Draft(content, self.metadata).leaf(salt) != self.leaf_hash:
            raise MetadataChangedError
        return Opened(salt, content)

    def checksum(self, user_id: UUID, leaf_index: int) -> int:
        """The index goes in by XOR, so that Postgres can add it as it assigns the index."""
        fields = self.leaf_hash, self.iv, self.ciphertext, self.metadata, self.request_key or b""
        return checksum(user_id.bytes, *fields) ^ self.data_key_id ^ leaf_index
