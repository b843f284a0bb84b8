"""The map from each tag to its newest checkpoint: a binary trie on the tag's bits, highest first.

A subtree with no checkpoint hashes to zeros, one with a single checkpoint to that checkpoint's
leaf, and any other to a hash of its halves. So a path has about log2(n) siblings, not 256.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from moorlog.proof.ledger import TAG, decode_checkpoint, hash_entry
from moorlog.proof.tree import EMPTY_TIP, HASH_SIZE, ProofError, Tip

EMPTY_HASH = bytes(HASH_SIZE)
TAG_BITS = 8 * HASH_SIZE


class MapPath(NamedTuple):
    """The way down a tag's bits, to the first subtree with at most one checkpoint."""

    # From the root down.
    siblings: Sequence[bytes]
    # That subtree's checkpoint. If it is another tag's, or None, the tag has no log.
    ends_in: bytes | None


def hash_fork(left: bytes, right: bytes) -> bytes:
    """The hash of a subtree with two checkpoints or more."""
    return sha256(b"\x02" + left + right).digest()


def bit_of(tag: bytes, depth: int) -> int:
    """1 if the tag goes right at this depth. The root is at depth 0."""
    return tag[depth >> 3] >> (7 - (depth & 7)) & 1


def halves(checkpoints: Sequence[bytes], depth: int) -> tuple[Sequence[bytes], Sequence[bytes]]:
    """Split the sorted checkpoints of a subtree at `depth` into its left and its right."""
    byte, mask = TAG.start + (depth >> 3), 0x80 >> (depth & 7)
    middle = bisect_left(checkpoints, mask, key=lambda entry: entry[byte] & mask)
    return checkpoints[:middle], checkpoints[middle:]


def hash_subtree(checkpoints: Sequence[bytes], depth: int = 0) -> bytes:
    """The hash of the subtree at `depth` that holds these checkpoints: sorted, one for each tag."""
    if len(checkpoints) < 2:
        return hash_entry(checkpoints[0]) if checkpoints else EMPTY_HASH
    left, right = halves(checkpoints, depth)
    return hash_fork(hash_subtree(left, depth + 1), hash_subtree(right, depth + 1))


def prove_path(checkpoints: Sequence[bytes], tag: bytes, depth: int = 0) -> MapPath:
    """A tag's path from the top of such a subtree, in O(its checkpoints)."""
    siblings = []
    while len(checkpoints) > 1:
        both, bit = halves(checkpoints, depth), bit_of(tag, depth)
        checkpoints, depth = both[bit], depth + 1
        siblings.append(hash_subtree(both[1 - bit], depth))
    return MapPath(siblings, checkpoints[0] if checkpoints else None)


def check_path(tag: bytes, path: MapPath, map_root: bytes) -> Tip:
    """The tag's tip in the map with this root. It is `EMPTY_TIP` if the tag has no log."""
    depth = len(path.siblings)
    if depth > TAG_BITS or set(map(len, path.siblings)) - {HASH_SIZE}:
        raise ProofError(f"a path in the map is at most {TAG_BITS} hashes of {HASH_SIZE} bytes")
    node, tip = EMPTY_HASH, EMPTY_TIP
    if path.ends_in is not None:
        found = decode_checkpoint(path.ends_in)
        if (int.from_bytes(found.tag) ^ int.from_bytes(tag)) >> (TAG_BITS - depth):
            raise ProofError("the path in the map ends in a checkpoint that belongs elsewhere")
        node, tip = hash_entry(path.ends_in), found.tip if found.tag == tag else EMPTY_TIP
    for level in reversed(range(depth)):
        sibling = path.siblings[level]
        node = hash_fork(sibling, node) if bit_of(tag, level) else hash_fork(node, sibling)
    if node != map_root:
        raise ProofError(f"the path in the map leads to root {node.hex()}, wanted {map_root.hex()}")
    return tip


class Map:
    """A whole map in memory. A root or a path costs O(n), so it is for small maps."""

    def __init__(self, checkpoints: Iterable[bytes] = ()) -> None:
        self._newest: dict[bytes, bytes] = {}
        self.update(checkpoints)

    def update(self, checkpoints: Iterable[bytes]) -> None:
        self._newest.update((entry[TAG], entry) for entry in checkpoints)

    @property
    def root(self) -> bytes:
        return hash_subtree(sorted(self._newest.values()))

    def path(self, tag: bytes) -> MapPath:
        return prove_path(sorted(self._newest.values()), tag)
