"""Steering Postgres's planner, for connections whose queries all look rows up by key.

A queue can go from empty to full between two ANALYZEs, and a prepared statement keeps its plan. So
a table scan that was chosen while the table was small would go on being run, once for every log.
"""

from sqlalchemy import Connection, Engine, event

from moorlog.store.database import driver_of
from moorlog.store.driver import Driver

_BY_INDEX = "SET {0} enable_seqscan = off; SET {0} jit = off"


def prefer_indexes(db: Connection) -> None:
    """For the rest of a transaction."""
    driver_of(db).execute(_BY_INDEX.format("LOCAL"))


def stop_at_first_row(db: Connection) -> None:
    """For the rest of a transaction. A bitmap scan finds every row before it gives the first."""
    driver_of(db).execute("SET LOCAL enable_bitmapscan = off")


def tune_for_requests(engine: Engine) -> None:
    _in_each_session(engine, _BY_INDEX.format("SESSION"))


def tune_for_sweeps(engine: Engine) -> None:
    """Also keeps plans: making them anew costs a sweep of 300 logs an eighth more CPU."""
    tune_for_requests(engine)
    _in_each_session(engine, "SET plan_cache_mode = force_generic_plan")

    @event.listens_for(engine, "begin")
    def behind_a_pooler(db: Connection) -> None:
        if driver_of(db).is_pooled:
            prefer_indexes(db)


def _in_each_session(engine: Engine, settings: str) -> None:
    """Not behind a pooler, which shares its sessions with others, and keeps no plans for us."""

    @event.listens_for(engine, "connect")
    def apply(driver: Driver, _entry: object) -> None:
        if not driver.is_pooled:
            driver.execute(settings)
            driver.commit()
