"""Connections to Postgres."""

import select
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any
from uuid import UUID, uuid4

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format, TransactionStatus
from sqlalchemy import Connection, CursorResult, Engine, Row, create_engine, event, text
from sqlalchemy.exc import InvalidatePoolError
from sqlalchemy.pool import ConnectionPoolEntry

from moorlog.errors import InputError
from moorlog.proof.strict_json import parse_stored
from moorlog.store.driver import Driver

_DEFAULTS = {"connect_timeout": "10", "application_name": "moorlog", "client_encoding": "utf8"}

AnyRow = Row[*tuple[Any, ...]]

# A condition for queries that take `only`: one user's id, or None for every user.
IN_SCOPE = "(CAST(:only AS uuid) IS NULL OR user_id = :only)"

_TRUSTED_SECONDS = 1
_statement = lru_cache(maxsize=512)(text)


def connect(url: str, **engine_options: Any) -> Engine:
    """libpq reads the address itself, so one works here exactly if it works in `psql`."""
    try:
        parameters: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise InputError("MOORLOG_DATABASE_URL is not a valid Postgres address") from None
    engine = create_engine(
        "postgresql+psycopg://",
        connect_args=parameters,
        hide_parameters=True,
        json_deserializer=lambda stored: parse_stored(stored.decode()),
        **engine_options,
    )
    event.listen(engine, "do_connect", lambda _, __, given, named: Driver.open(*given, **named))
    event.listen(engine, "do_execute", _choose_format)
    event.listen(engine, "checkout", _replace_if_dead)
    return engine


def _replace_if_dead(driver: Driver, entry: ConnectionPoolEntry, _proxy: object) -> None:
    """Like `pool_pre_ping`, whose round trip would cost `remember` a third more CPU.

    This pings only a connection that has been idle, or that has something to read on its socket,
    as it does once the server has ended its session.
    """
    now = time.monotonic()
    idle, entry.info["taken_at"] = now - entry.info.get("taken_at", now), now
    try:
        (socket := select.poll()).register(driver, select.POLLIN)
        if idle > _TRUSTED_SECONDS or socket.poll(0):
            driver.execute("SELECT")
            driver.commit()  # a rollback would drop the prepared statements
    except psycopg.Error:
        raise InvalidatePoolError from None


def _choose_format(cursor: psycopg.Cursor, _sql: str, _parameters: Any, context: Any) -> None:
    if context is not None and context.execution_options.get("binary"):
        cursor.format = Format.BINARY


def keep_session(db: Connection) -> None:
    """For a connection that holds temporary tables or locks, and is closed afterwards."""
    driver_of(db).keep_session()


def run(db: Connection, sql: str, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
    return db.execute(_statement(sql), parameters)


def fetch(db: Connection, sql: str, **parameters: Any) -> Sequence[tuple[Any, ...]]:
    """Many rows, in Postgres's binary format. As text, a wide sweep takes a fifth more CPU."""
    return db.execute(_statement(sql), parameters, execution_options={"binary": True}).all()


def run_alone(engine: Engine, sql: str, parameters: Mapping[str, Any]) -> tuple[Any, ...] | None:
    """One statement as its own transaction, and its first row.

    It goes straight to psycopg, since through SQLAlchemy `remember` takes 40% more CPU.
    """
    with closing(engine.raw_connection()) as lent:
        driver = lent.driver_connection
        assert isinstance(driver, Driver)
        driver.autocommit = True
        try:
            return driver.standing_cursor.execute(sql, parameters).fetchone()
        finally:
            if driver.info.transaction_status == TransactionStatus.IDLE:
                driver.autocommit = False
            else:
                lent.invalidate()


def stream(
    db: Connection, sql: str, at_once: int = 2_000, **parameters: Any
) -> Iterator[tuple[Any, ...]]:
    """A result of any size, through a cursor in the caller's transaction."""
    with driver_of(db).cursor(f"stream_{uuid4().hex}", binary=True) as cursor:
        cursor.itersize = at_once
        yield from cursor.execute(str(text(sql).compile(db)).encode(), parameters)


def per_log(rows: Iterable[tuple[Any, ...]], user_ids: Iterable[UUID]) -> Iterator[Iterator[Any]]:
    """Split rows that begin with a user's id into each user's, without the id.

    Both must be in the same order, and each user's rows must be read before the next user's.
    """
    logs = groupby(rows, itemgetter(0))
    found, its_rows = next(logs, (None, ()))
    for user_id in user_ids:
        yield (row[1:] for row in (its_rows if found == user_id else ()))
        if found == user_id:
            found, its_rows = next(logs, (None, ()))


def copy_in(
    db: Connection, table: str, columns: dict[str, str], rows: Iterable[Sequence[Any]]
) -> None:
    """Binary COPY, inside the caller's transaction. `columns` maps each name to its type."""
    statement = f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT binary)"
    with driver_of(db).cursor() as cursor, cursor.copy(statement.encode()) as copy:
        copy.set_types(list(columns.values()))
        for row in rows:
            copy.write_row(row)


def driver_of(db: Connection) -> Driver:
    driver = db.connection.driver_connection
    assert isinstance(driver, Driver)
    return driver


def is_refusal(error: psycopg.Error) -> bool:
    """Whether Postgres refused a statement, which then changed nothing.

    After any other failure, such as a lost connection, the statement may have committed.
    """
    return error.diag.severity_nonlocalized == "ERROR"


def describe_failure(error: Exception) -> str:
    """The driver's first line. The rest may quote a row."""
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
