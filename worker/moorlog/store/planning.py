"""Steering Postgres's planner, for connections whose queries all look rows up by key.

Queues go from empty to full between two ANALYZEs, and a prepared plan outlives its table's size. A
scan that was cheap when it was planned would then be repeated for every log.
"""

from sqlalchemy import Connection, Engine, event

from moorlog.store.database import driver_of
from moorlog.store.pooling import Driver

_BY_INDEX = "SET {0} enable_seqscan = off; SET {0} jit = off"


def prefer_indexes(db: Connection) -> None:
    """For the rest of a transaction."""
    driver_of(db).execute(_BY_INDEX.format("LOCAL"))


def tune_for_requests(engine: Engine) -> None:
    _in_each_session(engine, _BY_INDEX.format("SESSION"))


def tune_for_sweeps(engine: Engine) -> None:
    """Planning a sweep's statements anew would take half the time of a small sweep."""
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
