"""The routes that use the operator's language model: ingest and chat."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Depends, HTTPException, Response
from fastapi.responses import StreamingResponse

from moorlog.agent import chatting, ingesting
from moorlog.agent.answers import LlmError
from moorlog.agent.chatting import Event, NotRememberedError
from moorlog.agent.ingesting import Said
from moorlog.agent.llm import Llm
from moorlog.api import callers, failures
from moorlog.api.callers import Granted, body_while_granted
from moorlog.api.memories import Time
from moorlog.api.routing import strict_router
from moorlog.api.state import StateDep
from moorlog.api.wire import Body, IdempotencyKey, answer, described
from moorlog.errors import DamageError, InputError
from moorlog.protocol.views import Ingested

router = strict_router("Agents", "/v1")

_MAX_CHAT_BYTES = 512 * 1024
_EVENT_STREAM = "text/event-stream"


class Turn(Body, frozen=True):
    messages: list[dict[str, Any]]
    occurred_at: Time | None = None


class ChatMessage(Body, frozen=True):
    role: Literal["user", "assistant"]
    content: str


class Conversation(Body, frozen=True):
    messages: Annotated[list[ChatMessage], msgspec.Meta(min_length=1)]
    memory: bool = True
    ingest: bool | None = None
    occurred_at: Time | None = None


def _llm(state: StateDep, grant: Granted) -> Llm:
    if (llm := Llm.of(state.settings)) is None:
        raise HTTPException(
            404, "this server has no language model: set MOORLOG_LLM_URL and MOORLOG_LLM_MODEL"
        )
    callers.check_model_rate(state, grant)
    return llm


def _log(state: StateDep, grant: Granted) -> ingesting.Log:
    return ingesting.Log(state.vault, grant.owner, state.search, grant)


Model = Annotated[Llm, Depends(_llm)]
OwnLog = Annotated[ingesting.Log, Depends(_log)]


@router.post("/ingest", **described(Ingested, takes=Turn))
async def ingest(
    llm: Model,
    log: OwnLog,
    body: Annotated[Turn, body_while_granted(Turn)],
    key: IdempotencyKey = None,
) -> Response:
    """Remember up to three new facts from what the user said in one turn.

    The model is told that it was said on the date of `occurredAt`, in that time's own zone.
    """
    if not all(isinstance(message.get("role"), str) for message in body.messages):
        raise InputError("each message needs a role")
    said = Said.of(body.messages, body.occurred_at)
    return answer(Ingested(await ingesting.ingest(log, llm, said, key)))


@router.post("/chat", **described(Event, takes=Conversation, media_type=_EVENT_STREAM))
async def chat(
    llm: Model,
    log: OwnLog,
    body: Annotated[Conversation, body_while_granted(Conversation, _MAX_CHAT_BYTES)],
) -> Response:
    """Reply to the last message, as server-sent events. With `memory`, recall and ingest too.

    With `ingest` false, it stores nothing: the caller can decide once it has the reply.
    """
    if body.ingest and not body.memory:
        raise InputError("ingest needs memory")
    messages = [msgspec.structs.asdict(message) for message in body.messages]
    if body.messages[-1].role != "user":
        raise InputError("the last message must be the user's")
    said = Said.of(messages[-1:], body.occurred_at)
    used = log if body.memory else None
    events = chatting.reply(llm, messages, said, used, ingests=body.ingest is not False)
    unbuffered = {"X-Accel-Buffering": "no"}  # or nginx holds the reply back until it is whole
    return StreamingResponse(_encoded(events), headers=unbuffered, media_type=_EVENT_STREAM)


async def _encoded(events: AsyncIterator[Event]) -> AsyncIterator[bytes]:
    """The HTTP status has already been sent, so a failure becomes the last event."""
    try:
        async for event in events:
            yield _frame(event)
    except NotRememberedError as error:
        if not isinstance(error.cause, failures.EXPECTED):
            raise
        yield _frame(Event(error=failures.as_refusal(error.cause).detail, code="not_remembered"))
    except DamageError as error:
        yield _frame(Event(error=failures.as_refusal(error).detail, code="damaged"))
    except failures.EXPECTED as error:
        code = error.code if isinstance(error, LlmError) else None
        yield _frame(Event(error=failures.as_refusal(error).detail, code=code))


def _frame(event: Event) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(event)
