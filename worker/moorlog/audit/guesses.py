"""Guessing what a value was before one of its bits flipped, where a guess can be checked."""

from collections.abc import Iterator
from itertools import chain
from uuid import UUID

from solders.pubkey import Pubkey

from moorlog.crypto.hashes import owner_of

_LONGEST_KEY = 44  # in base58


def flips(data: bytes) -> Iterator[bytes]:
    for at, byte in enumerate(data):
        for bit in range(8):
            yield data[:at] + bytes([byte ^ 1 << bit]) + data[at + 1 :]


def parse_owner(stored: str) -> Pubkey | None:
    try:
        return Pubkey.from_string(stored)
    except ValueError:
        return None


def nearby_owner(user_id: UUID, stored: str) -> Pubkey | None:
    """The true owner, if what is stored is at most one bit away from it."""
    nearby = (each.decode("latin-1") for each in flips(stored.encode()[:_LONGEST_KEY]))
    return next(filter(None, (owner_of(user_id, each) for each in chain([stored], nearby))), None)
