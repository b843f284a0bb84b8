"""Stored subtree hashes, from which any root or proof follows in one query of O(log n) rows.

A tile is a run of up to 16 neighbouring hashes at every fourth level of the tree. The three levels
above it are rehashed when needed. The tiles of level 0 are not stored: `memories` has the leaves.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.errors import DamageError
from moorlog.proof import tree
from moorlog.proof.tree import HASH_SIZE, Span
from moorlog.store.database import fetch, run
from moorlog.store.rows import Rows

HEIGHT = 4
WIDTH = 1 << HEIGHT

_Place = tuple[int, int]  # a tile's level, and the position of its first hash in that level


class Growth(NamedTuple):
    """New hashes for one tile, from `position` in their level on."""

    user_id: UUID
    level: int
    position: int
    hashes: bytes


class StoredTree:
    """The part of one log's tree that was asked for."""

    def __init__(self) -> None:
        self.tiles: dict[_Place, bytes] = {}

    def hash(self, span: Span) -> bytes:
        subtrees = []
        for place, start, end in _cover(span):
            row = self.tiles.get(place, b"")[start:end]
            if len(row) < end - start:
                raise DamageError(f"a hash within leaves {span.start} to {span.end - 1} is missing")
            while len(row) > HASH_SIZE:
                row = tree.hash_pairs(row)
            subtrees.append(row)
        return tree.join(subtrees)

    def hashes(self, spans: Iterable[Span]) -> list[bytes]:
        return [self.hash(span) for span in spans]

    def tip(self, size: int) -> tree.Tip:
        return tree.Tip(size, self.hash(Span(0, size)))


@lru_cache(maxsize=4_096)  # most logs are short, so the same spans come up again and again
def _cover(span: Span) -> Sequence[tuple[_Place, int, int]]:
    """For each of a span's complete subtrees, the tile and the bytes of it that lie beneath."""
    cover = []
    for start, end in tree.complete_subtrees(span):
        level = ((end - start).bit_length() - 1) // HEIGHT * HEIGHT
        first, offset = (start >> level) // WIDTH * WIDTH, (start >> level) % WIDTH
        width = (end - start) >> level
        cover.append(((level, first), offset * HASH_SIZE, (offset + width) * HASH_SIZE))
    return cover


def fold(
    user_id: UUID, frontier: tree.Frontier, leaves: bytes
) -> tuple[tree.Frontier, list[Growth]]:
    """Append leaves to a tree. Returns its new frontier, and what to `add` to its tiles."""
    grown, levels = frontier.fold(leaves)
    return grown, [
        Growth(user_id, level, position, hashes)
        for level in range(HEIGHT, len(levels), HEIGHT)
        for position, hashes in _cut_at_tiles(frontier.size >> level, levels[level])
    ]


def _cut_at_tiles(position: int, row: bytes) -> Iterator[tuple[int, bytes]]:
    start = 0
    while start < len(row):
        room = WIDTH - position % WIDTH
        yield position, row[start : start + room * HASH_SIZE]
        position, start = position + room, start + room * HASH_SIZE


def add(db: Connection, growth: Sequence[Growth]) -> None:
    if not growth:
        return
    new = Rows("growth", "user_id uuid, level int, position bigint, hashes bytea", growth)
    run(
        db,
        f"""
        INSERT INTO tiles (user_id, level, position, hashes)
        SELECT user_id, level, position / {WIDTH} * {WIDTH}, hashes FROM {new}
        ON CONFLICT (user_id, level, position)
        DO UPDATE SET hashes = tiles.hashes || excluded.hashes
        """,
        **new.values,
    )


def query_with(leaves: str) -> str:
    """The query for `read`, given one for the leaves of a tile from `wanted.position` on."""
    # The sub-selects hide the arrays' lengths from Postgres, or it would plan anew for each call.
    return f"""
        SELECT CASE level
            WHEN 0 THEN (SELECT string_agg(leaf_hash, '') FROM ({leaves}) leaves)
            ELSE (
                SELECT hashes FROM tiles WHERE user_id = (CAST(:user_ids AS uuid[]))[number]
                  AND level = wanted.level AND position = wanted.position)
            END
        FROM unnest((SELECT CAST(:numbers AS int[])), (SELECT CAST(:levels AS int[])),
                    (SELECT CAST(:positions AS bigint[])))
             WITH ORDINALITY wanted (number, level, position, turn)
        ORDER BY turn
    """


_READ = query_with(
    f"""
    SELECT leaf_hash FROM memories WHERE user_id = (CAST(:user_ids AS uuid[]))[number]
      AND leaf_index >= wanted.position AND leaf_index < wanted.position + {WIDTH}
    ORDER BY leaf_index
    """
)


def leads_to(db: Connection, user_id: UUID, tip: tree.Tip) -> bool:
    """Whether `tip` is a prefix of this log. False if its hashes don't reach that far."""
    try:
        return read(db, {user_id: [Span(0, tip.size)]})[user_id].tip(tip.size) == tip
    except DamageError:
        return False


def read(
    db: Connection, wanted: Mapping[UUID, Iterable[Span]], query: str = _READ
) -> dict[UUID, StoredTree]:
    """Fetch what it takes to hash these spans of these logs."""
    trees = [StoredTree() for _ in wanted]
    places = [
        (number, *place)
        for number, spans in enumerate(wanted.values(), 1)
        for place in {place for span in spans for place, _, _ in _cover(span)}
    ]
    if places:
        numbers, levels, positions = map(list, zip(*places, strict=True))
        found = fetch(
            db, query, user_ids=list(wanted), numbers=numbers, levels=levels, positions=positions
        )
        for (number, level, position), (hashes,) in zip(places, found, strict=True):
            trees[number - 1].tiles[level, position] = hashes or b""
    return dict(zip(wanted, trees, strict=True))
