import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import reduce

import pytest

from moorlog import AsyncMoorlog, CannotEraseError, InputError, Moorlog
from moorlog.adapters import items
from tests.support.adapters import any_json, mock_openai, run_example
from tests.support.tenants import Backend
from tests.support.waiting import wait_for

NAMESPACES = [
    ("a",),
    ("a", "b"),
    ("a", "b", "c"),
    ("ab",),
    ("a/b",),
    ("é 🙂", "*", "b"),
    ("x" * 2000,),
]
KEYS = ["k", "", "nul\0", "\udc00", "k" * 2000]
FILTERS = [
    {"kind": "x"},
    {"kind": {"$ne": "x"}, "stars": {"$gte": 1, "$lt": "2.5"}},
    {"stars": {"$gt": 0.5, "$lte": 3}},
    {"stars": True},
    {"absent": None},
    {"nested": {"flag": False}},
    {"nested": {"$eq": {"flag": False}}},
    {"nested": {"tags": ("p", {"$ne": "p"})}},
]
ADA = ("ada", "facts")


@pytest.fixture
def store_of():
    from moorlog.langgraph import MoorlogStore

    return MoorlogStore


@pytest.fixture
def store(log, store_of):
    return store_of(log)


@pytest.fixture
def embedder(api):
    caller = api.caller()
    wait_for(lambda: caller.post("/v1/recall", query="loaded?").is_success, 200, "the embedder")


def spelled(found):
    """`==` would take 1.0 for 1."""
    return [repr((each.namespace, each.key, each.value)) for each in found if each]


def keys(found):
    return [each.key for each in found]


def left_in(log):
    """The contents that have not been erased, superseded or not, without the erasure records."""
    return [
        each.content for each in log.memories() if each.content not in (None, "Erasure record.")
    ]


def any_op(rng):
    from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp

    namespace, key = rng.choice(NAMESPACES), rng.choice(KEYS[: rng.choice([1, 5])])
    nested = rng.choice([{"flag": False}, {"flag": 0, "tags": ["p", "q"]}, {"tags": ["p"]}, 3])
    value = {"kind": rng.choice("xy"), "stars": rng.choice([0, 1, 2.5, "2"]), "nested": nested}
    cut = rng.randrange(len(namespace) + 1)
    starred = tuple(rng.choice([label, label, "*"]) for label in namespace)
    conditions = [MatchCondition("prefix", starred[:cut]), MatchCondition("suffix", starred[cut:])]
    paging = rng.choice([1, 100]), rng.choice([0, 0, 1])
    choices = [
        PutOp(namespace, key, value | {"any": any_json(rng)}, rng.choice([None, False, ["kind"]])),
        PutOp(namespace, key, None),
        GetOp(namespace, key),
        SearchOp(namespace[:cut], rng.choice([None, rng.choice(FILTERS)]), limit=100),
        ListNamespacesOp(
            rng.sample(conditions, rng.randrange(3)), rng.choice([None, 1, 2]), *paging
        ),
    ]
    return rng.choices(choices, [5, 2, 2, 3, 1])[0]


@pytest.mark.parametrize("seed", [1, 2])
def test_it_answers_as_the_in_memory_store_does(api, key, log, store_of, seed):
    from langgraph.store.base import GetOp, SearchOp
    from langgraph.store.memory import InMemoryStore

    rng, model = random.Random(seed), InMemoryStore()

    def expected(ops):
        """It lists namespaces that were emptied, or merely read, so those are dropped first."""
        for namespace in [name for name, held in model._data.items() if not held]:
            del model._data[namespace]
        return model.batch(ops)

    async def compare():
        async with AsyncMoorlog(api.url, key) as awaited:
            stores = store_of(log), store_of(awaited)
            for step in range(35):
                ops = [any_op(rng) for _ in range(rng.choice([1, 4]))]
                ops.sort(key=lambda op: isinstance(op, GetOp))  # a get would add a namespace
                store = rng.choice(stores)
                answers = await store.abatch(ops) if rng.random() < 0.5 else store.batch(ops)
                for op, ours, theirs in zip(ops, answers, expected(ops), strict=True):
                    if isinstance(op, GetOp):
                        ours, theirs = spelled([ours]), spelled([theirs])
                    elif isinstance(op, SearchOp):
                        ours, theirs = sorted(spelled(ours)), sorted(spelled(theirs))
                    assert ours == theirs, (step, op)

    asyncio.run(compare())
    store = store_of(log)
    for wanted in [None, *FILTERS]:
        ours, theirs = (each.search((), filter=wanted, limit=99) for each in (store, model))
        assert sorted(spelled(ours)) == sorted(spelled(theirs)), wanted
    everything = store.search((), limit=99)
    assert store.search((), limit=3, offset=2) == everything[2:5] and len(everything) > 5
    assert store.search((), limit=0) == log.recall("") == []


def test_the_pages_example_runs_a_real_agent_then_proves_and_erases_an_item(
    api, embedder, monkeypatch
):
    fact = {"fact": "Allergic to peanuts."}

    def respond(body):
        last, message = body["messages"][-1], {"role": "assistant"}
        if last["role"] == "tool":
            message["content"] = f"The tool said: {last['content']}"
        else:
            is_told = last["content"].startswith("Remember")
            arguments = fact | {"topic": "diet"} if is_told else {"question": last["content"]}
            call = {"name": "save_fact" if is_told else "find_facts"}
            call["arguments"] = json.dumps(arguments)
            message["tool_calls"] = [{"id": "call", "type": "function", "function": call}]
        return {"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}

    with mock_openai(monkeypatch, "/v1/chat/completions", respond):
        example = run_example("langgraph.md", api, monkeypatch)

    saved, found, proved = example["printed"]
    assert saved == "The tool said: Saved." and fact["fact"] in found
    assert json.loads(proved) == {"namespace": list(ADA), "key": "diet", "value": fact}
    listed = api.caller(example["log"].owner).get("/v1/memories").json()["memories"]
    assert [each["content"] for each in listed] == [None, None, "Erasure record."]


def test_a_query_ranks_what_is_indexed_under_the_prefix(log, store_of, embedder, monkeypatch):
    store = store_of(log, index=["text"])
    store.put(("bob",), "bob's", {"text": "I love pizza"})
    store.put(ADA, "hidden", {"text": "I love pizza"})
    store.put(ADA, "hidden", {"text": "I love pizza"}, index=False)
    store.put(ADA, "job", {"text": "I am a plumber", "note": "pizza, pasta and pie", "n": 1})
    store.put(ADA, "car", {"make": "Drives an old Volvo", "n": 1}, index=["$"])
    store.put(ADA, "food", {"text": "I love pizza", "n": 2})

    assert keys(store.search(ADA, query="favourite food", limit=1)) == ["food"]
    assert keys(store.search(("ada",), query="Which car?", limit=1)) == ["car"]
    unrelated = store.search(ADA, query="What is the capital of Mongolia?")
    assert [each.score is None for each in unrelated] == [False, False, False, True]
    assert unrelated[0].score >= unrelated[1].score >= unrelated[2].score
    assert keys(store.search(ADA, query="Which car?", filter={"n": 1})) == ["car", "job"]
    assert keys(store.search(ADA, query="Which car?", filter={"n": 1}, offset=1)) == ["job"]
    assert log.recall("pizza") == []

    monkeypatch.setattr(items, "_NAMED_AT_ONCE", 1)  # as if it asked for more than a recall gives
    found = store.search(ADA, query="favourite food")
    assert (found[0].key, found[3].key) == ("food", "hidden") and found[2].score is not None


def test_deleting_erases_every_value_and_nothing_else(log, store):
    from langgraph.store.base import PutOp

    store.put(ADA, "kept", {"fact": "Likes tea."})
    kept = left_in(log)
    for city in ["Rome", "Paris"]:
        store.put(ADA, "city", {"fact": city})
    store.delete(ADA, "city")
    store.delete(ADA, "city")
    assert left_in(log) == kept and store.memory_id(ADA, "city") is None

    store.put(ADA, 7, {"fact": "Bern"})
    log.erase(store.memory_id(ADA, 7))  # which leaves the text by which it was found
    store.delete(ADA, 7)
    assert left_in(log) == kept

    store.put(ADA, "city", {"fact": "Oslo"})
    store.batch([PutOp(ADA, "city", None), PutOp(ADA, "city", {"fact": "Lima"})])
    assert store.get(ADA, "city").value == {"fact": "Lima"} and "Oslo" not in str(left_in(log))
    for name in ["facts", "city"]:
        assert name not in str([each.metadata for each in log.memories()])


def test_a_key_that_cannot_erase_is_told_how_to_make_one(api, store_of):
    with Moorlog(api.url, api.caller().token) as log:
        store = store_of(log)
        store.put(ADA, "city", {"fact": "Rome"})
        with pytest.raises(CannotEraseError, match="moorlog apikey create --can-erase"):
            store.delete(ADA, "city")
        assert store.get(ADA, "city").value == {"fact": "Rome"}


def test_a_put_in_the_middle_of_a_delete_is_kept_whole(log, store, store_of, watched):
    store.put(ADA, "city", {"fact": "Rome"})
    late = [{"fact": "Paris"}]
    deleter = store_of(watched(lambda *_: late and store.put(ADA, "city", late.pop())))
    deleter.delete(ADA, "city")
    assert store.get(ADA, "city").value == {"fact": "Paris"}
    assert left_in(log)[0] == "fact: Paris" and len(left_in(log)) == 2


def test_a_retried_put_that_was_deleted_meanwhile_stays_deleted(log, store, store_of, watched):
    def delete_and_lose_the_answer(_, answer):
        store.delete(ADA, "city")
        return "receipts" in answer

    store_of(watched(delete_and_lose_the_answer)).put(ADA, "city", {"fact": "Rome"})
    assert left_in(log) == []


def test_racing_puts_leave_one_value_with_its_own_text(log, store):
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda number: store.put(ADA, "n", {"n": number}), range(12)))
    (item,), (text,) = store.search(ADA), log.recall("", space=items.TEXTS)
    assert text.content == f"n: {item.value['n']}"


def test_a_search_of_several_pages_misses_no_item_that_is_put_again(store, store_of, watched):
    for key in "abc":
        store.put(ADA, key, {})

    def end_the_page_early_and_put_the_oldest_again(_, answer):
        if len(answer["hits"]) == 3:
            answer["next"] = str(answer["hits"].pop()["leafIndex"] + 1)
            store.put(ADA, "a", {"again": True})

    found = store_of(watched(end_the_page_early_and_put_the_oldest_again)).search(ADA)
    assert keys(found) == ["c", "b", "a"] and store.get(ADA, "a").value == {"again": True}


def test_a_tenants_users_each_get_a_log_of_their_own(api, log, store_of):
    tenant = Backend.create(api, can_erase=True)
    with Moorlog(api.url, tenant.key, namespace=tenant.namespace.hex()) as backend:
        store = store_of(backend, lambda namespace: namespace[1])
        for name in ["ada", "böb"]:
            store.put(("facts", name, "home"), "city", {"of": name})
        store.delete(("facts", "böb", "home"), "city")

        assert store.search(("facts", "böb")) == store.search(("facts", "eve")) == []
        assert store.list_namespaces(prefix=("facts", "ada", "*")) == [("facts", "ada", "home")]
        assert tenant.names() == {"ada", "böb"}
        assert left_in(backend.user("böb")) == [] and left_in(backend.user("ada"))[0] == "of: ada"
        for call in (
            lambda: store.search(("facts",)),
            lambda: store.list_namespaces(prefix=("facts", "*")),
            lambda: store.put(("facts",), "city", {}),
        ):
            with pytest.raises(InputError, match="names no user"):
                call()
        with pytest.raises(InputError, match="another user for a prefix"):
            store_of(backend, lambda namespace: namespace[-1]).put(("facts", "ada"), "city", {})
        for arguments in [(backend,), (log, lambda namespace: namespace[0])]:
            with pytest.raises(InputError, match="tenant's client with user_of"):
                store_of(*arguments)


def test_large_values_dates_and_big_integers_are_kept_and_compared(store):
    value = {"text": "é" * 500_000, "day": "2026-05-17", "id": 2**53 + 1}
    store.put(ADA, "large", value)
    store.put(ADA, "bare", {})
    for wanted in [{"day": {"$gt": "2026-05-01"}}, {"id": {"$gt": 2**53}}]:
        assert [each.value for each in store.search(ADA, filter=wanted)] == [value]


def test_what_it_cannot_do_is_refused_and_nothing_is_stored(log, store, store_of):
    from langgraph.store.base import InvalidNamespaceError, PutOp

    deep = reduce(lambda inner, _: {"in": inner}, range(101), 0)
    for op, error, reason in [
        (PutOp(ADA, "k", {}, ttl=5), NotImplementedError, "TTL"),
        (PutOp(("a.b",), "k", {}), InvalidNamespaceError, "periods"),
        (PutOp(ADA, "k", {}, index="text"), InputError, "index must be"),
        (PutOp(ADA, "k", {"day": date.today()}), InputError, "holds a date"),
        (PutOp(ADA, "k", {"by": {1: "one"}}), InputError, "must be strings"),
        (PutOp(ADA, "k", deep), InputError, "100 levels"),
        (PutOp(ADA, "k", {"text": "é" * 600_000}), InputError, "the limit is 1,048,576"),
        (PutOp(ADA, "k", ["list"]), InputError, "must be a dict"),
    ]:
        with pytest.raises(error, match=reason):
            store.batch([PutOp(ADA, "fine", {}), op])
    for options in [{"filter": {"n": {"$in": [1]}}}, {"filter": {"$or": []}}, {"offset": -1}]:
        with pytest.raises(InputError):
            store.search(ADA, **options)
    with pytest.raises(InputError, match="the server has the model"):
        store_of(log, index={"dims": 1536, "embed": "openai:text-embedding-3-small"})
    assert list(log.memories()) == []
