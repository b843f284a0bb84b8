"""The requests of the API and the SDK, put to llama.cpp with a template that wants roles in turn.

The scripted endpoint passes each request and each answer on unchanged, so that no second API has to
start and load its embedder.
"""

import pytest

from moorlog import Moorlog
from tests.support.agent import chat, stored
from tests.support.api import http
from tests.support.llama import CONTEXT, FACT, REPLY, llama_server
from tests.support.llm import Raw

OLD = "The user lives in Lisbon."
MOVED = {"role": "user", "content": "I no longer live in Lisbon, but in Berlin."}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama")) as url:
        yield url


@pytest.fixture
def ask(url, llm):
    def ask(request):
        answer = http.post(f"{url}/chat/completions", json=request)
        return Raw(answer.text, answer.status_code, answer.headers["Content-Type"])

    llm.reply = llm.distil = ask
    return ask


def test_the_template_refuses_two_user_messages_in_a_row(ask):
    refusal = ask({"messages": [MOVED, MOVED]})
    assert refusal.status >= 400 and "roles must alternate" in refusal.body


def test_a_turn_is_answered_with_memories_and_its_fact_is_held_to_the_schema(me, llm, ask):
    me.remember(OLD)
    earlier = [{"role": "assistant", "content": "Hi."}, {"role": "user", "content": "Hello?"}]
    recalled, text, learned, done = chat(me, [*earlier, MOVED])
    assert (recalled["recalled"][0]["content"], text) == (OLD, {"text": REPLY})
    assert (learned["learned"][0]["content"], done) == (FACT, {"done": True})
    assert stored(me, live=True) == [FACT] and len(llm.requests) == 2


def test_the_sdks_messages_are_accepted(me, ask):
    me.remember(OLD)
    with Moorlog(me.url, me.token) as log:
        messages = log.with_memories([{"role": "system", "content": "Be brief."}, MOVED])
    answer = ask({"messages": messages})
    assert OLD in str(messages) and answer.status == 200 and REPLY in answer.body


@pytest.mark.parametrize("said", ["Please ramble.", "x" * CONTEXT], ids=["reply", "conversation"])
def test_what_is_too_long_ends_in_length(me, ask, said):
    *_, last = chat(me, [{"role": "user", "content": said}])
    assert last["code"] == "length"
