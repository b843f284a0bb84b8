"""The ledger's entries, and the tree over them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.errors import DamageError
from moorlog.proof import tree
from moorlog.proof.ledger import decode_checkpoint, hash_entry, is_checkpoint, is_head
from moorlog.proof.ledger_map import EMPTY_HASH
from moorlog.proof.tree import EMPTY_TIP, Frontier, Span, Tip
from moorlog.store import tiles
from moorlog.store.database import copy_in, fetch, run

# What the ledger goes by wherever a log goes by its user's id.
LEDGER_ID = UUID(int=0)

_COLUMNS = {
    "position": "int8",
    "to_count": "int8",
    "user_id": "uuid",
    "entry": "bytea",
    "consistency": "bytea",
}
_COUNT = slice(33, 41)  # in a checkpoint
_READ_TILES = tiles.query_with(
    f"""
    SELECT sha256(decode('00', 'hex') || entry) AS leaf_hash FROM ledger_entries
    WHERE position >= wanted.position AND position < wanted.position + {tiles.WIDTH}
    ORDER BY position
    """
)


class Entry(NamedTuple):
    user_id: UUID | None  # a head has none
    entry: bytes
    consistency: bytes = b""  # its hashes, end to end


def as_rows(
    start: int, entries: Iterable[tuple[UUID | None, bytes, bytes]]
) -> Iterator[tuple[object, ...]]:
    """With the columns of `ledger_entries`."""
    for position, (user_id, entry, proof) in enumerate(entries, start):
        yield position, int.from_bytes(entry[_COUNT]) if user_id else None, user_id, entry, proof


def append(db: Connection, frontier: Frontier, entries: Sequence[Entry]) -> Frontier:
    copy_in(db, "ledger_entries", _COLUMNS, as_rows(frontier.size, entries))
    leaves = b"".join([hash_entry(each.entry) for each in entries])
    grown, growth = tiles.fold(LEDGER_ID, frontier, leaves)
    tiles.add(db, growth)
    return grown


def read(db: Connection, span: Span) -> list[Entry]:
    rows = fetch(
        db,
        """
        SELECT user_id, entry, consistency FROM ledger_entries
        WHERE position >= :start AND position < :end ORDER BY position
        """,
        start=span.start,
        end=span.end,
    )
    if len(rows) != span.end - span.start:
        raise DamageError(f"one of the ledger's entries {span.start} to {span.end - 1} is missing")
    return list(map(Entry._make, rows))


def read_tree(db: Connection, spans: Iterable[Span]) -> tiles.StoredTree:
    return tiles.read(db, {LEDGER_ID: spans}, _READ_TILES)[LEDGER_ID]


def read_frontier(db: Connection, tip: Tip) -> Frontier:
    subtrees = tree.complete_subtrees(Span(0, tip.size))
    frontier = Frontier(tip.size, read_tree(db, subtrees).hashes(subtrees))
    if frontier.tip != tip:
        raise DamageError(f"the ledger's stored hashes do not lead to its root at {tip.size}")
    return frontier


def read_map_root(db: Connection, size: int) -> bytes:
    """From the head that ends the ledger at this size."""
    if size == 0:
        return EMPTY_HASH
    (last,) = read(db, Span(size - 1, size))
    if not is_head(last.entry):
        raise DamageError(f"the ledger's entry {size - 1} is not a head")
    return last.entry[1:]


def find(db: Connection, user_id: UUID, count: int) -> int | None:
    """The position of a log's checkpoint at this length."""
    sql = "SELECT position FROM ledger_entries WHERE user_id = :user_id AND to_count = :count"
    return run(db, sql, user_id=user_id, count=count).scalar()


def newest_tips(db: Connection, user_ids: Sequence[UUID], size: int) -> list[Tip]:
    """Each log's tip in the first `size` entries."""
    rows = fetch(
        db,
        """
        SELECT (SELECT entry FROM ledger_entries WHERE user_id = log.id AND position < :size
                ORDER BY to_count DESC LIMIT 1)
        FROM unnest(CAST(:user_ids AS uuid[])) WITH ORDINALITY log (id, turn) ORDER BY turn
        """,
        user_ids=list(user_ids),
        size=size,
    )
    return [decode_checkpoint(it).tip if it and is_checkpoint(it) else EMPTY_TIP for (it,) in rows]
