"""A backlog that is over must cost nothing, though its table keeps the pages that it filled."""

import pytest

from moorlog.ops import metrics
from moorlog.store import clock
from moorlog.store.database import run
from moorlog.store.planning import prefer_indexes


def as_a_sweep_begins(db):
    prefer_indexes(db)  # as on all of a worker's connections
    clock.forget_future(db)


def as_prometheus_scrapes(db):
    list(metrics.measure(db))


@pytest.mark.parametrize("work", [as_a_sweep_begins, as_prometheus_scrapes])
def test_the_nearly_empty_table_is_not_scanned(stack, work):
    fill = """
        INSERT INTO appends (user_id, from_count, to_count, size)
        SELECT gen_random_uuid(), 0, 1, size FROM generate_series(1, 20000) size
    """
    with stack.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
        for statement in fill, "DELETE FROM appends WHERE size > 200", "VACUUM ANALYZE appends":
            run(db, statement)
    scans = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'appends'"
    with stack.engine.begin() as db:
        before = run(db, scans).scalar_one()
        work(db)
        assert run(db, scans).scalar_one() == before
