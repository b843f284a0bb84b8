"""Stored subtree hashes, from which any root or proof follows in one query of O(log n) rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from uuid import UUID

from sqlalchemy import Connection

from moorlog.proof import tree
from moorlog.proof.tree import Span
from moorlog.store.database import copy_in, fetch
from moorlog.store.encryption import DamageError

# Subtrees of fewer than 16 leaves are rehashed from `memories` when needed. That leaves out seven
# nodes in eight, and small logs store none at all.
LOWEST_LEVEL = 4
_TILE = 1 << LOWEST_LEVEL

Node = tuple[UUID, int, int, bytes]


class StoredTree:
    """The part of one log's tree that was asked for."""

    def __init__(self) -> None:
        self.nodes: dict[Span, bytes] = {}
        self.tiles: dict[int, list[bytes]] = {}

    def hash(self, span: Span) -> bytes:
        return tree.join([self._subtree(each) for each in tree.complete_subtrees(span)])

    def hashes(self, spans: Iterable[Span]) -> list[bytes]:
        return [self.hash(span) for span in spans]

    def tip(self, size: int) -> tree.Tip:
        return tree.Tip(size, self.hash(Span(0, size)))

    def _subtree(self, span: Span) -> bytes:
        if span in self.nodes:
            return self.nodes[span]
        width, offset = span.end - span.start, span.start % _TILE
        row = self.tiles.get(span.start - offset, [])[offset : offset + width]
        if len(row) < width:
            raise DamageError(f"a hash within leaves {span.start} to {span.end - 1} is missing")
        while len(row) > 1:
            row = tree.hash_pairs(row)
        return row[0]


def fold(
    user_id: UUID, frontier: tree.Frontier, leaves: Sequence[bytes]
) -> tuple[tree.Frontier, list[Node]]:
    """Append leaves to a tree. Returns its new frontier, and the nodes to `add`."""
    grown, levels = frontier.fold(leaves)
    return grown, [
        (user_id, level, position, node)
        for level, row in enumerate(levels[LOWEST_LEVEL:], LOWEST_LEVEL)
        for position, node in enumerate(row, frontier.size >> level)
    ]


def add(db: Connection, nodes: Sequence[Node]) -> None:
    if nodes:
        columns = {"user_id": "uuid", "level": "int4", "position": "int8", "hash": "bytea"}
        copy_in(db, "nodes", columns, nodes)


def read(db: Connection, wanted: Mapping[UUID, Iterable[Span]]) -> dict[UUID, StoredTree]:
    """Fetch what it takes to hash these spans of these logs."""
    user_ids = list(wanted)
    places = [
        (number, level, position)
        for number, spans in enumerate(wanted.values(), 1)
        for level, position in _places(spans)
    ]
    trees: dict[UUID, StoredTree] = defaultdict(StoredTree)
    if not places:
        return trees
    numbers, levels, positions = map(list, zip(*places, strict=True))
    found = fetch(
        db,
        """
        SELECT number, level, position, CASE level
            WHEN 0 THEN (
                SELECT string_agg(leaf_hash, '' ORDER BY leaf_index) FROM memories
                WHERE user_id = (CAST(:user_ids AS uuid[]))[number]
                  AND leaf_index >= wanted.position AND leaf_index < wanted.position + :tile)
            ELSE (
                SELECT hash FROM nodes WHERE user_id = (CAST(:user_ids AS uuid[]))[number]
                  AND level = wanted.level AND position = wanted.position)
            END
        FROM unnest(CAST(:numbers AS int[]), CAST(:levels AS int[]), CAST(:positions AS bigint[]))
             wanted (number, level, position)
        """,
        user_ids=user_ids,
        numbers=numbers,
        levels=levels,
        positions=positions,
        tile=_TILE,
    )
    for number, level, position, hashes in found:
        stored = trees[user_ids[number - 1]]
        if level == 0:
            stored.tiles[position] = tree.split_hashes(hashes or b"")
        elif hashes is not None:
            stored.nodes[Span(position << level, position + 1 << level)] = hashes
    return trees


def _places(spans: Iterable[Span]) -> set[tuple[int, int]]:
    """The level and position of each node needed. Level 0 stands for a tile of leaves."""
    places = set()
    for span in spans:
        for start, end in tree.complete_subtrees(span):
            level = (end - start).bit_length() - 1
            is_stored = level >= LOWEST_LEVEL
            places.add((level, start >> level) if is_stored else (0, start - start % _TILE))
    return places
