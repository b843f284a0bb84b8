"""Signed orders to destroy keys in the archive.

Workers learn of an erasure from Postgres, but must not take its word. Whoever has the master key
signs an order, and the workers check it with a public key that they read from the archive.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self
from uuid import UUID

import msgspec
from msgspec.structs import replace
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from moorlog.crypto.keys import RootSecret
from moorlog.proof.tree import split_hashes

# Each leaf's key may be in a file of its own, so this bounds how long one order takes.
MOST_LEAVES = 256


class Order(msgspec.Struct, frozen=True):
    user_id: UUID
    record: bytes  # the leaf of the erasure record
    leaves: bytes  # joined
    erases_name: bool
    signature: bytes = b""

    @classmethod
    def sign(
        cls,
        secret: RootSecret,
        user_id: UUID,
        record: bytes,
        leaves: Sequence[bytes],
        erases_name: bool = False,
    ) -> Self:
        order = cls(user_id, record, b"".join(leaves), erases_name)
        return replace(order, signature=_signing_key(secret).sign(order._message).signature)

    def is_signed_by(self, public_key: bytes) -> bool:
        with suppress(CryptoError):
            return bool(VerifyKey(public_key).verify(self._message, self.signature))
        return False

    @property
    def leaf_hashes(self) -> Sequence[bytes]:
        return split_hashes(self.leaves)

    @property
    def _message(self) -> bytes:
        return msgspec.msgpack.encode([self.user_id, self.record, self.leaves, self.erases_name])


def public_key(secret: RootSecret) -> bytes:
    return bytes(_signing_key(secret).verify_key)


def _signing_key(secret: RootSecret) -> SigningKey:
    return SigningKey(secret.key("erasure order"))
