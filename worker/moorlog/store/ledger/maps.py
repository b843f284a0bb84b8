"""The stored map, in its last few versions.

A change adds new rows for the tiles that it touches, each marked with the ledger's size before the
change. So the map at size `n` is made of each tile's newest row with `since < n`.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from sqlalchemy import Connection

from moorlog.proof.ledger_map import MapPath
from moorlog.proof.map_tiles import MapPart, ReadTiles
from moorlog.store.database import copy_in, fetch, run

# A reader's node may be this many commits behind, and still get a path at the tip that it holds.
KEPT_VERSIONS = 16

_USUAL_DEPTH = 8  # in tiles; of a million tags, about two hundred lie deeper


def reader(db: Connection, size: int) -> ReadTiles:
    return partial(_read, db, size)


def _read(db: Connection, size: int, names: Sequence[str]) -> Mapping[str, bytes]:
    rows = fetch(
        db,
        """
        SELECT wanted, slots FROM unnest((SELECT CAST(:names AS text[]))) wanted, LATERAL (
            SELECT slots FROM ledger_map WHERE name = wanted AND since < :size
            ORDER BY name DESC, since DESC LIMIT 1) newest
        """,
        names=list(names),
        size=size,
    )
    return dict(rows)


def path(db: Connection, size: int, root: bytes, tag: bytes) -> MapPath:
    """In one query, nearly always."""
    ahead = _read(db, size, [tag.hex()[:depth] for depth in range(_USUAL_DEPTH)])

    def read(names: Sequence[str]) -> Mapping[str, bytes]:
        return ahead if len(names[0]) < _USUAL_DEPTH else _read(db, size, names)

    return MapPart(root, [tag], read).path(tag)


class Change:
    """The making of the map's next version. It takes tags in their order, a part at a time."""

    def __init__(self, db: Connection, since: int, root: bytes) -> None:
        self._db, self._since, self.root = db, since, root
        self._last_way: str | None = None

    def load(self, tags: Iterable[bytes]) -> MapPart:
        return MapPart(self.root, tags, reader(self._db, self._since + 1))

    def store(self, part: MapPart) -> None:
        self.root, changed = part.finish()
        if self._last_way is not None:  # two parts share only tiles on the way to the first's end
            names = [self._last_way[:depth] for depth in range(len(self._last_way) + 1)]
            run(
                self._db,
                "DELETE FROM ledger_map WHERE name = ANY(CAST(:names AS text[])) AND since = :n",
                names=[name for name in names if name in changed],
                n=self._since,
            )
        rows = ((self._since, *tile) for tile in changed.items())
        copy_in(self._db, "ledger_map", {"since": "int8", "name": "text", "slots": "bytea"}, rows)
        self._last_way = max(changed, default=self._last_way)


def oldest(db: Connection) -> int:
    """The smallest size of the ledger at which the map is kept."""
    return int(run(db, "SELECT oldest_map FROM ledger").scalar_one())


def prune(db: Connection) -> None:
    """Drop the rows that only versions older than the kept ones have."""
    kept = "SELECT to_count FROM ledger_batches ORDER BY to_count DESC OFFSET :newer LIMIT 1"
    size, before = run(db, kept, newer=KEPT_VERSIONS - 1).scalar(), oldest(db)
    if size and size > before:
        run(
            db,
            """
            DELETE FROM ledger_map WHERE ctid = ANY(ARRAY(
                SELECT unnest(ARRAY(SELECT ctid FROM ledger_map
                                    WHERE name = newer.name AND since < newer.since))
                FROM ledger_map newer WHERE since >= :before AND since < :size))
            """,
            before=before,
            size=size,
        )
        run(db, "UPDATE ledger SET oldest_map = :size", size=size)
