import json
import threading
from datetime import UTC, datetime

import pytest

from moorlog import Moorlog
from moorlog.api.memories import MAX_QUERY_CHARACTERS
from tests.support.agent import chat, stored
from tests.support.api import scripted_server
from tests.support.llm import Raw, event, facts, said_in, shown_in

FACT = "The user never ships on Fridays."
QUESTION = {"role": "user", "content": "Can we ship this Friday?"}


def events(me, messages=(QUESTION,), **fields):
    return chat(me, messages, **fields)


def test_a_reply_recalls_answers_and_remembers(me, llm):
    me.remember(FACT)
    llm.answers(facts("The user has a release."))
    earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi."}]
    recalled, *pieces, learned, done = events(me, [*earlier, QUESTION])
    assert [hit["content"] for hit in recalled["recalled"]] == [FACT]
    assert (pieces, done) == ([{"text": "Noted"}, {"text": "."}], {"done": True})
    assert [fact["content"] for fact in learned["learned"]] == ["The user has a release."]

    asking, distilling = llm.requests
    system, *history, question = asking["messages"]
    assert history == earlier and question["content"].endswith(f">\n\n{QUESTION['content']}")
    assert [record["memory"] for record in shown_in(asking)] == [FACT]
    assert FACT not in system["content"]
    assert said_in(distilling)["userSaid"] == [QUESTION["content"]]


def test_the_model_is_told_today_and_the_date_of_each_memory(me, llm):
    me.post("/v1/memories", content=FACT, occurredAt="2025-01-01T03:00:00Z")
    list(events(me, occurredAt="2026-03-05T21:00:00-08:00"))
    asking, distilling = llm.requests
    assert "Today is Thursday, 2026-03-05." in asking["messages"][0]["content"]
    assert said_in(distilling)["today"] == "Thursday, 2026-03-05"
    assert [shown_in(request)[0]["date"] for request in llm.requests] == ["2024-12-31"] * 2

    before = datetime.now(UTC)
    list(events(me, memory=False))
    days = [str(each.date()) for each in (before, datetime.now(UTC))]
    assert any(day in llm.requests[-1]["messages"][0]["content"] for day in days)


def test_a_long_memory_is_given_as_the_part_that_matched(me, llm):
    key = "The spare key to the cabin is under the flowerpot."
    filler = "The committee met again, and went over the minutes of its last meeting. " * 40
    me.remember(f"{filler}{key} {filler}")
    asked = [{"role": "user", "content": "Where is the spare key to the cabin?"}]
    recalled, *_ = events(me, asked)
    with Moorlog(me.url, me.token) as log:
        own = {"messages": log.with_memories(asked)}
        listing = log.recall_for_prompt(asked[0]["content"])
    for (record,) in map(shown_in, [llm.chats[0], own]):
        assert key in record["memory"] and len(record["memory"]) <= 1_000 and record["excerpt"]
    assert key in recalled["recalled"][0]["excerpt"]
    assert key in listing and len(listing) < 1_100


def test_the_sdk_recalls_for_both_ends_of_a_very_long_message():
    queries, said = [], f"First? {'pasted ' * 10_000}Last?"

    def respond(request):
        queries.append(json.loads(request.body)["query"])
        return 200, {"hits": [], "next": None}

    with scripted_server(respond) as url, Moorlog(url, "key") as log:
        log.with_memories([{"role": "user", "content": said}])
    (query,) = queries
    assert (query[:6], query[-5:]) == ("First?", "Last?") and len(query) <= MAX_QUERY_CHARACTERS


def test_with_memory_off_nothing_is_recalled_or_stored(me, llm):
    me.remember(FACT)
    llm.answers(facts("The user has a release."))
    assert list(events(me, memory=False)) == [{"text": "Noted"}, {"text": "."}, {"done": True}]
    (request,) = llm.requests
    assert FACT not in str(request) and me.get("/v1/me").json()["memoryCount"] == 1


def test_a_piece_arrives_before_the_model_has_finished(me, llm):
    heard = threading.Event()

    def slowly(_):
        yield "first"
        yield "second" if heard.wait(30) else "held back"

    llm.reply = slowly
    stream = events(me, memory=False)
    assert next(stream) == {"text": "first"}
    heard.set()
    assert list(stream) == [{"text": "second"}, {"done": True}]


@pytest.mark.parametrize(
    ("end", "code"),
    [
        (event("length"), "length"),
        (event("content_filter"), "content_filter"),
        (event(refusal="Not about Friday."), "refusal"),
        ('data: {"error": "Friday"}\n\n', "model_error"),
    ],
)
def test_a_reply_that_is_not_whole_says_why_and_stores_nothing(me, llm, end, code):
    llm.reply = lambda _: ["We can", end.encode()]
    piece, last = events(me)
    assert (piece, last["code"], len(llm.requests)) == ({"text": "We can"}, code, 1)
    assert "Friday" not in last["error"]


def test_a_whole_reply_is_not_blamed_for_what_goes_wrong_after_it(me, llm):
    llm.answers(Raw('{"choices": [{"message": {"content": "{"}, "finish_reason": "length"}]}'))
    *pieces, last = events(me)
    assert (len(pieces), last["code"], stored(me)) == (2, "not_remembered", [])


@pytest.mark.parametrize(
    "messages", [[], [QUESTION | {"role": "system"}], [QUESTION | {"role": "assistant"}]]
)
def test_a_conversation_ends_with_the_user_and_sets_no_system_prompt(me, llm, messages):
    assert (me.post("/v1/chat", messages=messages).status_code, llm.requests) == (400, [])


@pytest.mark.parametrize("path", ["/v1/chat", "/v1/ingest"])
def test_strangers_do_not_reach_the_model(api, llm, path):
    assert (api.stranger.post(path, messages=[QUESTION]).status_code, llm.requests) == (401, [])
