"""What Moorlog adds to psycopg's connection."""

from functools import cached_property
from typing import Any
from uuid import UUID

import msgspec
import psycopg
from psycopg.abc import Buffer
from psycopg.types.array import ListDumper


class _ArrayDumper(ListDumper):
    """psycopg spells an array item by item, which costs a sweep's worker 8% more CPU."""

    def dump(self, obj: list[Any]) -> Buffer | None:
        kinds = set(map(type, obj))
        if kinds == {bytes}:
            return ('{"\\\\x' + '","\\\\x'.join(map(bytes.hex, obj)) + '"}').encode()
        if kinds in ({int}, {UUID}) or (kinds == {str} and "".join(obj).isalnum()):
            # Where nothing needs an escape, JSON's arrays and Postgres's differ only in brackets.
            return b"{%b}" % msgspec.json.encode(obj)[1:-1]
        return super().dump(obj)


class Driver(psycopg.Connection):
    """Works the same behind a pooler, such as PgBouncer, that shares sessions among clients."""

    is_pooled = False
    _keeps_session = False

    @classmethod
    def open(cls, *arguments: Any, **parameters: Any) -> "Driver":
        driver = cls.connect(*arguments, **parameters)
        driver.adapters.register_dumper(list, _ArrayDumper)
        # A pooler announces a made-up process id, which is how it is recognised.
        if driver.execute("SELECT pg_backend_pid()").fetchone() != (driver.info.backend_pid,):
            driver.is_pooled = True
            driver.prepare_threshold = None  # the next session would not know the statement
        driver.rollback()
        return driver

    @cached_property
    def standing_cursor(self) -> psycopg.Cursor:
        """A new cursor looks up its adapters again, which costs `remember` up to 9% more CPU."""
        return self.cursor(binary=True)

    def keep_session(self) -> None:
        """Stay in one session until closed, for temporary tables and locks.

        A pooler takes a session back only between transactions, so each one's end begins the next.
        It discards a session that is left inside a transaction, so nothing leaks to other clients.
        """
        self._keeps_session = self.is_pooled

    def commit(self) -> None:
        if self._keeps_session:
            # A constraint that failed in the COMMIT itself would skip the BEGIN.
            self.execute("SET CONSTRAINTS ALL IMMEDIATE; COMMIT; BEGIN")
        else:
            super().commit()

    def rollback(self) -> None:
        if self._keeps_session:
            self.execute("ROLLBACK; BEGIN")
        else:
            super().rollback()
