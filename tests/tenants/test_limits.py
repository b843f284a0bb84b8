"""Rate limits and shares, for a tenant and for each of its users."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from types import SimpleNamespace

import pytest
from fastapi import HTTPException
from sqlalchemy import event

from moorlog.api import shares
from moorlog.api.callers import check_model_rate
from moorlog.api.grouping import Grouped
from moorlog.api.shares import Lane
from moorlog.auth.credentials import Authenticator, Presented
from moorlog.auth.rates import Limiter, RateLimitError
from moorlog.crypto.hashes import user_id_of
from moorlog.settings import ApiSettings
from moorlog.store import rate_limits, users
from moorlog.store.access import Grant
from moorlog.store.database import run
from tests.support.logs import new_owner, query, vault_of
from tests.support.tenants import Backend
from tests.support.waiting import wait_for


def authenticator(api, **settings):
    env = {f"MOORLOG_{name.upper()}": str(value) for name, value in settings.items()}
    return Authenticator(vault_of(api.stack), ApiSettings.of(api.stack.env | env))


def test_a_user_has_a_limit_and_so_has_their_tenant(api):
    backend, other = Backend.create(api), Backend.create(api)
    checker = authenticator(api, rate_limit=2, tenant_rate_limit=5)

    def refusals(key, names):
        verdicts = checker.check_all([Presented(key, [name] if name else []) for name in names])
        return [str(each.refusal or "") for each in verdicts]

    own, shared = "the limit is 2 requests a minute", "the tenant's limit is 5 requests a minute"
    assert refusals(backend.key, "aaaabbcd") == ["", "", own, own, "", "", "", shared]
    assert refusals(backend.key, [None]) == [shared]
    assert refusals(other.key, "a") == [""]


def test_many_users_do_not_get_a_tenant_more_calls_to_the_model(api):
    settings = ApiSettings.of(api.stack.env | {"MOORLOG_TENANT_LLM_RATE_LIMIT": "2"})
    state = SimpleNamespace(vault=vault_of(api.stack), settings=settings)
    for tenant_id in "tenant:busy", "tenant:busy", "tenant:quiet":
        check_model_rate(state, Grant(new_owner(), 1, tenant_id=tenant_id))
    with pytest.raises(RateLimitError, match="the tenant's limit is 2"):
        check_model_rate(state, Grant(new_owner(), 1, tenant_id="tenant:busy"))


def test_a_group_of_requests_costs_two_queries_and_no_write(api):
    backend, checker, sent = Backend.create(api), authenticator(api), []
    requests = [Presented(backend.key, [f"u{number}"]) for number in range(64)]
    checker.check_all(requests[:1])

    def note(_db, _cursor, sql, *_):
        sent.append(sql.split()[0])

    event.listen(api.stack.engine, "before_cursor_execute", note)
    try:
        verdicts = checker.check_all([*requests, Presented("wrong", [])])
    finally:
        event.remove(api.stack.engine, "before_cursor_execute", note)
    assert sent == ["SELECT"] * 2
    assert [it.grant.owner for it in verdicts[:-1]] == [
        backend.user(f"u{n}").owner for n in range(64)
    ]
    assert [bool(each.refusal) for each in verdicts] == [False] * 64 + [True]


def test_processes_that_book_in_blocks_hold_a_caller_to_the_limit(api):
    processes, rng, caller, served = [Limiter() for _ in range(3)], random.Random(1), new_owner(), 0
    with api.stack.engine.begin() as db:
        # With the clock stopped, no turn comes free while the test runs.
        run(db, "CREATE SCHEMA stopped; SET LOCAL search_path = stopped, pg_catalog, public")
        run(
            db,
            "CREATE FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql AS 'SELECT now()'",
        )
        for _ in range(1_200):
            with suppress(RateLimitError):
                rng.choice(processes).take_turn(db, str(caller), 1_000)
                served += 1
        assert served == 1_000 + 3 * 9

        kept = "SELECT count(*) FROM rate_limits WHERE caller = :caller"
        rate_limits.forget_idle(db)
        assert run(db, kept, caller=str(caller)).scalar() == 1
        run(db, "UPDATE rate_limits SET booked_until = now() - interval '1 second'")
        rate_limits.forget_idle(db)
        assert run(db, kept, caller=str(caller)).scalar() == 0
        db.rollback()


def test_a_tenant_with_many_users_leaves_room_for_others(monkeypatch):
    monkeypatch.setattr(shares, "WAIT_SECONDS", 0)

    async def fill(lane):
        async with AsyncExitStack() as held:
            for number in range(64):
                assert not await held.enter_async_context(lane.turn(f"u{number}", "busy"))
            with pytest.raises(HTTPException, match="429"):
                await held.enter_async_context(lane.turn("one more", "busy"))
            assert not await held.enter_async_context(lane.turn("a user", "quiet"))
            assert not await held.enter_async_context(lane.turn("a wallet"))

    asyncio.run(fill(shares.Shares().lane_of("remember")))


def test_a_tenant_whose_writes_hang_leaves_connections_for_others(api):
    backend, other = Backend.create(api), Backend.create(api)
    callers = [backend.user(f"u{number}") for number in range(24)]
    blocked = """SELECT count(*) FROM pg_stat_activity
                 WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    with ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda caller: caller.remember("first"), callers))
        with api.stack.engine.begin() as db:
            users.lock(db, [user_id_of(caller.owner) for caller in callers])
            writes = [pool.submit(caller.remember, "waits") for caller in callers]
            wait_for(lambda: query(api.stack, blocked)[0][0] >= 3)
            assert [other.user("ada").remember("hi")["leafIndex"] for _ in range(3)] == [0, 1, 2]
            assert query(api.stack, blocked) == [(3,)]
        assert {each.result()["leafIndex"] for each in writes} == {1}


def test_tenants_take_turns():
    async def order():
        lane, served = Lane("calls", each=1, tenant=1, total=1), []

        async def call(user):
            async with lane.turn(user, user[0]):
                served.append(user[0])
                await asyncio.sleep(0)

        await asyncio.gather(*map(call, ["a1", "a2", "a3", "a4", "b1", "b2"]))
        return "".join(served)

    assert asyncio.run(order()) == "ababaa"


def test_a_failed_group_or_a_caller_who_left_harms_no_other():
    async def ask():
        grouped = Grouped(lambda numbers: [12 // number for number in numbers])
        failed = await asyncio.gather(*map(grouped.ask, [0, 1]), return_exceptions=True)
        left, *stayed = (asyncio.create_task(grouped.ask(number)) for number in (1, 2, 3))
        await asyncio.sleep(0)
        left.cancel()
        return [*map(type, failed), *await asyncio.gather(*stayed)]

    assert asyncio.run(ask()) == [ZeroDivisionError, ZeroDivisionError, 6, 4]
