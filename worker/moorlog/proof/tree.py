"""The Merkle tree of RFC 9162, section 2.1, over leaves that are already hashed.

Proving takes three steps, so that storage is read once: name the spans of leaves whose hashes
make up the proof, look up the complete subtrees that cover them, and `join` those.

A row is a run of neighbouring hashes in one level, end to end in one `bytes`.
"""

import struct
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple, Self

import msgspec

from moorlog.errors import MoorlogError
from moorlog.wording import counted

HASH_SIZE = 32
EMPTY_ROOT = sha256(b"").digest()

_LONGEST_ROW = 4_096
_PAIR = struct.Struct(f"{2 * HASH_SIZE}s")
_begin_node = sha256(b"\x01").copy  # a fifth quicker than starting anew


class ProofError(MoorlogError):
    """A proof does not show what it claims."""


class Span(NamedTuple):
    """The leaves `[start, end)` under one node of a tree."""

    start: int
    end: int


class Tip(NamedTuple):
    """A log at one length."""

    size: int
    root: bytes


EMPTY_TIP = Tip(0, EMPTY_ROOT)


def hash_node(left: bytes, right: bytes) -> bytes:
    node = _begin_node()
    node.update(left + right)
    return node.digest()


def hash_pairs(row: bytes) -> bytes:
    """The row above. A last hash that has no neighbour is left out."""
    above = []
    for (pair,) in _PAIR.iter_unpack(row[: len(row) - len(row) % _PAIR.size]):
        node = _begin_node()
        node.update(pair)
        above.append(node.digest())
    return b"".join(above)


def split_hashes(joined: bytes) -> list[bytes]:
    return [joined[at : at + HASH_SIZE] for at in range(0, len(joined), HASH_SIZE)]


def from_hex(hashes: Iterable[str]) -> list[bytes]:
    return list(map(bytes.fromhex, hashes))


def complete_subtrees(span: Span) -> list[Span]:
    """The O(log n) complete subtrees that cover a span, largest first. They never change."""
    start, end = span
    subtrees = []
    while start < end:
        width = 1 << (end - start).bit_length() - 1
        subtrees.append(Span(start, start + width))
        start += width
    return subtrees


def join(subtree_hashes: Sequence[bytes]) -> bytes:
    """The hash of a span, from those of its `complete_subtrees`."""
    if not subtree_hashes:
        return EMPTY_ROOT
    node = subtree_hashes[-1]
    for left in subtree_hashes[-2::-1]:
        node = hash_node(left, node)
    return node


class Frontier(msgspec.Struct, frozen=True):
    """The complete subtrees of a whole log: all that is needed to go on appending to it."""

    size: int = 0
    hashes: Sequence[bytes] = ()

    @property
    def root(self) -> bytes:
        return join(self.hashes)

    @property
    def tip(self) -> Tip:
        return Tip(self.size, self.root)

    def fold(self, leaves: bytes) -> tuple[Self, list[bytes]]:
        """Append a row of leaves, in O(new + log n).

        Also returns each level's row of newly completed subtrees, for the caller to store. Those
        of level `k` cover `2**k` leaves each, and the first has the index `self.size >> k`.
        """
        waiting = list(self.hashes)
        unpaired: list[bytes] = []
        levels: list[bytes] = []
        row = leaves
        while row:
            has_left_neighbour = self.size >> len(levels) & 1
            levels.append(row)
            if has_left_neighbour:
                row = waiting.pop() + row
            if len(row) % _PAIR.size:
                unpaired.append(row[-HASH_SIZE:])
            row = hash_pairs(row)
        size = self.size + len(leaves) // HASH_SIZE
        return type(self)(size, (*waiting, *reversed(unpaired))), levels


def in_rows(leaves: Iterable[bytes], sizes: Container[object] = ()) -> Iterator[bytes]:
    """Join a stream of leaves into rows to `fold`. A row ends at each of `sizes`."""
    row: list[bytes] = []
    for size, leaf in enumerate(leaves, 1):
        row.append(leaf)
        if size in sizes or len(row) == _LONGEST_ROW:
            yield b"".join(row)
            row = []
    if row:
        yield b"".join(row)


def roots_at(leaves: Iterable[bytes], sizes: Container[int]) -> dict[int, bytes]:
    """The root at each of `sizes` that the leaves reach, in one pass."""
    frontier, roots = Frontier(), {0: EMPTY_ROOT}
    for row in in_rows(leaves, sizes):
        frontier, _ = frontier.fold(row)
        roots[frontier.size] = frontier.root
    return roots


def root_of(leaves: Sequence[bytes]) -> bytes:
    return Frontier().fold(b"".join(leaves))[0].root


def _descend(index: int, size: int, stop_at: int | None = None) -> tuple[Span, list[Span]]:
    """Walk from the root towards a leaf, or to the first node on the way that ends at `stop_at`.

    Returns the node reached, and the siblings passed, lowest first.
    """
    start, end = 0, size
    siblings = []
    while end - start > 1 and end != stop_at:
        middle = start + (1 << (end - start - 1).bit_length() - 1)
        if index < middle:
            siblings.append(Span(middle, end))
            end = middle
        else:
            siblings.append(Span(start, middle))
            start = middle
    return Span(start, end), siblings[::-1]


def inclusion_spans(index: int, size: int) -> list[Span]:
    """The spans whose hashes prove one leaf (section 2.1.3.1)."""
    if not 0 <= index < size:
        raise ProofError(f"a log of {counted(size, 'leaf')} has no leaf {index}")
    return _descend(index, size)[1]


def directions(index: int, size: int) -> list[bool]:
    """For each sibling in an inclusion proof, whether it stands on the left."""
    return [sibling.start < index for sibling in inclusion_spans(index, size)]


def check_inclusion(leaf: bytes, index: int, siblings: Sequence[bytes], tip: Tip) -> None:
    on_the_left = directions(index, tip.size)
    _check_shape([leaf, *siblings], len(on_the_left) + 1)
    node = leaf
    for sibling, is_left in zip(siblings, on_the_left, strict=True):
        node = hash_node(sibling, node) if is_left else hash_node(node, sibling)
    _check_root("the path", node, tip.root)


@lru_cache(maxsize=4_096)  # most logs are short, so the same sizes come up again and again
def consistency_spans(old_size: int, new_size: int) -> Sequence[Span]:
    """The spans whose hashes prove that one log extends another (section 2.1.4.1)."""
    if not 0 < old_size <= new_size:
        raise ProofError(f"no proof leads from {counted(old_size, 'leaf')} to {new_size}")
    last_shared, siblings = _descend(old_size - 1, new_size, stop_at=old_size)
    # A node that starts at 0 is the old root, which the verifier has already.
    return (last_shared, *siblings) if last_shared.start else tuple(siblings)


def check_consistency(old: Tip, new: Tip, proof: Sequence[bytes]) -> None:
    old_root, new_root = follow_consistency(old, new.size, proof)
    _check_root(f"at {counted(old.size, 'leaf')} the proof", old_root, old.root)
    _check_root(f"at {counted(new.size, 'leaf')} the proof", new_root, new.root)


def follow_consistency(old: Tip, new_size: int, proof: Sequence[bytes]) -> tuple[bytes, bytes]:
    """The two roots that a consistency proof leads to, at the old size and at the new."""
    spans = consistency_spans(old.size, new_size)
    _check_shape(proof, len(spans))
    steps = list(zip(spans, proof, strict=True))
    starts_below_old_root = bool(spans) and spans[0].end == old.size
    old_node = new_node = steps.pop(0)[1] if starts_below_old_root else old.root
    for span, sibling in steps:
        if span.start < old.size:
            old_node, new_node = hash_node(sibling, old_node), hash_node(sibling, new_node)
        else:
            new_node = hash_node(new_node, sibling)
    return old_node, new_node


def frontier_before(index: int, siblings: Sequence[bytes], size: int) -> Frontier:
    """The log of the leaves before `index`, out of that leaf's inclusion proof."""
    sides = zip(siblings, directions(index, size), strict=True)
    return Frontier(index, [sibling for sibling, is_left in sides if is_left][::-1])


def _check_shape(hashes: Sequence[bytes], wanted: int) -> None:
    if len(hashes) != wanted:
        raise ProofError(f"the proof has {counted(len(hashes), 'hash')}, wanted {wanted}")
    if set(map(len, hashes)) - {HASH_SIZE}:
        raise ProofError(f"the proof holds a hash that is not {HASH_SIZE} bytes long")


def _check_root(what: str, got: bytes, wanted: bytes) -> None:
    if got != wanted:
        raise ProofError(f"{what} leads to root {got.hex()}, wanted {wanted.hex()}")
