"""Reading a model's answers in the OpenAI chat protocol, and naming each way that one can fail.

An error never quotes the answer, which may hold a key or a prompt.
"""

from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec

from moorlog.errors import MoorlogError, UnavailableError

Code = Literal["refusal", "length", "content_filter", "timeout", "model_error"]

# The protocol's word for a whole answer is the first. Some servers use one of the others.
_WHOLE = {"stop", "eos", "eos_token", "stop_sequence", "end_turn"}
_FILTERED: tuple[str, Code] = "the provider's content filter stopped the model", "content_filter"
_REFUSED: tuple[str, Code] = "the model refused to answer", "refusal"
_CUT_SHORT: tuple[str, Code] = "the model's answer was cut short at its limit on length", "length"
_TOO_LONG: tuple[str, Code] = "the conversation is too long for the model's context", "length"
# By an answer's `finish_reason`, or by an error's `code` or `type`.
_FAILURES = {
    "content_filter": _FILTERED,
    "refusal": _REFUSED,
    "length": _CUT_SHORT,
    "model_length": _CUT_SHORT,
    "context_length_exceeded": _TOO_LONG,
    "exceed_context_size_error": _TOO_LONG,
}


class LlmError(MoorlogError):
    """The model refused the request, or its answer is of no use."""

    def __init__(self, message: str, code: Code = "model_error") -> None:
        super().__init__(message)
        self.code = code


class LlmDownError(LlmError, UnavailableError):
    """The model gave no answer, but may on another try."""


class Piece(NamedTuple):
    """A whole answer, or one event of a streamed one."""

    text: str = ""
    reasoning: str = ""
    is_last: bool = False
    # Why the answer ends here without being whole.
    failure: LlmError | None = None


class _Part(msgspec.Struct):
    type: str
    text: str = ""
    thinking: Any = None


class _Message(msgspec.Struct):
    # Mistral's reasoning models send a list.
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Answer(msgspec.Struct):
    choices: list[_Choice] | None = None
    error: Any = None


def read_piece(data: bytes | str) -> Piece:
    answer = msgspec.json.decode(data, type=_Answer)
    choice = answer.choices[0] if answer.choices else _Choice()
    message = choice.delta or choice.message or _Message()
    content = message.content or ""
    parts = [_Part("text", content)] if isinstance(content, str) else content
    text = "".join(part.text for part in parts if part.type == "text")
    thoughts = [message.reasoning, message.reasoning_content, *(part.thinking for part in parts)]
    reasoning = "".join(str(each) for each in thoughts if each)

    reason = (choice.finish_reason or "").lower()
    failure: LlmError | None = None
    if error := answer.error or choice.error:
        failure = _named_by(error) or reported_error()
    elif message.refusal:
        failure = LlmError(*_REFUSED)
    elif reason in _FAILURES:
        failure = LlmError(*_FAILURES[reason])
    elif reason and reason not in _WHOLE:
        failure = reported_error()
    return Piece(text, reasoning, bool(reason), failure)


def reported_error() -> LlmError:
    return LlmDownError("the model failed before its answer was whole")


def read_rejection(status: int, body: bytes) -> LlmError:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if named := _named_by(msgspec.json.decode(body, type=_Answer).error):
            return named
    if status in (408, 429) or status >= 500:
        return LlmDownError(f"the model is unavailable (HTTP {status})")
    hint = "MOORLOG_LLM_URL, MOORLOG_LLM_MODEL and the model's context size"
    if status in (401, 403):
        hint = "MOORLOG_LLM_API_KEY"
    return LlmError(f"the model refused the request (HTTP {status}): check {hint}")


def _named_by(error: object) -> LlmError | None:
    names = [str(error.get(each)) for each in ("code", "type")] if isinstance(error, dict) else []
    return next((LlmError(*_FAILURES[name]) for name in names if name in _FAILURES), None)
