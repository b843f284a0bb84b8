"""The key hierarchy: the master key wraps the root secret, and each user's data keys.

A data key wraps the key of each of its user's memories; `envelope.py` does that.
"""

import hmac
import os
import secrets
from typing import NamedTuple, Self
from uuid import UUID

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from moorlog.crypto.hashes import checksum
from moorlog.errors import DamageError, MoorlogError

KEY_SIZE = 32
IV_SIZE = 12

_STORED_KEYS = ("seed", "archive key", "api key", "request key", "ingest key", "oidc owner")


class WrongMasterKeyError(MoorlogError):
    def __init__(self) -> None:
        super().__init__("MOORLOG_MASTER_KEY is not the key that this data was written under")


def derive(key: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), KEY_SIZE, salt=None, info=f"moorlog {purpose}".encode()).derive(key)


class MasterKeys:
    """The master key, and during a rotation the one before it. Each is known by a public id."""

    def __init__(self, current: bytes, previous: bytes | None = None) -> None:
        self.current_id = self._id_of(current)
        held = [current, previous] if previous else [current]
        self._ciphers = {self._id_of(key): AESGCM(derive(key, "wrapping key")) for key in held}
        # Not from the root secret, which a stolen master key would yield even after a rotation.
        self.session_keys = [derive(key, "session token") for key in held]
        self._replica_keys = {self._id_of(key): derive(key, "replica") for key in held}

    def __contains__(self, master_key_id: bytes) -> bool:
        return master_key_id in self._ciphers

    def wrap(self, master_key_id: bytes, key: bytes, bound_to: bytes) -> bytes:
        iv = os.urandom(IV_SIZE)
        return iv + self._cipher(master_key_id).encrypt(iv, key, bound_to)

    def unwrap(self, master_key_id: bytes, wrapped: bytes, bound_to: bytes) -> bytes:
        iv, ciphertext = wrapped[:IV_SIZE], wrapped[IV_SIZE:]
        try:
            return self._cipher(master_key_id).decrypt(iv, ciphertext, bound_to)
        except (InvalidTag, ValueError):
            raise DamageError("a wrapped key is damaged: run `moorlog restore`") from None

    def replica_key(self, master_key_id: bytes) -> bytes:
        return self._replica_keys[master_key_id]

    def _cipher(self, master_key_id: bytes) -> AESGCM:
        if master_key_id not in self:
            raise WrongMasterKeyError
        return self._ciphers[master_key_id]

    @staticmethod
    def _id_of(key: bytes) -> bytes:
        return derive(key, "master key id")[:8]


class RootSecret:
    """A random secret that outlives rotations and restores, and the keys that derive from it.

    Release 0.1 stored 32 bytes, and derived from them the salts of imported and ingested memories.
    Those would confirm a guess at a memory that is erased. So what is stored now is `narrowed`: the
    keys of that release that are still in use, and a seed for all others.
    """

    def __init__(self, stored: bytes) -> None:
        if len(stored) == KEY_SIZE:
            stored = b"".join(derive(stored, purpose) for purpose in _STORED_KEYS)
        self.narrowed = stored
        keys = (stored[at : at + KEY_SIZE] for at in range(0, len(stored), KEY_SIZE))
        self._keys = dict(zip(_STORED_KEYS, keys, strict=True))

    @property
    def signing_key(self) -> bytes:
        return self.key("archive signature")

    def key(self, purpose: str) -> bytes:
        if purpose not in self._keys:
            self._keys[purpose] = derive(self._keys["seed"], purpose)
        return self._keys[purpose]

    def digest(self, purpose: str, message: bytes) -> bytes:
        """A stable name for `message` that tells a reader of the database nothing."""
        return hmac.digest(self.key(purpose), message, "sha256")


class WorkerKeys(NamedTuple):
    """What the workers write the archive with. Neither opens a memory."""

    signing: bytes
    replica: bytes  # encrypts the blobs on Walrus


class WrappedSecret(msgspec.Struct, frozen=True):
    """The root secret. A data key that another master key wraps is retired: it wraps no more."""

    master_key_id: bytes
    wrapped: bytes
    archive_public_key: bytes

    @classmethod
    def wrap(
        cls, secret: RootSecret, public_key: bytes, master_keys: MasterKeys, master_key_id: bytes
    ) -> Self:
        wrapped = master_keys.wrap(master_key_id, secret.narrowed, public_key)
        return cls(master_key_id, wrapped, public_key)

    def unwrap(self, master_keys: MasterKeys) -> RootSecret:
        secret = master_keys.unwrap(self.master_key_id, self.wrapped, self.archive_public_key)
        return RootSecret(secret)

    @property
    def is_narrowed(self) -> bool:
        return len(self.wrapped) > IV_SIZE + 2 * KEY_SIZE

    def narrowed(self, master_keys: MasterKeys) -> Self:
        if self.is_narrowed:
            return self
        secret = self.unwrap(master_keys)
        return self.wrap(secret, self.archive_public_key, master_keys, self.master_key_id)

    def worker_keys(self, master_keys: MasterKeys) -> WorkerKeys | None:
        """None for the secret as release 0.1 stored it: nobody has vouched for its archive."""
        signing = self.unwrap(master_keys).signing_key
        held = WorkerKeys(signing, master_keys.replica_key(self.master_key_id))
        return held if self.is_narrowed else None


class WrappedKey(msgspec.Struct, frozen=True):
    user_id: UUID
    id: int
    master_key_id: bytes
    wrapped: bytes
    checksum: int

    @classmethod
    def generate(cls, user_id: UUID, master_keys: MasterKeys, master_key_id: bytes) -> Self:
        key = os.urandom(KEY_SIZE)
        return cls.wrap(user_id, secrets.randbits(63), key, master_keys, master_key_id)

    @classmethod
    def wrap(
        cls, user_id: UUID, key_id: int, key: bytes, master_keys: MasterKeys, master_key_id: bytes
    ) -> Self:
        wrapped = master_keys.wrap(master_key_id, key, user_id.bytes)
        total = checksum(user_id.bytes, master_key_id, wrapped) ^ key_id
        return cls(user_id, key_id, master_key_id, wrapped, total)

    def unwrap(self, master_keys: MasterKeys) -> bytes:
        return master_keys.unwrap(self.master_key_id, self.wrapped, self.user_id.bytes)

    def is_intact(self) -> bool:
        total = checksum(self.user_id.bytes, self.master_key_id, self.wrapped)
        return self.checksum == total ^ self.id
