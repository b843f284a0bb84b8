"""The map as the witness keeps it: only its newest version, on disk, in pages of a few levels.

Each node keeps its hash, so a change rehashes only its own path. A node is one of:

    None                          no checkpoint
    [hash, checkpoint, index]     one, with its index in the ledger
    [hash, left, right]           more
    [hash, page]                  more, and the fork is the top of another page
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from moorlog.proof.ledger import TAG, hash_entry
from moorlog.proof.ledger_map import EMPTY_HASH, bit_of, halves, hash_fork
from moorlog.store.witness_file import WitnessFile

_PAGE_LEVELS = 6
_TOP_PAGE = 1  # holds only the root, which is a node of any kind

Node = list[Any] | None
# A checkpoint and its index, and then the tag's previous checkpoint and its index.
Succession = tuple[bytes, int, bytes, int]

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder().decode


class StoredMap:
    def __init__(self, file: WitnessFile) -> None:
        self._file = file
        if file.map_page(_TOP_PAGE) is None:
            file.put_map_page(None, _encode(None))
            file.commit()

    @property
    def root(self) -> bytes:
        return _hash(self._load(_TOP_PAGE))

    def update(self, indices: Mapping[bytes, int]) -> list[Succession]:
        """Enter checkpoints of different tags, given with their indices. Says what they replace."""
        replaced: list[Succession] = []
        if indices:
            root = self._update(self._load(_TOP_PAGE), sorted(indices), 0, indices, replaced)
            self._file.put_map_page(_TOP_PAGE, _encode(root))
        return replaced

    def nodes_towards(self, checkpoints: Sequence[bytes]) -> list[bytes]:
        """The part of the map on the paths of sorted checkpoints, as `update_map` takes it."""
        return list(self._walk(self._load(_TOP_PAGE), checkpoints, 0))

    def _update(
        self,
        node: Node,
        new: Sequence[bytes],
        depth: int,
        indices: Mapping[bytes, int],
        replaced: list[Succession],
    ) -> Node:
        page = left = right = None
        if node is None or _is_leaf(node):
            checkpoint = new[0]
            if len(new) == 1 and (node is None or node[1][TAG] == checkpoint[TAG]):
                if node is not None:
                    replaced.append((checkpoint, indices[checkpoint], node[1], node[2]))
                return [hash_entry(checkpoint), checkpoint, indices[checkpoint]]
            if node is not None:  # it moves down, to make room
                left, right = (None, node) if bit_of(node[1][TAG], depth) else (node, None)
        elif len(node) == 2:
            _, left, right = self._load(page := node[1])
        else:
            _, left, right = node
        to_left, to_right = halves(new, depth)
        if to_left:
            left = self._update(left, to_left, depth + 1, indices, replaced)
        if to_right:
            right = self._update(right, to_right, depth + 1, indices, replaced)
        node = [hash_fork(_hash(left), _hash(right)), left, right]
        if depth % _PAGE_LEVELS:
            return node
        return [node[0], self._file.put_map_page(page, _encode(node))]

    def _walk(self, node: Node, new: Sequence[bytes], depth: int) -> Iterator[bytes]:
        if node is None or not new:
            yield _hash(node)
        elif _is_leaf(node):
            yield node[1]
        else:
            yield b""
            _, *children = self._load(node[1]) if len(node) == 2 else node
            for child, half in zip(children, halves(new, depth), strict=True):
                yield from self._walk(child, half, depth + 1)

    def _load(self, page: int) -> Any:
        return _decode(self._file.map_page(page) or b"")


def _is_leaf(node: list[Any]) -> bool:
    return type(node[1]) is bytes


def _hash(node: Node) -> bytes:
    return EMPTY_HASH if node is None else node[0]
