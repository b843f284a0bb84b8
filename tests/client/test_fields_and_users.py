"""Batches, keys and filters through the SDK, and a tenant's users."""

import asyncio
from datetime import UTC, datetime

import pytest

from moorlog import AsyncMoorlog, FalseProofError, InputError, Moorlog
from moorlog.auth import tenants
from moorlog.proof.leaf import hash_leaf
from tests.support.logs import anchor, new_owner, vault_of

NAME = "acme:ü 1842/%41"


def contents(views):
    return [view.content for view in views]


def test_batches_keys_and_filters(me, connect, kind):
    log, then = connect(me, kind), datetime(2020, 1, 1, tzinfo=UTC)
    rome = {"content": "Rome", "key": "city", "occurred_at": then, "metadata": {"tags": ["it"]}}
    _, old = log.remember_many([{"content": "digest", "space": "files"}, rome])
    assert old.metadata["moorlog"] == {"key": "city", "at": "2020-01-01T00:00:00Z"}
    new = log.remember("Paris", key="city")
    assert log.get_by_key("city").id == log.get(old.id).superseded_by == new.id
    assert log.get_by_key("city", space="files") is None
    assert contents(log.memories(space="", order="desc")) == ["Paris", "Rome"]
    assert contents(log.memories(live=False, since=then)) == ["Rome"]
    assert contents(log.recall("", space="files")) == ["digest"]
    assert contents(log.recall("", where={"tags": {"$contains": "it"}}, as_of=2)) == ["Rome"]
    assert log.recall("", as_of=0) == []
    for bad in "text", [], [{"text": "a"}], [{"content": "a", "occurred_at": datetime(2020, 1, 1)}]:
        with pytest.raises(InputError):
            log.remember_many(bad)


def test_a_server_that_adds_to_a_memory_or_swaps_one_is_caught(me, connect, proxy):
    def lied_to(change):
        url = proxy(me.url, lambda request, status, answer: (status, change(answer)))
        return connect(me._replace(url=url))

    def with_more(receipt):
        metadata = receipt["metadata"] | {"supersedes": ["0" * 64]}
        leaf = hash_leaf("a", metadata, bytes.fromhex(receipt["salt"])).hex()
        return receipt | {"metadata": metadata, "id": leaf, "leafHash": leaf}

    for change in with_more, lambda receipt: receipt | {"metadata": {}}:
        with pytest.raises(FalseProofError):
            lied_to(change).remember("a", key="k")
    for change in lambda it: it[:1], lambda it: it[::-1], lambda it: [it[0], with_more(it[1])]:
        with pytest.raises(FalseProofError):
            lied_to(lambda it, f=change: {"receipts": f(it["receipts"])}).remember_many(["a", "a"])
    another_keys = me.get("/v1/memories", key="k", live=True).json()
    with pytest.raises(FalseProofError):
        lied_to(lambda _: another_keys).get_by_key("other")


@pytest.fixture
def options(api):
    tenant = tenants.create(vault_of(api.stack), str(new_owner()))
    chain = {"rpc_url": api.stack.rpc.url, "registry": api.stack.program.registry}
    return {"url": api.url, "api_key": tenant.key, "namespace": tenant.namespace} | chain


def test_a_backend_serves_and_verifies_each_of_its_users(api, options):
    with Moorlog(**options) as backend:
        with backend.user(NAME) as log:
            first, _ = log.remember_many(["Likes tea.", "Lives in Paris."])
        backend.user("other").remember("Likes coffee.")  # so closing a user closed nothing
        anchor(api.stack)
        assert (log.verify(first.id).owner, log.verify_log().anchored_count) == (str(log.owner), 2)
        assert {it.name: it.memory_count for it in backend.users()} == {NAME: 2, "other": 1}
        with Moorlog(api.url, log.create_token().token) as device:
            assert contents(device.memories()) == ["Likes tea.", "Lives in Paris."]
        for misuse in backend.verify_log, backend.create_token, lambda: backend.remember("a"):
            with pytest.raises(InputError):
                misuse()
    with Moorlog(**options | {"namespace": "ab" * 32}) as mistaken:
        for call in mistaken.user(NAME).create_token, lambda: list(mistaken.users()):
            with pytest.raises(FalseProofError):
                call()
        with pytest.raises(FalseProofError):
            mistaken.user(NAME).verify(first.id)


def test_an_asynchronous_backend_serves_its_users_at_once(options):
    async def run():
        async with AsyncMoorlog(**options) as backend:
            logs = [backend.user(str(n)) for n in range(8)]
            for _ in range(2):
                await asyncio.gather(*(log.remember(str(log.owner), key="k") for log in logs))
            assert [it.memory_count async for it in backend.users()] == [2] * 8
            for log in logs:
                assert (await log.get_by_key("k")).content == (await log.create_token()).owner

    asyncio.run(run())
