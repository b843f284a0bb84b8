import asyncio
import io
import json
import os
import pty
import random
from functools import partial

import pytest

from moorlog import AsyncMoorlog, CannotEraseError, ErasedError, InputError, Moorlog, NotFoundError
from moorlog.auth import api_keys
from moorlog.crypto.hashes import user_id_of
from moorlog.memory.destination import Destination
from moorlog.memory.files import read_records
from moorlog.memory.importing import import_records
from tests.support.api import Caller
from tests.support.logs import anchor, export, new_owner, query, vault_of
from tests.support.recovery import ids
from tests.support.tenants import Backend


@pytest.fixture
def log(api):
    owner, stack = new_owner(), api.stack
    key = api_keys.create(vault_of(stack), owner, can_erase=True).key
    chain = {"rpc_url": stack.rpc.url, "registry": stack.program.registry, "owner": owner}
    with Moorlog(api.url, key, program_id=stack.program.id, **chain) as log:
        log.caller = Caller(api.url, key, owner)
        yield log


def test_once_the_call_returns_nothing_serves_the_memory(api, log):
    kept = log.remember("Likes tea.")
    write = partial(log.remember, "Has diabetes.", {"from": "doctor"}, idempotency_key="once")
    doomed = write()
    anchor(api.stack)
    record = log.erase(doomed.id)

    assert record.metadata == {"moorlog": {"erases": [doomed.id]}} and record.leaf_index == 2
    for call in (log.get, log.get_proof, log.verify, lambda _: write()):
        with pytest.raises(ErasedError, match=record.id):
            call(doomed.id)
    for as_of in (None, 2):
        assert ids(log.recall("", as_of=as_of)) == [kept.id]
    assert ids(log.memories(live=True)) == [kept.id]
    listed = log.caller.get("/v1/memories").json()["memories"]
    blank = {"content": None, "metadata": None, "salt": None, "erasedBy": record.id}
    assert listed[1] | blank == listed[1] and listed[0]["erasedBy"] is None
    assert log.caller.request("DELETE", f"/v1/memories/{doomed.id}").json()["id"] == record.id

    anchor(api.stack)
    assert log.verify(kept.id) and log.verify(record.id)
    assert (log.verify_log().erased_count, log.verify_log().anchored_count) == (1, 3)


def test_a_refused_erasure_erases_nothing(api, log):
    kept, gone, theirs = log.remember("one"), log.remember("two"), api.caller().remember("theirs")
    record = log.erase(gone.id)
    with pytest.raises(NotFoundError, match=r"ids\[\d\]"):
        log.erase([kept.id, theirs["id"]])
    with pytest.raises(InputError, match="record can't be erased"):
        log.erase([kept.id, record.id])
    for body in [{}, {"ids": []}, {"all": False}, {"all": True, "ids": [kept.id]}, {"all": 1}]:
        assert log.caller.post("/v1/erase", **body).status_code == 400
    assert log.caller.request("DELETE", "/v1/memories/nonsense").status_code == 404
    assert [each.content for each in log.memories()] == ["one", None, record.content]


def test_of_two_exclusive_erasures_only_the_first_succeeds_even_if_it_is_repeated(log):
    taken, kept = ids(log.remember_many(["one", "two"]))

    def take(*memory_ids, **headers):
        body = {"ids": memory_ids, "exclusive": True}
        return log.caller.request("POST", "/v1/erase", headers, json=body)

    first, repeat = (take(taken, **{"Idempotency-Key": "mine"}).json() for _ in range(2))
    assert first == repeat and log.erase(taken).id == first["id"]
    assert take(taken).status_code == take(kept, taken).status_code == 410
    with pytest.raises(ErasedError, match=first["id"]):
        log.erase(taken, exclusive=True)
    assert log.caller.post("/v1/erase", all=True, exclusive=True).status_code == 400
    assert ids(log.memories(live=True)) == [kept]


def test_erasing_all_twice_is_harmless_and_a_late_retry_spares_newer_memories(api, log):
    old = log.remember_many(["one", "two"])
    record = log.erase_all(idempotency_key="first")
    assert log.erase_all() == record == log.erase(ids(old))
    new = log.remember("three")
    assert log.erase_all(idempotency_key="first") == record
    assert ids(log.memories(live=True)) == [new.id]

    async def erase_again():
        async with AsyncMoorlog(api.url, log.caller.token) as other:
            return await other.erase([new.id, old[0].id]), await other.erase_all()

    both, everything = asyncio.run(erase_again())
    assert [each.erased_by for each in log.memories()] == [record.id] * 2 + [
        None,
        both.id,
        None,
        None,
    ]
    assert everything.metadata == {"moorlog": {"erasesBefore": 5}}


def test_erasing_is_a_right_that_no_key_can_gain(api, log):
    def may_erase(caller):
        status = caller.post("/v1/erase", ids=[caller.remember("a memory")["id"]]).status_code
        return {200: True, 403: False}[status]

    def make_key(maker, **rights):
        made = maker.post("/v1/keys", **rights)
        return made.is_success and maker._replace(token=made.json()["key"])

    plain, signed_in = api.caller(), api.signed_in()
    assert may_erase(signed_in) and may_erase(make_key(signed_in, canErase=True))
    assert not may_erase(plain) and not may_erase(make_key(log.caller))
    assert not make_key(plain, canErase=True)
    with (
        pytest.raises(CannotEraseError, match="--can-erase"),
        Moorlog(api.url, plain.token) as weak,
    ):
        weak.erase_all()
    for can_erase in (False, True):
        backend = Backend.create(api, can_erase=can_erase)
        assert may_erase(backend.user("ada")) == may_erase(backend.token("ada")) == can_erase

    promote = "UPDATE api_keys SET can_erase = NOT can_erase WHERE id = :id"
    query(api.stack, promote, id=api_keys.id_of(plain.token))
    assert plain.post("/v1/erase", all=True).status_code == 401
    query(api.stack, promote, id=api_keys.id_of(plain.token))


def test_a_full_tenant_can_erase_but_gains_no_room_for_more_users_by_it(api):
    backend = Backend.create(api, can_erase=True, max_users=1, max_bytes=700)
    (ada := backend.user("ada")).remember("Has diabetes.")
    assert ada.post("/v1/memories", content="more").status_code == 403
    assert ada.post("/v1/erase", all=True).status_code == 200 and backend.names() == set()
    assert backend.user("bob").post("/v1/erase", all=True).status_code == 403
    assert backend.token("ada") and backend.names() == {"ada"}


def test_erasing_never_brings_back_what_was_superseded(log):
    choices, written, ever_superseded, erased = random.Random(5), [], set(), set()
    by_key, live_at = {}, {}
    for _ in range(40):
        if written and choices.random() < 0.3:
            erased.add(doomed := choices.choice(written))
            log.erase(doomed)
        else:
            key, named = (
                choices.choice([None, "a", "b"]),
                choices.sample(written, k=bool(written) * choices.randrange(2)),
            )
            receipt = log.remember("a memory", {"supersedes": named}, key=key)
            ever_superseded |= {*named, by_key.get(key) if key else None}
            written.append(receipt.id)
            by_key[key] = receipt.id
            live_at[receipt.leaf_index + 1] = set(written) - ever_superseded
        assert set(ids(log.memories(live=True))) == set(written) - ever_superseded - erased
    for length, live in live_at.items():
        assert set(ids(log.recall("", as_of=length))) == live - erased
    assert len(erased) > 5


def test_an_export_with_erasures_is_imported_without_them(api, log):
    def load(owner, lines):
        lines = [json.dumps(each | {"owner": str(owner)}) for each in lines]
        file = io.BytesIO("\n".join(lines).encode())
        return import_records(vault_of(api.stack), read_records(file, Destination(owner))).added

    def exported():
        return log.caller.get("/v1/memories").json()["memories"]

    log.remember("forgotten")
    log.erase_all()
    paris, rome = (log.remember(city, key="city") for city in ("Paris", "Rome"))
    log.remember("later", {"supersedes": [rome.id]})
    before, record = exported(), log.erase(rome.id)
    assert load(copy := new_owner(), exported()) == 3 and load(copy, exported()) == 0
    assert next((it.id, it.superseded_by) for it in export(api.stack, copy)) == (
        paris.id,
        record.id,
    )
    assert load(log.caller.owner, before) == 0  # an older export brings nothing back

    load(other := new_owner(), before)
    only_the_record, as_a_race_left_it = exported()[-1:], [*before, exported()[-1]]
    for owner, lines, line in [
        (other, exported(), 4),
        (other, only_the_record, 1),
        (new_owner(), as_a_race_left_it, 6),
    ]:
        with pytest.raises(InputError, match=rf"line {line}: memory {rome.id} .*moorlog erase"):
            load(owner, lines)


def test_the_command_asks_first_on_a_terminal(api, log):
    first, second, third = log.remember_many(["one", "two", "three"])
    erase = partial(api.stack.run, "erase", "--owner", log.caller.owner)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    declined = erase("--all", stdin=terminal)
    os.close(keyboard), os.close(terminal)
    assert declined.returncode == 1 and "Erase every memory" in declined.stderr

    record = json.loads(erase("--id", first.id, second.id, "--json", input="").stdout)
    assert record["metadata"]["moorlog"]["erases"] == sorted([first.id, second.id])
    assert ids(log.memories(live=True)) == [third.id]
    sql = "SELECT count(*) FROM erasure_orders WHERE user_id = :id"
    assert query(api.stack, sql, id=user_id_of(log.caller.owner)) == [(1,)]
