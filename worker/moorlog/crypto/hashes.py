"""Hashes that need no key, so that a worker can compute them."""

from hashlib import sha256
from uuid import UUID

from solders.pubkey import Pubkey


def user_id_of(owner: Pubkey) -> UUID:
    return UUID(bytes=sha256(b"moorlog user" + bytes(owner)).digest()[:16])


def owner_of(user_id: UUID, stored: str) -> Pubkey | None:
    """A user's id is a hash of the owner's key, so a stored key that has changed gives None."""
    try:
        owner = Pubkey.from_string(stored)
    except ValueError:
        return None
    return owner if user_id_of(owner) == user_id else None


def key_tag(user_id: UUID, leaf_hash: bytes = b"") -> bytes:
    """What a memory's key is filed under in the archive; or with no leaf, the user's name."""
    return sha256(user_id.bytes + leaf_hash).digest()[:16]


def checksum(*fields: bytes) -> int:
    """It shows accidental damage. It does not stop a forger, who can compute it too."""
    return int.from_bytes(sha256(b"".join(fields)).digest()[:8], signed=True)
