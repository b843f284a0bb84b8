"""Making the scratch tables, and filling and paging through them.

They belong to one connection and end with it. So the process's memory stays bounded, and an
interruption leaves nothing to clean up.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self
from uuid import UUID

import psycopg
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from moorlog.store.database import copy_in, keep_session, run

# A condition for queries that take `page`: a list of users' ids.
IN_PAGE = "user_id = ANY(CAST(:page AS uuid[]))"

_PAGE_SIZE = 1_000
_BUFFER_BYTES = 4 * 1024 * 1024

_COLUMNS = {
    "findings": "kind text, user_id uuid, leaf_index int8, count int8, object text, detail text",
    # Each log's finalized tip on the chain; and for each log in Postgres, how it compares with it.
    "tips": "user_id uuid PRIMARY KEY, owner text, size int8, root bytea, slot int8",
    "verdicts": "user_id uuid, size int8, roots_agree bool",
    # The archive's objects. The other tables hold their contents, if there is a key to open them.
    "objects": """
        name text COLLATE "C" PRIMARY KEY, size int8, version text, is_read bool, fault text,
        why_foreign text, is_old bool, is_skipped bool, first_entry int8, past_entry int8""",
    # The members of each pack that Postgres does not know.
    "replaced": "name text, pack text",
    # Where a run names the wrong owner, that key is `named`, and `owner` is the right one or null.
    "runs": """
        id int8, segment text, user_id uuid, owner text, named text, from_count int8, to_count int8,
        root_before bytea, root_after bytea""",
    # A restore adds Postgres's own rows, which are `is_held`, and may have a `fault`.
    "copies": """
        run int8, user_id uuid, leaf_index int8, checksum int8, created_at timestamptz,
        leaf_hash bytea, data_key_id int8, request_key bytea, is_held bool, fault text,
        version int2, is_record bool, wrapped_key bytea, erased_by bytea,
        iv bytea, metadata bytea, ciphertext bytea""",
    # The key files' slots. Without the root secret, only the file and the tag are known. A restore
    # adds the keys that Postgres holds, which have no file.
    "slots": """
        file text, tag bytea, user_id uuid, leaf_hash bytea, data_key_id int8, wrapped_key bytea""",
    # What each erasure record says: a row for each id that it names, or one with its `before`.
    "records": """
        user_id uuid, record bytea, leaf_index int8, created_at timestamptz, named bytea,
        before int8""",
    "archived_batches": """
        user_id uuid, from_count int8, to_count int8, root bytea, tx_signature text, slot int8""",
    "archived_earlier_batches": """
        registry_number int4, user_id uuid, from_count int8, to_count int8, merkle_root bytea,
        tx_signature text, slot int8""",
    "archived_keys": """
        file text, opens bool, user_id uuid, id int8, master_key_id bytea, wrapped bytea,
        checksum int8""",
    "archived_api_keys": """
        segment text, id text, owner_pubkey text, digest bytea, created_at timestamptz,
        revoked_at timestamptz, made_with text, can_erase bool""",
    "archived_suspensions": """
        id uuid, owner_pubkey text, suspended_at timestamptz, lifted_at timestamptz""",
    "archived_tenants": """
        id text, label text, namespace bytea, created_at timestamptz, max_users int8,
        max_bytes int8, changed_at timestamptz""",
    "archived_names": """
        file text, user_id uuid, owner_pubkey text, tenant_id text, encrypted bytea""",
    "archived_write_offs": "segment text",
    # The shared ledger: the archive's objects and their entries; every batch that Postgres or the
    # archive has; and the batches and entries that lead to the chain's tip.
    "ledger_parts": """
        id int8, from_count int8, root_before bytea, to_count int8, root bytea, start int8,
        length int8""",
    "archived_entries": """
        part int8, position int8, to_count int8, user_id uuid, entry bytea, consistency bytea""",
    "known_batches": """
        from_count int8, root_before bytea, to_count int8, root bytea, is_archived bool,
        is_final bool, tx_signature text, slot int8""",
    "true_batches": """
        from_count int8, root_before bytea, to_count int8, root bytea, is_archived bool,
        tx_signature text, slot int8""",
    "true_entries": "position int8, to_count int8, user_id uuid, entry bytea, consistency bytea",
}
_TUNING = """
    SET jit = off;
    CREATE INDEX ON findings (user_id, leaf_index);
    CREATE INDEX ON objects (name) WHERE is_read IS NULL;
    CREATE INDEX ON runs (user_id, to_count);
    CREATE INDEX ON copies (user_id, leaf_index);
    CREATE INDEX ON slots (tag);
    CREATE INDEX ON records (user_id, named);
    CREATE INDEX ON records (user_id, before) WHERE before IS NOT NULL;
    CREATE INDEX ON archived_batches (user_id, to_count);
    CREATE INDEX ON archived_keys (user_id);
    CREATE INDEX ON known_batches (from_count);
    CREATE INDEX ON known_batches (to_count);
    CREATE INDEX ON true_batches (to_count);
    CREATE INDEX ON true_entries (position);
    CREATE INDEX ON true_entries (user_id);
    ALTER TABLE copies ALTER ciphertext SET STORAGE EXTERNAL
"""


@contextmanager
def own_session(engine: Engine) -> Iterator[Connection]:
    """A connection that never returns to the pool, so that its tables and its locks end with it."""
    with engine.connect() as db:
        keep_session(db)
        try:
            yield db
        finally:
            # The server ends a session some time after it is closed, and the next may be quicker.
            with suppress(DBAPIError, psycopg.Error):
                if not (db.invalidated or db.in_transaction()):
                    run(db, "SELECT pg_advisory_unlock_all()")
            db.invalidate()


def try_lock(db: Connection, name: str) -> bool:
    """The lock lasts as long as the connection."""
    with db.begin():
        return bool(run(db, "SELECT pg_try_advisory_lock(hashtext(:name))", name=name).scalar())


def lock(db: Connection, name: str) -> None:
    """The same, waiting for it."""
    with db.begin():
        run(db, "SELECT pg_advisory_lock(hashtext(:name))", name=name)


def create(db: Connection) -> None:
    tables = (f"CREATE TEMP TABLE {name} ({columns});" for name, columns in _COLUMNS.items())
    run(db, "".join(tables) + _TUNING)


def empty(db: Connection) -> None:
    run(db, f"TRUNCATE {', '.join(_COLUMNS)}")


def analyze(db: Connection) -> None:
    """Autovacuum can't see temporary tables, so the planner knows nothing of them until this."""
    run(db, f"ANALYZE {', '.join(_COLUMNS)}")


@contextmanager
def snapshot(db: Connection) -> Iterator[None]:
    """A transaction that sees one moment, whatever writers and workers do meanwhile."""
    with db.begin():
        run(db, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


def pages(db: Connection, query: str) -> Iterator[list[Any]]:
    """The rows of a query whose first column is a unique `user_id`, in its order.

    Each page is read in a transaction of its own, so the caller can make others in between.
    """
    after, comparison = UUID(int=0), ">="
    while True:
        with db.begin():
            sql = f"SELECT * FROM ({query}) q WHERE user_id {comparison} :after ORDER BY 1 LIMIT :n"
            page = list(run(db, sql, after=after, n=_PAGE_SIZE))
        if not page:
            return
        yield page
        after, comparison = page[-1].user_id, ">"


class CopyBuffer:
    """Rows on their way into a scratch table, with a value for each of its columns."""

    def __init__(self, db: Connection, table: str) -> None:
        self._db, self._table = db, table
        self._columns = dict(column.split()[:2] for column in _COLUMNS[table].split(","))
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
        if self._size >= _BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._rows:
            copy_in(self._db, self._table, self._columns, self._rows)
        self._rows, self._size = [], 0


class CopyBuffers(dict[str, CopyBuffer]):
    """One for each table that is asked for."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def __missing__(self, table: str) -> CopyBuffer:
        return self.setdefault(table, CopyBuffer(self._db, table))

    def flush(self) -> None:
        for each in self.values():
            each.flush()
