"""Encrypting tenants' namespaces and their users' names, under the root secret.

AES-SIV takes no nonce, so the same name always gives the same bytes. Postgres's copy and the
archive's can thus be compared without opening either, whenever and wherever each was made.
"""

from functools import lru_cache
from typing import Self

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from solders.pubkey import Pubkey

from moorlog.crypto.keys import RootSecret
from moorlog.errors import DamageError
from moorlog.protocol.owners import encode_name, owner_of_name


class Name(msgspec.Struct, frozen=True):
    """A user's name, as it is stored. It opens only for the tenant and the owner beside it."""

    owner: str
    tenant_id: str
    encrypted: bytes | None  # None once it is erased

    def open(self, secret: RootSecret) -> str:
        bound_to = self.tenant_id, self.owner
        return _decrypt(secret, self.encrypted or b"", "user's name", *bound_to).decode()


class Namespace:
    """A tenant's namespace, in the clear. It turns the names of their users into owners."""

    def __init__(self, tenant_id: str, key: bytes) -> None:
        self.tenant_id = tenant_id
        self.key = key

    @classmethod
    def open(cls, secret: RootSecret, tenant_id: str, label: str, encrypted: bytes) -> Self:
        return cls(tenant_id, _decrypt(secret, encrypted, "namespace", tenant_id, label))

    def encrypt(self, secret: RootSecret, label: str) -> bytes:
        """Bound to the tenant's id and label, so that no change to Postgres hands it to another."""
        return _encrypt(secret, self.key, "namespace", self.tenant_id, label)

    def owner_of(self, name: str) -> Pubkey:
        return owner_of_name(self.key, name)

    def encrypt_name(self, secret: RootSecret, name: str) -> Name:
        owner = str(self.owner_of(name))
        encrypted = _encrypt(secret, encode_name(name), "user's name", self.tenant_id, owner)
        return Name(owner, self.tenant_id, encrypted)


def _encrypt(secret: RootSecret, plain: bytes, kind: str, *bound_to: str) -> bytes:
    return _cipher(secret).encrypt(plain, [each.encode() for each in (kind, *bound_to)])


def _decrypt(secret: RootSecret, encrypted: bytes, kind: str, *bound_to: str) -> bytes:
    try:
        return _cipher(secret).decrypt(encrypted, [each.encode() for each in (kind, *bound_to)])
    except (InvalidTag, ValueError):
        raise DamageError(f"a stored {kind} is damaged: run `moorlog restore`") from None


@lru_cache(maxsize=8)
def _cipher(secret: RootSecret) -> AESSIV:
    return AESSIV(secret.key("name authentication") + secret.key("name encryption"))
