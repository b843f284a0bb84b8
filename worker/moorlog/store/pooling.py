"""Working behind a pooler, such as PgBouncer, that may give each transaction another session."""

from functools import cached_property
from typing import Any

import psycopg
from psycopg.types.string import BytesBinaryDumper

from moorlog.store.arrays import ArrayDumper


class Driver(psycopg.Connection):
    """A connection that behaves the same with a pooler as without."""

    is_pooled = False
    _keeps_session = False

    @classmethod
    def open(cls, *arguments: Any, **parameters: Any) -> "Driver":
        driver = cls.connect(*arguments, **parameters)
        driver.adapters.register_dumper(list, ArrayDumper)
        driver.adapters.register_dumper(bytes, BytesBinaryDumper)  # or COPY takes one in Python
        # A pooler gives itself away by announcing a process id of its own making.
        if driver.execute("SELECT pg_backend_pid()").fetchone() != (driver.info.backend_pid,):
            driver.is_pooled = True
            driver.prepare_threshold = None  # the next session would not know the statement
        driver.rollback()
        return driver

    @cached_property
    def standing_cursor(self) -> psycopg.Cursor:
        """A cursor that repeats its last statement need not look up its adapters again."""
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
