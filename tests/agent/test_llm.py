"""What is sent to a model, and how each end of its answer is reported."""

import asyncio
import json
import threading

import pytest

from moorlog.agent.answers import LlmDownError, LlmError
from moorlog.agent.llm import Llm
from tests.support.llm import API_KEY, Raw, event

HELLO = [{"role": "user", "content": "Hello"}]
STREAM = "text/event-stream"
THINKING = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]


def complete(llm, timeout=60, **hints):
    model = Llm(llm.url, "scripted", API_KEY, timeout)
    return asyncio.run(model.complete("Be brief.", HELLO, **hints))


def stream(llm, messages=HELLO, timeout=60):
    """The reply's text, and the code of its failure."""
    pieces = []

    async def read():
        async for piece in Llm(llm.url, "scripted", API_KEY, timeout).stream("Be brief.", messages):
            pieces.append(piece)

    try:
        asyncio.run(read())
    except LlmError as error:
        assert "secret" not in str(error)
        return "".join(pieces), error.code
    return "".join(pieces), None


def test_any_conversation_is_sent_with_roles_that_alternate(llm):
    said = ["assistant", "Hi."], ["user", "A"], ["assistant", " "], ["user", "B"]
    said += ["assistant", "C"], ["assistant", "D"], ["user", "E"]
    assert stream(llm, [{"role": role, "content": text} for role, text in said]) == ("Noted.", None)
    (request,) = llm.requests
    assert [each["content"] for each in request["messages"][2:]] == ["Hi.", "A\n\nB", "C\n\nD", "E"]


@pytest.mark.parametrize("lacked", ["'system'", "response_format"])
def test_a_model_with_no_system_role_or_no_schemas_is_asked_without(llm, lacked):
    llm.distil = lambda request: Raw("{}", 400) if lacked in str(request) else "Hi."
    assert complete(llm, response_format={}) == "Hi."
    assert llm.requests[1]["messages"] == [{"role": "user", "content": "Be brief.\n\nHello"}]


@pytest.mark.parametrize(
    ("status", "error", "code", "tries"),
    [
        (400, "secret", "model_error", 2),
        (401, {"message": "secret"}, "model_error", 1),
        (500, {"message": "secret"}, "model_error", 1),
        (400, {"code": "content_filter"}, "content_filter", 1),
        (400, {"code": "context_length_exceeded"}, "length", 1),
    ],
)
def test_a_rejected_request_is_named(llm, status, error, code, tries):
    llm.reply = lambda _: Raw(json.dumps({"error": error}), status)
    assert (stream(llm), len(llm.requests)) == (("", code), tries)


@pytest.mark.parametrize(
    ("end", "code"),
    [
        (event("stop"), None),
        (event("eos"), None),
        ("data: [DONE]\n\n", None),
        ("event: ping\ndata: .\n\n" + event(content=THINKING) + event("stop"), None),
        (event("length") + "data: [DONE]\n\n", "length"),
        (event("model_length"), "length"),
        (event("content_filter") + "data: [DONE]\n\n", "content_filter"),
        (event(refusal="secret") + event("stop"), "refusal"),
        (event("error"), "model_error"),
        (event("tool_calls"), "model_error"),
        (
            'data: {"error": {"message": "secret"}, "choices": []}\n\ndata: [DONE]\n\n',
            "model_error",
        ),
        ('data: {"choices": [{"error": {"code": 502}}]}\n\ndata: [DONE]\n\n', "model_error"),
        ("event: error\ndata: secret\n\ndata: [DONE]\n\n", "model_error"),
        ("data: secret\n\n", "model_error"),
        ("", "model_error"),
    ],
)
def test_only_a_whole_reply_ends_without_an_error(llm, end, code):
    llm.reply = lambda _: Raw(event(content="We can") + end, content_type=STREAM)
    assert stream(llm) == ("We can", code)


@pytest.mark.parametrize(
    ("answer", "read"),
    [
        (Raw(event("length", content="We"), content_type=STREAM), ("We", "length")),
        (Raw(event("stop", reasoning_content="Hm."), content_type=STREAM), ("", "model_error")),
        (Raw("{}"), ("", "model_error")),
    ],
)
def test_a_last_piece_is_kept_and_an_empty_reply_is_no_reply(llm, answer, read):
    llm.reply = lambda _: answer
    assert stream(llm) == read


@pytest.mark.parametrize(
    ("message", "reason", "code"),
    [
        ({"content": None, "refusal": "secret"}, "stop", "refusal"),
        ({"content": '{"facts": []}'}, "length", "length"),
        ({"content": '{"facts": []}'}, "content_filter", "content_filter"),
    ],
)
def test_an_answer_in_one_piece_fails_in_the_same_ways(llm, message, reason, code):
    llm.answers(Raw(json.dumps({"choices": [{"message": message, "finish_reason": reason}]})))
    with pytest.raises(LlmError) as raised:
        complete(llm)
    assert raised.value.code == code and "secret" not in str(raised.value)


def test_an_answer_in_parts_is_read_without_its_reasoning(llm):
    llm.answers([*THINKING, {"type": "text", "text": "Hi."}])
    assert complete(llm) == "Hi."


@pytest.mark.parametrize(
    "keep_alive", [": ping\n\n", 'data: {"choices": []}\n\n', event(content=""), event(content=" ")]
)
def test_a_stream_of_keep_alives_alone_times_out(llm, keep_alive):
    over = threading.Event()

    def idle(_):
        while not over.wait(0.01):
            yield keep_alive.encode()

    llm.reply = idle
    assert stream(llm, timeout=0.2)[1] == "timeout"
    over.set()


def test_reasoning_is_progress_and_is_not_part_of_the_reply(llm, monkeypatch):
    llm.reply = lambda _: [event(reasoning_content="Hm.").encode()] * 5 + ["Yes."]
    deadlines, timeout_at = [], asyncio.timeout_at
    monkeypatch.setattr(asyncio, "timeout_at", lambda at: deadlines.append(at) or timeout_at(at))
    assert stream(llm) == ("Yes.", None)
    assert len(set(deadlines)) == 1 + 6  # the first, and a new one after each piece


def test_a_model_that_hangs_is_given_up_on(llm):
    release = threading.Event()
    llm.distil = llm.reply = lambda _: release.wait(60) and Raw("")
    with pytest.raises(LlmDownError, match="MOORLOG_LLM_TIMEOUT"):
        complete(llm, timeout=0.2)
    assert stream(llm, timeout=0.2) == ("", "timeout")
    release.set()
