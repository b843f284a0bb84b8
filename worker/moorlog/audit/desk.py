"""What an audit or a restore works with.

Whatever grows with the deployment is kept in temporary tables, on one connection, and goes with it.
So memory stays bounded, and an interruption leaves nothing to clean up.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from uuid import UUID

from sqlalchemy import Connection, Engine

from moorlog.archive.bucket import Bucket
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.crypto.keys import MasterKeys
from moorlog.store.database import copy_in, keep_session, run

# A condition for queries that take `page`: a list of users' ids.
IN_PAGE = "user_id = ANY(CAST(:page AS uuid[]))"

_PAGE_SIZE = 1_000
_SPILL_BYTES = 4 * 1024 * 1024

_TABLES = """
SET jit = off;
CREATE TEMP TABLE findings (
    kind text, user_id uuid, leaf_index bigint, count bigint, object text, detail text);
CREATE INDEX ON findings (user_id, leaf_index);

-- The finalized accounts, and for each log that was checked, how it compares with its own.
CREATE TEMP TABLE tips (user_id uuid PRIMARY KEY, owner text, size bigint, root bytea, slot bigint);
CREATE TEMP TABLE verdicts (user_id uuid, size bigint, roots_agree boolean);

-- The archive's objects; then, if there is a key to open them with, what they hold.
CREATE TEMP TABLE objects (
    name text COLLATE "C" PRIMARY KEY, is_read boolean, fault text, why_foreign text);
CREATE INDEX ON objects (name) WHERE is_read IS NULL;
-- Where a run names the wrong owner, that key is `named`, and `owner` is the right one or null.
CREATE TEMP TABLE runs (
    id bigint, segment text, user_id uuid, owner text, named text,
    from_count bigint, to_count bigint, root_before bytea, root_after bytea);
CREATE INDEX ON runs (user_id, to_count);
CREATE TEMP TABLE copies (
    id bigserial, run bigint, user_id uuid, leaf_index bigint, checksum bigint,
    created_at timestamptz, leaf_hash bytea, data_key_id bigint, request_key bytea,
    iv bytea, metadata bytea, ciphertext bytea);
ALTER TABLE copies ALTER ciphertext SET STORAGE EXTERNAL;
CREATE INDEX ON copies (user_id, leaf_index);
CREATE TEMP TABLE archived_batches (
    user_id uuid, from_count bigint, to_count bigint, root bytea, tx_signature text, slot bigint);
CREATE INDEX ON archived_batches (user_id, to_count);
CREATE TEMP TABLE archived_keys (
    file text, opens boolean,
    user_id uuid, id bigint, master_key_id bytea, wrapped bytea, checksum bigint);
CREATE INDEX ON archived_keys (user_id);
CREATE TEMP TABLE archived_api_keys (
    segment text, id text, owner_pubkey text, digest bytea,
    created_at timestamptz, revoked_at timestamptz, made_with text);
CREATE TEMP TABLE archived_suspensions (
    id uuid, owner_pubkey text, suspended_at timestamptz, lifted_at timestamptz);
CREATE TEMP TABLE archived_write_offs (segment text);
"""


class Site(NamedTuple):
    """One deployment's three records of its logs."""

    engine: Engine
    bucket: Bucket
    gateway: Gateway
    program: Program
    master_keys: MasterKeys | None = None


# Called with the name of a stage, the work done in it, and the total.
OnProgress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Desk:
    db: Connection
    site: Site
    on_progress: OnProgress

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A transaction that sees one moment, whatever writers and workers do meanwhile."""
        with self.db.begin():
            run(self.db, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield self.db

    def pages(self, table: str, column: str = "user_id") -> Iterator[list[UUID]]:
        """The ids in a table, in order. Call it outside a transaction."""
        after = None
        while True:
            with self.db.begin():
                found = run(
                    self.db,
                    f"SELECT {column} FROM {table} WHERE {column} {'>' if after else '>='} :after "
                    "ORDER BY 1 LIMIT :limit",
                    after=after or UUID(int=0),
                    limit=_PAGE_SIZE,
                )
                page = list(found.scalars())
            if not page:
                return
            yield page
            after = page[-1]


@contextmanager
def open_desk(site: Site, on_progress: OnProgress) -> Iterator[Desk]:
    with own_session(site.engine) as db:
        with db.begin():
            run(db, _TABLES)
        yield Desk(db, site, on_progress)


@contextmanager
def own_session(engine: Engine) -> Iterator[Connection]:
    """A connection that never returns to the pool: its tables and its locks end with it."""
    with engine.connect() as db:
        keep_session(db)
        try:
            yield db
        finally:
            db.invalidate()


def try_lock(db: Connection, name: str) -> bool:
    with db.begin():
        return bool(run(db, "SELECT pg_try_advisory_lock(hashtext(:name))", name=name).scalar())


class Spill:
    """Rows on their way into a table. `columns` is as in SQL: "user_id uuid, size int8"."""

    def __init__(self, db: Connection, table: str, columns: str) -> None:
        self._db, self._table = db, table
        self._columns = dict(column.split() for column in columns.split(","))
        self._rows: list[Sequence[Any]] = []
        self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self.flush()

    def add(self, *row: Any, size: int = 512) -> None:
        self._rows.append(row)
        self._size += size
        if self._size >= _SPILL_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._rows:
            copy_in(self._db, self._table, self._columns, self._rows)
        self._rows, self._size = [], 0
