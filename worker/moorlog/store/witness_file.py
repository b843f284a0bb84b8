"""All that a witness keeps but its evidence, in one SQLite file. It needs no Postgres."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from moorlog.errors import DamageError

_TABLES = """
    PRAGMA journal_mode = WAL;
    -- A crash may lose the last commits, which are then replayed, but never leaves half of one.
    PRAGMA synchronous = NORMAL;
    PRAGMA journal_size_limit = 16000000;
    CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value);
    CREATE TABLE IF NOT EXISTS runs (start INTEGER PRIMARY KEY, entries BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS subtrees (
        stop INTEGER, start INTEGER, hash BLOB NOT NULL, PRIMARY KEY (stop, start)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS map_pages (id INTEGER PRIMARY KEY, nodes BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS findings (
        kind TEXT, entry INTEGER, earlier INTEGER, PRIMARY KEY (kind, entry)
    ) WITHOUT ROWID;
"""


class WitnessFile:
    """Changes are kept at `commit`, all together. One thread uses it, and others open their own."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._run = db.execute
        self.commit, self.rollback = db.commit, db.rollback

    def number(self, name: str) -> int:
        return int(self.text(name) or 0)

    def text(self, name: str) -> str | None:
        row = self._run("SELECT value FROM state WHERE name = ?", [name]).fetchone()
        return None if row is None else str(row[0])

    def set(self, **values: int | str) -> None:
        for pair in values.items():
            self._run("REPLACE INTO state VALUES (?, ?)", pair)

    def run_at(self, index: int) -> tuple[int, bytes]:
        """The run of entries that holds this index, and the index of its first."""
        query = "SELECT start, entries FROM runs WHERE start <= ? ORDER BY start DESC LIMIT 1"
        start, entries = self._one(query, index)
        return start, entries

    def put_run(self, start: int, entries: bytes) -> None:
        self._run("REPLACE INTO runs VALUES (?, ?)", (start, entries))

    def subtree(self, start: int, stop: int) -> bytes:
        query = "SELECT hash FROM subtrees WHERE stop = ? AND start = ?"
        return bytes(self._one(query, stop, start)[0])

    def add_subtrees(self, subtrees: Iterable[tuple[int, int, bytes]]) -> None:
        for start, stop, subtree in subtrees:
            self._run("INSERT INTO subtrees VALUES (?, ?, ?)", (stop, start, subtree))

    def drop_from(self, index: int) -> None:
        """Drop the entries from this index on. A run must start there."""
        self._run("DELETE FROM runs WHERE start >= ?", [index])
        self._run("DELETE FROM subtrees WHERE stop > ?", [index])

    def map_page(self, page: int) -> bytes | None:
        row = self._run("SELECT nodes FROM map_pages WHERE id = ?", (page,)).fetchone()
        return None if row is None else row[0]

    def put_map_page(self, page: int | None, nodes: bytes) -> int:
        """Returns its id, which is a new one for None."""
        if page is None:
            return self._run("INSERT INTO map_pages (nodes) VALUES (?)", (nodes,)).lastrowid or 0
        self._run("UPDATE map_pages SET nodes = ? WHERE id = ?", (nodes, page))
        return page

    def add_finding(self, kind: str, entry: int, earlier: int | None) -> bool:
        """False if it is there already."""
        query = "INSERT OR IGNORE INTO findings VALUES (?, ?, ?)"
        return self._run(query, (kind, entry, earlier)).rowcount == 1

    def drop_finding(self, kind: str, entry: int) -> None:
        self._run("DELETE FROM findings WHERE kind = ? AND entry = ?", (kind, entry))

    def findings(self, kind: str, limit: int) -> list[tuple[int, int]]:
        """The first of this kind: each one's entry, and the earlier entry that it goes against."""
        query = "SELECT entry, earlier FROM findings WHERE kind = ? ORDER BY entry LIMIT ?"
        return self._run(query, (kind, limit)).fetchall()

    def count_findings(self) -> dict[str, int]:
        return dict(self._run("SELECT kind, count(*) FROM findings GROUP BY kind"))

    def _one(self, query: str, *values: int) -> sqlite3.Row:
        row: sqlite3.Row | None = self._run(query, values).fetchone()
        if row is None:
            raise sqlite3.DatabaseError("a row is missing")
        return row


@contextmanager
def open_file(path: Path, *, read_only: bool = False) -> Iterator[WitnessFile]:
    address = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
    db = None
    try:
        db = sqlite3.connect(address, uri=True)
        if not read_only:
            db.executescript(_TABLES)
        yield WitnessFile(db)
    except sqlite3.Error as error:
        raise DamageError(
            f"{path} can't be used: {error}. If it is damaged, move it away to start afresh"
        ) from None
    finally:
        if db is not None:
            db.close()
