"""Postgres's clock leaps a day ahead and comes back. Nothing may be the worse for it afterwards."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from moorlog.store import rate_limits, sign_ins
from moorlog.store.database import run
from tests.support.logs import query


@contextmanager
def a_day_ahead(stack):
    """A transaction that finds these two functions before Postgres's own."""
    with stack.engine.begin() as db:
        run(db, "CREATE SCHEMA ahead; SET LOCAL search_path = ahead, pg_catalog, public")
        for name in "now", "clock_timestamp":
            body = f"SELECT pg_catalog.{name}() + interval '1 day'"
            run(db, f"CREATE FUNCTION {name}() RETURNS timestamptz LANGUAGE sql AS $${body}$$")
        assert run(db, "SELECT now()").scalar() > datetime.now(UTC) + timedelta(hours=23)
        yield db


def in_five_minutes():
    return datetime.now(UTC) + timedelta(minutes=5)


def test_the_rate_limit_recovers_at_once_and_still_limits(stack):
    with a_day_ahead(stack) as db:
        assert rate_limits.take_turns(db, "owner", 2)
    with stack.engine.begin() as db:
        assert [rate_limits.take_turns(db, "owner", 2) for _ in range(3)] == [True, True, False]


def test_a_fresh_challenge_works_and_a_spent_one_stays_spent(stack):
    with stack.engine.begin() as db:
        assert sign_ins.spend_challenge(db, "spent", in_five_minutes())
    with a_day_ahead(stack) as db:
        was_accepted = sign_ins.spend_challenge(db, "fresh", in_five_minutes())
    with stack.engine.begin() as db:
        assert not sign_ins.spend_challenge(db, "spent", in_five_minutes())
    assert was_accepted


def test_only_expired_sign_ins_are_forgotten(stack):
    with stack.engine.begin() as db:
        live = sign_ins.start(db, in_five_minutes())
        sign_ins.start(db, datetime.now(UTC) - timedelta(seconds=1))
    with a_day_ahead(stack) as db:
        new = sign_ins.start(db, in_five_minutes())
    assert set(query(stack, "SELECT id FROM sign_ins")) == {(live,), (new,)}
