"""The key hierarchy: the master key wraps the root secret, and each user's data keys."""

import hmac
import os
from collections.abc import Iterator
from hashlib import sha256
from itertools import count
from uuid import UUID

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from solders.pubkey import Pubkey

from moorlog.errors import MoorlogError
from moorlog.proof.leaf import SALT_SIZE

KEY_SIZE = 32
_IV_SIZE = 12


class WrongMasterKeyError(MoorlogError):
    def __init__(self) -> None:
        super().__init__("MOORLOG_MASTER_KEY is not the key that this data was written under")


class DamageError(MoorlogError):
    """Something stored is no longer what was written."""


def derive(key: bytes, purpose: str) -> bytes:
    return HKDF(SHA256(), KEY_SIZE, salt=None, info=f"moorlog {purpose}".encode()).derive(key)


def user_id_of(owner: Pubkey) -> UUID:
    return UUID(bytes=sha256(b"moorlog user" + bytes(owner)).digest()[:16])


def checksum(*fields: bytes) -> int:
    """Catches rot, not forgery. It needs no key, so the worker can check it."""
    return int.from_bytes(sha256(b"".join(fields)).digest()[:8], signed=True)


class MasterKeys:
    """The master key, and during a rotation the one before it. Each is known by a public id."""

    def __init__(self, current: bytes, previous: bytes | None = None) -> None:
        self.current_id = self._id_of(current)
        held = [current, previous] if previous else [current]
        self._ciphers = {self._id_of(key): AESGCM(derive(key, "wrapping key")) for key in held}
        # Not from the root secret, which a stolen master key would yield even after a rotation.
        self.session_keys = [derive(key, "session token") for key in held]

    def __contains__(self, master_key_id: bytes) -> bool:
        return master_key_id in self._ciphers

    def wrap(self, master_key_id: bytes, key: bytes, bound_to: bytes) -> bytes:
        iv = os.urandom(_IV_SIZE)
        return iv + self._cipher(master_key_id).encrypt(iv, key, bound_to)

    def unwrap(self, master_key_id: bytes, wrapped: bytes, bound_to: bytes) -> bytes:
        iv, ciphertext = wrapped[:_IV_SIZE], wrapped[_IV_SIZE:]
        try:
            return self._cipher(master_key_id).decrypt(iv, ciphertext, bound_to)
        except (InvalidTag, ValueError):
            raise DamageError("a wrapped key is damaged: run `moorlog restore`") from None

    def _cipher(self, master_key_id: bytes) -> AESGCM:
        if master_key_id not in self:
            raise WrongMasterKeyError
        return self._ciphers[master_key_id]

    @staticmethod
    def _id_of(key: bytes) -> bytes:
        return derive(key, "master key id")[:8]


class RootSecret:
    """A random secret that outlives rotations and restores, and the keys that derive from it."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._keys: dict[str, bytes] = {}

    def key(self, purpose: str) -> bytes:
        if purpose not in self._keys:
            self._keys[purpose] = derive(self._secret, purpose)
        return self._keys[purpose]

    def digest(self, purpose: str, message: bytes) -> bytes:
        """A stable name for `message` that tells a reader of the database nothing."""
        return hmac.digest(self.key(purpose), message, "sha256")

    def digests(self, purpose: str, prefix: bytes) -> Iterator[bytes]:
        """The `digest` of `prefix` and 0, then 1, and so on, each number as 8 bytes."""
        begun = HMAC(self.key(purpose), SHA256())
        begun.update(prefix)
        for number in count():
            each = begun.copy()
            each.update(number.to_bytes(8))
            yield each.finalize()


class DataKey:
    """Seals one owner's memories. The index is left out, since a restore may move a memory."""

    def __init__(self, key_id: int, owner: Pubkey, key: bytes) -> None:
        self.id = key_id
        self._owner = bytes(owner)
        self._cipher = AESGCM(key)

    def encrypt(self, leaf_hash: bytes, salt: bytes, content: str) -> tuple[bytes, bytes]:
        iv = os.urandom(_IV_SIZE)
        return iv, self._cipher.encrypt(iv, salt + content.encode(), self._owner + leaf_hash)

    def decrypt(self, leaf_hash: bytes, iv: bytes, ciphertext: bytes) -> tuple[bytes, str]:
        """Returns the salt and the content."""
        try:
            plain = self._cipher.decrypt(iv, ciphertext, self._owner + leaf_hash)
        except (InvalidTag, ValueError):
            raise DamageError("it does not decrypt") from None
        return plain[:SALT_SIZE], plain[SALT_SIZE:].decode()

    def encrypt_embedding(self, leaf_hash: bytes, model: bytes, vector: bytes) -> bytes:
        iv = os.urandom(_IV_SIZE)
        return iv + self._cipher.encrypt(iv, vector, self._owner + leaf_hash + model)

    def decrypt_embedding(self, leaf_hash: bytes, model: bytes, sealed: bytes) -> bytes:
        iv, ciphertext = sealed[:_IV_SIZE], sealed[_IV_SIZE:]
        try:
            return self._cipher.decrypt(iv, ciphertext, self._owner + leaf_hash + model)
        except (InvalidTag, ValueError):
            raise DamageError("an embedding does not decrypt") from None
