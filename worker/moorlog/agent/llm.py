"""The operator's language model, over the OpenAI chat protocol.

A request holds only what every model accepts: roles that alternate, and no sampling options. Its
errors never quote the endpoint's address, which may hold a key.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

import httpx2
import msgspec

from moorlog.agent import answers
from moorlog.agent.answers import LlmDownError, LlmError
from moorlog.protocol.prompts import Message
from moorlog.settings import ApiSettings

MAX_ANSWER_BYTES = 1024 * 1024

# What a server answers to a request with a feature that its model lacks.
_UNSUPPORTED = (400, 422)
# Stands before a conversation that opens with the assistant's greeting.
_OPENING = {"role": "user", "content": "(The conversation begins.)"}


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

    async def complete(self, instructions: str, messages: Sequence[Message], **hints: Any) -> str:
        """`hints` are options of the protocol that the model can do without."""
        with _explained():
            async with (
                asyncio.timeout(self.timeout),
                self._ask(instructions, messages, hints, stream=False) as response,
            ):
                answer = answers.read_piece(await _body_of(response))
        if answer.failure:
            raise answer.failure
        return answer.text

    async def stream(self, instructions: str, messages: Sequence[Message]) -> AsyncIterator[str]:
        """The reply, a piece at a time. It raises at the end unless the reply is whole.

        The timeout is for each piece of text or of reasoning. Keep-alives don't extend it.
        """
        clock = asyncio.get_running_loop().time
        deadline, size, has_text = clock() + self.timeout, 0, False
        with _explained():
            async with AsyncExitStack() as stack:
                async with asyncio.timeout_at(deadline):
                    asking = self._ask(instructions, messages, {}, stream=True)
                    events = aiter(httpx2.EventSource(await stack.enter_async_context(asking)))
                piece = answers.Piece()
                while not piece.is_last:
                    async with asyncio.timeout_at(deadline):
                        piece = _piece_of(await anext(events, None))
                    _check_size(size := size + len((piece.text + piece.reasoning).encode()))
                    if piece.text:
                        has_text |= not piece.text.isspace()
                        yield piece.text
                    if piece.failure:
                        raise piece.failure
                    if (piece.text + piece.reasoning).strip():
                        deadline = clock() + self.timeout
        if not has_text:
            raise LlmError("the model's reply is empty")

    @asynccontextmanager
    async def _ask(
        self, instructions: str, messages: Sequence[Message], hints: dict[str, Any], *, stream: bool
    ) -> AsyncIterator[httpx2.Response]:
        """Some models have no system role, or take no hints. Those are asked again without."""
        system, user = ({"role": role, "content": instructions} for role in ("system", "user"))
        usual = {"messages": [system, *_alternating(messages)]} | hints
        plain = {"messages": _alternating([user, *messages])}
        async with httpx2.AsyncClient(timeout=None) as client:
            for body in usual, plain:
                async with client.stream(**self._request(body | {"stream": stream})) as response:
                    if response.is_success:
                        yield response
                        return
                    error = answers.read_rejection(response.status_code, await _body_of(response))
                if response.status_code not in _UNSUPPORTED or error.code != "model_error":
                    break
        raise error

    def _request(self, body: dict[str, Any]) -> dict[str, Any]:
        base = httpx2.URL(self.url)
        bearer = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        return {
            "method": "POST",
            "url": base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions"),
            "headers": {"Content-Type": "application/json"} | bearer,
            "content": json.dumps({"model": self.model} | body),
        }


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """The user first, and then each in turn, as Gemma's and Mistral's templates demand."""
    *earlier, last = messages
    said = [*(each for each in earlier if each["content"].strip()), last]
    if said[0]["role"] != "user":
        said.insert(0, _OPENING)
    return [
        {"role": role, "content": "\n\n".join(each["content"] for each in run)}
        for role, run in groupby(said, itemgetter("role"))
    ]


def _piece_of(event: httpx2.ServerSentEvent | None) -> answers.Piece:
    if event is None:
        raise LlmDownError("the model's reply broke off")
    if event.event == "error":
        raise answers.reported_error()
    if event.data == "[DONE]":
        return answers.Piece(is_last=True)
    is_keep_alive = event.event != "message" or not event.data.strip()
    return answers.Piece() if is_keep_alive else answers.read_piece(event.data)


async def _body_of(response: httpx2.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        _check_size(len(body))
    return bytes(body)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        reason = "the model did not answer within MOORLOG_LLM_TIMEOUT"
        raise LlmDownError(reason, "timeout") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError, httpx2.SSEError):
        raise LlmError("the model's answer is not in the OpenAI chat protocol") from None
    except httpx2.RequestError as error:
        raise LlmDownError(f"the model did not answer ({type(error).__name__})") from None


def _check_size(size: int) -> None:
    if size > MAX_ANSWER_BYTES:
        raise LlmError(f"the model's answer is over the limit of {MAX_ANSWER_BYTES:,} bytes")
