"""The operator's language model, over the OpenAI chat protocol.

Its errors never quote the endpoint's address or its answer, which may hold a key or a prompt.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import httpx2
import msgspec

from moorlog.errors import MoorlogError, UnavailableError
from moorlog.protocol.prompts import Message
from moorlog.settings import ApiSettings

MAX_ANSWER_BYTES = 1024 * 1024

_HINTS = {401: "MOORLOG_LLM_API_KEY", 403: "MOORLOG_LLM_API_KEY"}


class LlmError(MoorlogError):
    """The model refused the request, or its answer is of no use."""


class LlmDownError(LlmError, UnavailableError):
    """The model gave no answer, but may on another try."""


class _Text(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Text = msgspec.field(default_factory=_Text)
    delta: _Text = msgspec.field(default_factory=_Text)
    finish_reason: str | None = None


class _Chunk(msgspec.Struct):
    choices: list[_Choice]


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]


@dataclass(frozen=True)
class Llm:
    url: str = field(repr=False)
    model: str
    api_key: str | None = field(repr=False)
    timeout: float

    @classmethod
    def of(cls, settings: ApiSettings) -> Self | None:
        if settings.llm_url is None or settings.llm_model is None:
            return None
        return cls(settings.llm_url, settings.llm_model, settings.llm_api_key, settings.llm_timeout)

    async def complete(self, messages: Sequence[Message], **options: Any) -> str:
        with _explained():
            async with (
                asyncio.timeout(self.timeout),
                httpx2.AsyncClient(timeout=None) as client,
                client.stream(**self._request(messages, options)) as response,
            ):
                _check_status(response)
                body = bytearray()
                async for chunk in response.aiter_bytes():
                    body += chunk
                    _check_size(len(body))
            choice = msgspec.json.decode(body, type=_Completion).choices[0]
        if choice.finish_reason == "length":
            raise LlmError("the model's answer was cut short")
        return choice.message.content or ""

    async def stream(self, messages: Sequence[Message]) -> AsyncIterator[str]:
        """The reply, a piece at a time. Here the timeout is for each piece."""
        size, is_whole = 0, False
        with _explained():
            async with (
                httpx2.AsyncClient(timeout=self.timeout) as client,
                client.sse(**self._request(messages, {"stream": True})) as events,
            ):
                _check_status(events.response)
                async for event in events:
                    if event.data == "[DONE]":
                        return
                    if not event.data:
                        continue
                    for choice in msgspec.json.decode(event.data, type=_Chunk).choices[:1]:
                        is_whole |= bool(choice.finish_reason)
                        if text := choice.delta.content:
                            _check_size(size := size + len(text.encode()))
                            yield text
        if not is_whole:
            raise LlmDownError("the model's reply broke off")

    def _request(self, messages: Sequence[Message], options: dict[str, Any]) -> dict[str, Any]:
        base = httpx2.URL(self.url)
        bearer = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        return {
            "method": "POST",
            "url": base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions"),
            "headers": {"Content-Type": "application/json"} | bearer,
            "content": json.dumps({"model": self.model, "messages": messages} | options),
        }


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (TimeoutError, httpx2.TimeoutException):
        raise LlmDownError("the model did not answer within MOORLOG_LLM_TIMEOUT") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError, httpx2.SSEError):
        raise LlmError("the model's answer is not in the OpenAI chat protocol") from None
    except httpx2.RequestError as error:
        raise LlmDownError(f"the model did not answer ({type(error).__name__})") from None


def _check_status(response: httpx2.Response) -> None:
    status = response.status_code
    if status in (408, 429) or response.is_server_error:
        raise LlmDownError(f"the model is unavailable (HTTP {status})")
    if not response.is_success:
        hint = _HINTS.get(status, "MOORLOG_LLM_URL, MOORLOG_LLM_MODEL and the model's context size")
        raise LlmError(f"the model refused the request (HTTP {status}): check {hint}")


def _check_size(size: int) -> None:
    if size > MAX_ANSWER_BYTES:
        raise LlmError(f"the model's answer is over the limit of {MAX_ANSWER_BYTES:,} bytes")
