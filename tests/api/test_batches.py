"""Many memories in one commit: one request's batch, and the writes of concurrent requests."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from moorlog.api.writer import Writer
from moorlog.auth import api_keys
from moorlog.crypto.hashes import user_id_of
from moorlog.memory import writing
from moorlog.memory.grants import CredentialError, QuotaError
from moorlog.memory.writing import KeyReusedError, Request
from moorlog.protocol.fields import NewMemory, check_batch
from moorlog.store import memories, users, writes
from moorlog.store.access import Grant
from tests.support.logs import export, new_owner, query, vault_of, write


def send(caller, contents, key=None):
    body = [{"content": each} if isinstance(each, str) else each for each in contents]
    headers = {"Idempotency-Key": key} if key else {}
    return caller.request("POST", "/v1/memories/batch", headers, json={"memories": body})


def contents(api, owner):
    return [view.content for view in export(api.stack, owner)]


def request(owner, *texts, key=None, grant=None):
    return Request(owner, check_batch([NewMemory(each) for each in texts]), key, grant)


def test_concurrent_batches_each_stand_together_in_order(api, me):
    batches = [[f"{batch} {n}" for n in range(20)] for batch in range(6)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda each: send(me, each).json()["receipts"], batches))
    log = export(api.stack, me.owner)
    for batch, receipts in zip(batches, answers, strict=True):
        views = log[receipts[0]["leafIndex"] :][:20]
        assert [(view.content, view.id) for view in views] == [
            (content, receipt["id"]) for content, receipt in zip(batch, receipts, strict=True)
        ]
    with api.stack.engine.connect() as db:
        rows = list(memories.scan(db, [user_id_of(me.owner)]))
    assert len(rows) == 120 and all(row.is_intact(user_id) for user_id, row in rows)


@pytest.mark.parametrize(
    "bad",
    [
        {"content": ""},
        {"content": "a", "metadata": {"supersedes": ["0" * 64]}},
        {"content": "a", "metadata": {"moorlog": {"key": "city"}}},
        {"content": "a", "occurredAt": "2026-01-01T00:00:00"},
        {"content": "a", "key": "a\0b"},
    ],
)
def test_one_bad_memory_is_named_and_stops_its_batch(api, me, bad):
    refused = send(me, ["good", bad])
    assert refused.status_code == 400 and "memories[1]" in refused.text
    assert contents(api, me.owner) == []


def test_a_batch_has_one_to_a_thousand_memories(me):
    assert [send(me, ["a"] * n).status_code for n in (0, 1, 1_000, 1_001)] == [400, 201, 201, 400]


def test_one_idempotency_key_covers_a_whole_batch(api, me):
    first = send(me, "abc", "k")
    me.remember("later")
    assert send(me, "abc", "k").json() == first.json()
    for other in "a", "ab", "abcd", "axc", "cba":
        assert send(me, other, "k").status_code == 409
    assert contents(api, me.owner) == [*"abc", "later"]


def test_a_batch_over_the_quota_stores_nothing(api, me):
    grant = Grant(me.owner, 1_200, api_keys.id_of(me.token))
    with pytest.raises(QuotaError):
        writing.store(vault_of(api.stack), request(me.owner, *"abc", grant=grant))
    assert contents(api, me.owner) == []


@pytest.fixture
def owners(api):
    found = [new_owner() for _ in range(5)]
    for owner in found:
        write(api.stack, owner)
    return found


def at_once(api, requests):
    """The first goes alone, and the rest find it under way."""

    async def run():
        writer = Writer(vault_of(api.stack))
        return await asyncio.gather(*map(writer.store, requests), return_exceptions=True)

    return asyncio.run(run())


def test_concurrent_writes_share_a_commit(api, owners):
    requests = [request(owner, str(owner)) for owner in [*owners, owners[1]]]
    outcomes = at_once(api, requests)
    for each, (receipt,) in zip(requests, outcomes, strict=True):
        view = export(api.stack, each.owner)[receipt.leaf_index]
        assert (view.id, view.content) == (receipt.id, str(each.owner))
    grouped = [bytes.fromhex(receipt.id) for (receipt,) in outcomes[1:5]]
    commits = "SELECT DISTINCT CAST(xmin AS text) FROM memories WHERE leaf_hash = ANY(:leaves)"
    assert len(query(api.stack, commits, leaves=grouped)) == 1


@pytest.mark.parametrize("error", [KeyReusedError, QuotaError, CredentialError])
def test_a_bad_write_fails_none_of_its_group(api, me, owners, error):
    writing.store(vault_of(api.stack), request(me.owner, "first", key="k"))
    options = {
        KeyReusedError: {"key": "k"},
        QuotaError: {"grant": Grant(me.owner, 1, api_keys.id_of(me.token))},
        CredentialError: {"grant": Grant(me.owner, 2**40, "0" * 16)},
    }
    good = [request(owner, "good") for owner in owners]
    *stored, refused = at_once(api, [*good, request(me.owner, "bad", **options[error])])
    assert isinstance(refused, error) and contents(api, me.owner) == ["first"]
    assert [receipt.leaf_index for (receipt,) in stored] == [1] * 5
    assert all(contents(api, owner)[1:] == ["good"] for owner in owners)


def test_a_group_does_not_wait_for_a_locked_log(api, owners):
    with api.stack.engine.begin() as db:
        users.lock(db, [user_id_of(owners[2])])
        stored = writing.store_together(vault_of(api.stack), [request(it, "a") for it in owners])
    assert list(map(len, stored)) == [1, 1, 0, 1, 1]


def test_a_group_whose_answer_was_lost_is_not_stored_again(api, owners, monkeypatch):
    def commit_and_fail(*arguments, run_alone=writes.run_alone):
        run_alone(*arguments)
        raise psycopg.OperationalError("the connection was lost")

    monkeypatch.setattr(writes, "run_alone", commit_and_fail)
    _, *grouped = at_once(api, [request(owner, "once") for owner in owners])
    assert all(isinstance(each, psycopg.OperationalError) for each in grouped)
    assert all(contents(api, owner)[1:] == ["once"] for owner in owners)
