import json
import threading

import pytest

from tests.support.api import http
from tests.support.llm import Raw, facts

FACT = "The user never ships on Fridays."
QUESTION = {"role": "user", "content": "Can we ship this Friday?"}


def events(me, messages=(QUESTION,), **options):
    bearer = {"Authorization": f"Bearer {me.token}"}
    body = {"messages": messages} | options
    with http.sse(f"{me.url}/v1/chat", method="POST", headers=bearer, json=body) as stream:
        for event in stream:
            yield json.loads(event.data)


def test_a_reply_recalls_answers_and_remembers(me, llm):
    me.remember(FACT)
    llm.answers(facts("The user has a release."))
    earlier = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi."}]
    recalled, *pieces, learned, done = events(me, [*earlier, QUESTION])
    assert [hit["content"] for hit in recalled["recalled"]] == [FACT]
    assert (pieces, done) == ([{"text": "Noted"}, {"text": "."}], {"done": True})
    assert [fact["content"] for fact in learned["learned"]] == ["The user has a release."]

    chat, distilling = (request["messages"] for request in llm.requests)
    system, *history, block, question = chat
    assert (history, question, block["role"]) == (earlier, QUESTION, "user")
    assert FACT in block["content"] and FACT not in system["content"]
    assert json.loads(distilling[-1]["content"]) == {"userSaid": [QUESTION["content"]]}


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
    ("body", "status", "kind", "complaint"),
    [
        ("{}", 500, "application/json", "unavailable"),
        ("{}", 200, "application/json", "protocol"),
        ('data: {"error": "Friday"}\n\n', 200, "text/event-stream", "protocol"),
        ('data: {"choices": [{"delta": {"content": "N"}}]}\n\n', 200, "text/event-stream", "broke"),
    ],
)
def test_a_failed_reply_ends_in_an_error_and_stores_nothing(me, llm, body, status, kind, complaint):
    llm.reply = lambda _: Raw(body, status, kind)
    *_, last = events(me)
    assert complaint in last["error"] and "Friday" not in last["error"] and len(llm.requests) == 1


@pytest.mark.parametrize(
    "messages", [[], [QUESTION | {"role": "system"}], [QUESTION | {"role": "assistant"}]]
)
def test_a_conversation_ends_with_the_user_and_sets_no_system_prompt(me, llm, messages):
    assert (me.post("/v1/chat", messages=messages).status_code, llm.requests) == (400, [])


@pytest.mark.parametrize("path", ["/v1/chat", "/v1/ingest"])
def test_strangers_do_not_reach_the_model(api, llm, path):
    assert (api.stranger.post(path, messages=[QUESTION]).status_code, llm.requests) == (401, [])
