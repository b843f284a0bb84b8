import asyncio
import json
import random
import threading
from asyncio import run

import pytest

from moorlog import AsyncMoorlog, CannotEraseError, InputError, Moorlog
from tests.support.adapters import any_json, mock_openai, run_example

MIB = 1024 * 1024


@pytest.fixture
def session_of():
    from moorlog.openai_agents import MoorlogSession

    return lambda log, session_id="chat", **options: MoorlogSession(log, session_id, **options)


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


def left_in(log):
    """The memories that have not been erased, without the erasure records."""
    return list(log.memories(live=True))


@pytest.mark.parametrize("seed", [1, 2])
def test_it_answers_as_sqlite_does(api, key, log, session_of, seed):
    from agents import Session, SQLiteSession

    rng, named = random.Random(seed), {"a": None, "": {"limit": 2}, "a/é ?&=🙂": None}

    async def compare(client):
        pairs = [
            (
                session_of(client, name, session_settings=settings),
                SQLiteSession(name, session_settings=settings),
            )
            for name, settings in named.items()
        ]
        for step in range(50):
            items = [{"step": step, "content": any_json(rng)} for _ in range(rng.randrange(4))]
            calls = [("add_items", items), ("get_items", rng.choice([None, -1, 0, 1, 3, 50]))]
            calls += [("pop_item",), ("clear_session",)]
            ((call, *arguments),) = rng.choices(calls, [8, 8, 4, 1])
            ours, theirs = [await getattr(each, call)(*arguments) for each in rng.choice(pairs)]
            assert repr(ours) == repr(theirs), (step, call)  # `==` would take 1.0 for 1
        count = 0
        for ours, theirs in pairs:
            assert isinstance(ours, Session)
            held = await theirs.get_items(-1)
            assert repr(await ours.get_items(-1)) == repr(held)
            count += len(held)
            theirs.close()
        assert len(left_in(log)) == count > 0
        assert log.recall("") == []

    async def with_either_client():
        async with AsyncMoorlog(api.url, key) as awaited:
            await compare(awaited if seed % 2 else log)

    run(with_either_client())


def test_the_pages_example_runs_a_real_agent_then_proves_and_erases_all(api, monkeypatch):
    def respond(body):
        text = {"type": "output_text", "text": f"Heard {len(body['input'])}.", "annotations": []}
        message = {"id": "m", "type": "message", "role": "assistant", "status": "completed"}
        return {"object": "response", "output": [message | {"content": [text]}]}

    with mock_openai(monkeypatch, "/v1/responses", respond) as asked:
        example = run_example("openai-agents.md", api, monkeypatch)

    assert example["printed"] == ["Heard 1.", "Heard 3."]
    assert asked[1]["input"][0]["content"] == "I am going to Lisbon."
    proved = [json.loads(bundle.memory.content) for bundle in example["bundles"]]
    assert proved[:3] == asked[1]["input"] and len(proved) == 4
    assert all(bundle.batch_root for bundle in example["bundles"])
    listed = api.caller(example["log"].owner).get("/v1/memories").json()["memories"]
    assert [each["content"] for each in listed] == [None] * 4 + ["Erasure record."]


def test_a_long_conversation_is_written_and_cleared_and_its_end_is_read_alone(
    log, watched, session_of, monkeypatch
):
    for limit in ["groups.MAX_BATCH", "groups.MAX_IDS", "conversation._PAGE_SIZE"]:
        monkeypatch.setattr(f"moorlog.adapters.{limit}", 8)
    items, answers = said(*map(str, range(20))), []
    run(session_of(log).add_items(items))
    other = log.remember("Likes tea.")
    reader = session_of(watched(lambda _, answer: answers.append(answer)))

    assert run(reader.get_items(3)) == items[-3:]
    assert [len(answer["memories"]) for answer in answers] == [3]
    assert run(reader.get_items()) == items
    run(session_of(log).clear_session())
    assert [each.id for each in log.recall("")] == [other.id]
    assert run(reader.get_items()) == []
    assert len({each.erased_by for each in log.memories()} - {None}) == 3


def test_large_items_are_stored_in_parts_and_erased_whole(log, session_of):
    session = session_of(log)
    items = said("before", "🙂" * (MIB // 3), "A" * (4 * MIB - 4096), "after")
    run(session.add_items(items))  # which is more than one request takes

    assert run(session.get_items(3)) == items[1:]
    assert [run(session.pop_item()) for _ in range(3)] == items[:0:-1]
    assert [json.loads(each.content) for each in left_in(log)] == items[:1]


def test_an_item_that_is_erased_between_two_pages_is_left_out(log, watched, session_of):
    session, pops = session_of(log), [True]
    run(session.add_items(said("before", "A" * (MIB + 1))))

    def pop_once(*_):
        if pops and pops.pop():
            run(session.pop_item())

    assert run(session_of(watched(pop_once)).get_items(1)) == said("before")


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        (lambda: {"content": "A" * 4 * MIB}, r"items\[1\] takes .* give its address"),
        (lambda: {"content": b"secret"}, r"items\[1\] can't be written as JSON: it holds a bytes$"),
        (lambda: None, r"items\[1\] must be a dict"),
    ],
)
def test_a_bad_item_is_named_and_nothing_is_stored(log, session_of, item, reason):
    with pytest.raises(InputError, match=reason):
        run(session_of(log).add_items([*said("fine"), item()]))
    assert list(log.memories()) == []


def test_a_wrong_client_or_id_is_refused(api, key, log, session_of):
    for session_id in ["a\0", "é" * 506, 7]:
        with pytest.raises(InputError, match="session_id must be text of up to 1,010 bytes"):
            session_of(log, session_id)
    tenant = Moorlog(api.url, key, namespace="ab" * 32)
    with tenant, pytest.raises(InputError, match=r"backend\.user\(name\)"):
        session_of(tenant)


def test_a_key_that_cannot_erase_is_told_how_to_make_one(api, session_of):
    with Moorlog(api.url, api.caller().token) as log:
        session = session_of(log)
        run(session.add_items(said("kept")))
        for call in (session.pop_item, session.clear_session):
            with pytest.raises(CannotEraseError, match="moorlog apikey create --can-erase"):
                run(call())
        assert run(session.get_items()) == said("kept")


def test_racing_turns_stay_whole_and_racing_pops_each_get_another_item(api, key, session_of):
    async def race():
        async with AsyncMoorlog(api.url, key) as log:
            turns = [said(f"{turn}a", f"{turn}b") for turn in range(4)]
            await asyncio.gather(*(session_of(log).add_items(turn) for turn in turns))
            held = await session_of(log).get_items()
            assert sorted((held[at : at + 2] for at in range(0, 8, 2)), key=repr) == turns
            popped = await asyncio.gather(*(session_of(log).pop_item() for _ in range(9)))
            assert sorted(popped, key=repr) == sorted([*held, None], key=repr)

    run(race())


def test_lost_answers_neither_add_nor_pop_twice(log, watched, session_of):
    unseen = {"/v1/memories/batch": True, "/v1/erase": True}

    def lose_the_first(path, _):
        return unseen.pop(path, False)

    session = session_of(watched(lose_the_first))
    run(session.add_items(said("one", "two")))
    assert run(session.pop_item()) == said("two")[0]
    assert run(session.get_items()) == said("one") and not unseen


def test_a_cancelled_clear_finishes_before_its_caller_goes_on(log, watched, session_of):
    has_listed, may_go_on = threading.Event(), threading.Event()
    run(session_of(log).add_items(said("doomed")))

    def hold(*_):
        has_listed.set()
        may_go_on.wait(60)

    async def cancel():
        clearing = asyncio.create_task(session_of(watched(hold)).clear_session())
        await asyncio.to_thread(has_listed.wait, 60)
        clearing.cancel()
        done, _ = await asyncio.wait([clearing], timeout=0.01)
        may_go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await clearing
        assert not done and left_in(log) == []

    run(cancel())
