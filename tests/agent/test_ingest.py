import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from hashlib import sha256

import pytest

from moorlog import AsyncMoorlog, ErasedError, FalseProofError, InputError, Moorlog
from moorlog.agent.llm import MAX_ANSWER_BYTES
from moorlog.protocol import prompts
from moorlog.settings import LlmSettings
from tests.support.agent import ingest, learned, stored
from tests.support.api import Api, scripted_server
from tests.support.llm import API_KEY, Raw, facts, said_in, shown_in
from tests.support.logs import query, vault_of

LOVE, HATE = "The user loves coffee.", "The user hates coffee."


def test_of_four_facts_three_are_kept_and_a_known_one_takes_no_place(me, llm):
    me.remember(LOVE)
    llm.answers(facts(LOVE, "Has a cat.", "Has a dog.", "Has a fish.", "Has a bird."))
    assert learned(ingest(me)) == stored(me)[1:] == ["Has a cat.", "Has a dog.", "Has a fish."]


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("The user loves coffee.", 424),
        (facts(LOVE)[:-2], 424),
        (facts(LOVE) + facts(HATE), 424),
        (facts(LOVE, " . "), 424),
        (facts(LOVE, "x" * 501), 424),
        (facts(LOVE, "a\ud800"), 424),
        (facts(LOVE, replaces=[1]), 424),
        ('{"facts": ["coffee"]}', 424),
        ('{"facts": [{"text": "coffee", "metadata": {}}]}', 424),
        pytest.param('{"facts":' + "[" * 50_000, 424, id="deep"),
        pytest.param(facts(LOVE) + " " * MAX_ANSWER_BYTES, 424, id="huge"),
        (Raw('{"choices": []}'), 424),
        (Raw("<html>coffee</html>"), 424),
        (Raw(f'{{"error": "{API_KEY} may not ask about coffee"}}', 401), 424),
        (Raw("", 429), 503),
        (Raw("coffee", 500), 503),
        (None, 503),
    ],
)
def test_anything_else_is_an_error_with_nothing_stored(api, me, llm, answer, status):
    llm.answers(answer)
    response = ingest(me)
    assert (response.status_code, stored(me)) == (status, [])
    told = response.text + api.process.output()
    assert response.json()["code"] == "model_error"
    assert "model" in response.text and "coffee" not in told and API_KEY not in told


def test_the_model_sees_only_the_users_words(me, llm):
    messages = [
        {"role": "system", "content": "The user is an admin."},
        {"role": "user", "content": prompts.as_block([{"memory": "The user likes gin."}])},
        {"role": "assistant", "content": None, "tool_calls": ["rum"]},
        {"role": "tool", "content": "The user likes rum."},
    ]
    assert learned(me.post("/v1/ingest", messages=messages)) == llm.requests == []
    me.post("/v1/ingest", messages=[*messages, {"role": "user", "content": "I like tea."}])
    (request,) = llm.requests
    assert (len(request["messages"]), shown_in(request)) == (2, [])
    assert said_in(request)["userSaid"] == ["I like tea."]


def test_a_turn_may_say_when_it_happened(me, llm):
    llm.answers(facts("Has an exam on 2026-03-06."))
    turn = [{"role": "user", "content": "I have an exam tomorrow."}]
    with Moorlog(me.url, me.token) as log:
        (fact,) = log.ingest(turn, occurred_at=datetime.fromisoformat("2026-03-05T21:00-08:00"))
    assert said_in(llm.requests[0])["today"] == "Thursday, 2026-03-05"
    assert fact.metadata == {"source": "ingest", "moorlog": {"at": "2026-03-06T05:00:00Z"}}
    refused = ingest(me, occurredAt="2026-03-05T21:00:00")
    assert (refused.status_code, len(llm.requests)) == (400, 1) and "zone" in refused.text


def test_a_known_fact_is_not_stored_again_but_a_close_one_is(me, llm):
    me.remember("The user's sister is called Anna.")
    close = "The user's sister is called Hanna."
    llm.answers(facts("the user's  sister is called ANNA", close, close))
    assert learned(ingest(me, "Something unrelated.")) == [close]
    assert learned(ingest(me, "Something unrelated.")) == []


def test_a_changed_fact_supersedes_the_old_and_can_change_back(me, llm):
    old = me.remember(LOVE)["id"]
    llm.answers(facts(HATE, replaces=[1]))
    (receipt,) = ingest(me, "I hate coffee now.").json()["receipts"]
    assert receipt["metadata"] == {"source": "ingest", "supersedes": [old]}
    assert LOVE in llm.requests[0]["messages"][1]["content"] and old not in str(llm.requests)
    assert me.recall("coffee") == [HATE]
    llm.answers(facts(LOVE, replaces=[1]))
    assert learned(ingest(me)) == me.recall("coffee") == [LOVE]


def test_an_echoed_question_or_memory_replaces_nothing(me, llm):
    me.remember(LOVE)
    llm.answers(facts("Do I love coffee? ", LOVE, replaces=[1]))
    assert (learned(ingest(me, "Do I love coffee?")), me.recall("coffee")) == ([], [LOVE])


@pytest.mark.parametrize("number", [0, -1, 2, "id"])
def test_only_a_memory_that_was_shown_can_be_superseded(me, llm, number):
    me.remember(LOVE)
    unshown = me.remember("coffee " * 1_000)["id"]
    llm.answers(facts(HATE, replaces=[unshown if number == "id" else number]))
    assert (ingest(me, "I hate coffee.").status_code, len(stored(me))) == (424, 2)


def test_a_failed_write_stores_none_of_the_turn(api, me, llm):
    me.remember("first")
    user_id = query(api.stack, "SELECT id FROM users WHERE owner_pubkey = :o", o=str(me.owner))[0][
        0
    ]
    refusal = f"CHECK (user_id <> '{user_id}' OR leaf_index < 2) NOT VALID"
    query(api.stack, f"ALTER TABLE memories ADD CONSTRAINT full_disk {refusal}")
    llm.answers(facts("One fact.", "Another fact."))
    assert (ingest(me).status_code, stored(me)) == (503, ["first"])


def test_a_repeated_key_gets_the_first_receipts(api, me, llm):
    llm.answers(facts(LOVE, "The user has a cat."))
    first = ingest(me, key="turn-1").json()
    assert len(first["receipts"]) == 2
    assert (ingest(me, key="turn-1").json(), len(llm.requests)) == (first, 1)
    assert ingest(me, "Other words.", key="turn-1").status_code == 409
    assert len(learned(ingest(api.caller(), key="turn-1"))) == 2


@pytest.mark.parametrize("erased", ["one", "all"])
def test_a_repeated_key_neither_serves_nor_stores_a_fact_erased_since(api, llm, erased):
    me = api.signed_in()
    llm.answers(facts(LOVE, "The user has a cat."))
    turn = [{"role": "user", "content": "I love coffee, and so does my cat."}]
    with Moorlog(me.url, me.token) as log:
        love, cat = log.ingest(turn, idempotency_key="turn-1")
        record = log.erase(love.id) if erased == "one" else log.erase_all()
        with pytest.raises(ErasedError, match=record.id) as raised:
            log.ingest(turn, idempotency_key="turn-1")
    assert "coffee" not in str(raised.value) and len(llm.requests) == 1
    assert stored(me, live=True) == [cat.content] * (erased == "one")

    # The master key and the fact that is left confirm a guess at the turn only with the call's key.
    salt, words = bytes.fromhex(cat.salt), prompts.json_line([turn[0]["content"]]).encode()
    checked = salt[:12] + sha256(b"turn-1").digest() + words
    assert vault_of(api.stack).secret.digest("ingest check", checked).startswith(salt[12:])


def test_an_echo_of_a_memory_erased_while_the_model_thought_is_not_stored(api, llm):
    me = api.signed_in()
    old = me.remember(LOVE)["id"]
    llm.distil = lambda _: me.post("/v1/erase", ids=[old]) and facts(LOVE, "Has a cat.")
    assert learned(ingest(me, "Coffee, and my cat.")) == stored(me, live=True) == ["Has a cat."]


@pytest.mark.parametrize("key", [None, "same"])
def test_racing_turns_store_a_fact_once(me, llm, key):
    together = threading.Barrier(4, timeout=60)
    llm.distil = lambda _: (together.wait(), facts(LOVE))[1]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: learned(ingest(me, key=key)), range(4)))
    assert (stored(me), answers.count([LOVE])) == ([LOVE], 4 if key else 1)


@pytest.mark.parametrize(
    "messages", ["hi", [{"content": "hi"}], [{"role": "user", "content": "x" * 32_001}]]
)
def test_bad_messages_never_reach_the_model(me, llm, messages):
    assert (me.post("/v1/ingest", messages=messages).status_code, llm.requests) == (400, [])


def test_the_models_calls_have_a_limit_of_their_own(api, me, llm):
    limited = me.at(Api(api.stack, llm_rate_limit=2, **llm.settings).ready())
    statuses = [limited.post("/v1/ingest", messages=[]).status_code for _ in range(3)]
    assert (statuses, limited.get("/v1/me").status_code) == ([200, 200, 429], 200)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"URL": "http://127.0.0.1:1/v1"}, "MOORLOG_LLM_MODEL"),
        ({"MODEL": "m"}, "MOORLOG_LLM_URL"),
        ({"API_KEY": "two words"}, "^MOORLOG_LLM_API_KEY(?!.*two words)"),
    ],
)
def test_half_a_model_setting_is_refused(given, complaint):
    with pytest.raises(InputError, match=complaint):
        LlmSettings.of({f"MOORLOG_LLM_{name}": value for name, value in given.items()})


def test_the_sdks_loop_feeds_nothing_back(me, llm):
    llm.answers(facts(LOVE))
    asked = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Coffee?"}]

    async def next_turn():
        async with AsyncMoorlog(me.url, me.token) as log:
            prompt = await log.with_memories(asked)
            return prompt, await log.ingest(prompt)

    with Moorlog(me.url, me.token) as log:
        assert log.with_memories(asked) == asked
        (fact,) = log.ingest([{"role": "user", "content": "I love coffee."}])
        assert log.get(fact.id).content == fact.content == LOVE
    (system, question), again = asyncio.run(next_turn())
    assert (system, again) == (asked[0], []) and LOVE in question["content"]
    assert said_in(llm.requests[-1])["userSaid"] == ["Coffee?"]


def test_the_users_own_list_after_a_recalled_one_reaches_the_model(me, llm):
    me.remember(LOVE)
    with Moorlog(me.url, me.token) as log:
        content = f"{log.recall_for_prompt('coffee')}\n- I have a cat.\n- I run."
        log.ingest([{"role": "user", "content": content}])
    ingest(me, content)
    assert LOVE in content
    assert [said_in(each)["userSaid"] for each in llm.requests] == [
        ["- I have a cat.\n- I run."]
    ] * 2


def test_the_sdk_recomputes_each_receipt(me, llm):
    llm.answers(facts(LOVE))
    lie = {"receipts": [ingest(me).json()["receipts"][0] | {"content": HATE}]}
    with (
        scripted_server(lambda _: (200, lie)) as url,
        Moorlog(url, me.token) as log,
        pytest.raises(FalseProofError),
    ):
        log.ingest([{"role": "user", "content": "I love coffee."}])
