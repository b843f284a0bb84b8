"""One owner's requests wait behind each other, and not in front of anyone else's."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import pytest
from fastapi import HTTPException

from moorlog.api import agent, memories, shares
from moorlog.api.shares import Lane, Shares
from moorlog.crypto.hashes import user_id_of
from moorlog.memory import reading
from moorlog.proof.leaf import MAX_CONTENT_BYTES, MAX_METADATA_BYTES
from tests.support.logs import anchor, query, tamper, write
from tests.support.waiting import wait_for


def test_many_calls_at_once_for_one_owner_all_succeed(me):
    def work(number):
        receipt = me.remember(f"memory {number}." + " " * 100_000 * (number % 8 == 0))
        assert me.get(f"/v1/memories/{receipt['id']}").status_code == 200
        assert len(me.recall(f"memory {number}.", mode="substring")) == 1
        return receipt["leafIndex"]

    with ThreadPoolExecutor(64) as pool:
        assert sorted(pool.map(work, range(64))) == [*range(64)]


def test_an_owner_whose_writes_hang_leaves_threads_and_connections_for_others(api, me):
    me.remember("first")
    blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = :name"
    ((name,),) = query(api.stack, "SELECT current_database()")
    with ThreadPoolExecutor(50) as pool:
        with api.stack.engine.begin() as db:
            db.exec_driver_sql(f"SELECT FROM users WHERE id = '{user_id_of(me.owner)}' FOR UPDATE")
            writes = [pool.submit(me.remember, "waits") for _ in range(50)]
            wait_for(lambda: len(query(api.stack, blocked, name=name)) >= 2)
            assert api.caller().remember("a bystander's")["leafIndex"] == 0
            assert me.recall("") == ["first"]
            assert len(query(api.stack, blocked, name=name)) == 2
        assert sorted(each.result()["leafIndex"] for each in writes) == [*range(1, 51)]


def test_owners_take_turns():
    async def order():
        lane, served = Lane("calls", each=1, total=1), []

        async def call(owner):
            async with lane.turn(owner):
                served.append(owner)
                await asyncio.sleep(0)

        await asyncio.gather(*map(call, "aaaabbc"))
        return "".join(served)

    assert asyncio.run(order()) == "abcabaa"


def test_a_wait_that_is_too_long_is_refused_and_costs_no_turn(monkeypatch):
    monkeypatch.setattr(shares, "WAIT_SECONDS", 0)

    async def statuses(lane, owners):
        found = []
        async with AsyncExitStack() as held:
            for owner in owners:
                try:
                    await held.enter_async_context(lane.turn(owner))
                    found.append(200)
                except HTTPException as refusal:
                    assert refusal.headers == {"Retry-After": "1"}
                    found.append(refusal.status_code)
        return found

    async def twice():
        lane = Lane("calls", each=2, total=3)
        return [await statuses(lane, "aaabb") for _ in range(2)]

    assert asyncio.run(twice()) == [[200, 200, 429, 200, 503]] * 2


def test_an_owner_may_have_only_so_many_requests_open():
    async def fill(all_shares):
        async with AsyncExitStack() as held:
            for owner in ["a"] * shares.MAX_OPEN_REQUESTS + ["b"]:
                await held.enter_async_context(all_shares.opened(owner))
            with pytest.raises(HTTPException, match="429"):
                await held.enter_async_context(all_shares.opened("a"))

    for all_shares in [Shares()] * 2:
        asyncio.run(fill(all_shares))


def test_every_route_that_takes_a_body_or_reads_pages_has_a_lane_of_its_kind():
    lane_of = Shares().lane_of
    routes = [*memories.router.routes, *agent.router.routes]
    heavy = {route.name for route in routes if "POST" in route.methods or "list" in route.name}
    assert {route.name for route in routes if lane_of(route.name) is not lane_of("")} == heavy


@pytest.mark.parametrize("path", ["/v1/memories", "/v1/recall"])
def test_a_body_of_countless_values_is_refused(me, path):
    body = b'{"metadata":{"a":[%b{}]}}' % (b"{}," * 1_300_000)
    refused = me.request("POST", path, content=body)
    assert refused.status_code == 400 and "100,000 keys and values" in refused.text


def test_the_densest_memory_is_taken_and_fills_more_of_a_page(me):
    content = ('{"a":[],\\' * MAX_CONTENT_BYTES)[:MAX_CONTENT_BYTES]
    metadata = [{}] * (MAX_METADATA_BYTES // 3 - 3)
    me.remember(content, a=metadata)
    for _ in range(15):
        me.remember("small", a=metadata)
    first = me.get("/v1/memories").json()
    assert len(json.dumps(first)) < reading.PAGE_BYTES / 2
    second = me.get("/v1/memories", cursor=first["next"]).json()
    assert first["next"] and second["next"] is None
    listed = [
        (view["content"], view["metadata"]) for view in first["memories"] + second["memories"]
    ]
    assert listed == [(each, {"a": metadata}) for each in [content] + ["small"] * 15]


def test_a_missing_memory_is_an_error_and_not_the_end_of_a_page(api, me):
    write(api.stack, me.owner, 3)
    anchor(api.stack)  # or the sweeps of later tests would stall on it
    gone = "DELETE FROM memories WHERE user_id = :user_id AND leaf_index = 1"
    tamper(api.stack, gone, user_id=user_id_of(me.owner))
    answer = me.get("/v1/memories")
    assert answer.status_code == 500 and "memory 1 of" in answer.text
