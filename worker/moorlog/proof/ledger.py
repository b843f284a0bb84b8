"""The entries of the shared ledger: a checkpoint for each log that grew, then a head.

An entry is passed around as its bytes. Checkpoints sort by their tags in that form.
"""

import struct
from hashlib import sha256
from typing import NamedTuple, SupportsBytes

from moorlog.proof.tree import HASH_SIZE, ProofError, Tip

_CHECKPOINT = struct.Struct(">B32sQ32s")
CHECKPOINT_SIZE = _CHECKPOINT.size
HEAD_SIZE = 1 + HASH_SIZE
# Where the tag stands in a checkpoint's bytes.
TAG = slice(1, 1 + HASH_SIZE)


class Checkpoint(NamedTuple):
    """One log's tip, under the tag that stands for its owner."""

    tag: bytes
    tip: Tip

    def encode(self) -> bytes:
        return _CHECKPOINT.pack(1, self.tag, *self.tip)


class Head(NamedTuple):
    """The root of the map, once every checkpoint before it is in the map."""

    map_root: bytes

    def encode(self) -> bytes:
        return b"\x02" + self.map_root


def tag_of(registry: SupportsBytes, owner: SupportsBytes) -> bytes:
    return sha256(b"moorlog tag" + bytes(registry) + bytes(owner)).digest()


def hash_entry(entry: bytes) -> bytes:
    """The entry's leaf, in the ledger and in the map."""
    return sha256(b"\x00" + entry).digest()


def is_checkpoint(entry: bytes) -> bool:
    """A checkpoint of no memories is not one: a log enters the ledger by growing."""
    return len(entry) == CHECKPOINT_SIZE and entry[0] == 1 and entry[33:41] != bytes(8)


def is_head(entry: bytes) -> bool:
    return len(entry) == HEAD_SIZE and entry[0] == 2


def decode_checkpoint(entry: bytes) -> Checkpoint:
    if not is_checkpoint(entry):
        raise ProofError("the entry is not a checkpoint")
    _, tag, count, root = _CHECKPOINT.unpack(entry)
    return Checkpoint(tag, Tip(count, root))


def decode_head(entry: bytes) -> Head:
    if not is_head(entry):
        raise ProofError("the entry is not a head")
    return Head(entry[1:])
