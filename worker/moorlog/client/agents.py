"""The two ends of an agent's turn: memories into its prompt, and facts out of the user's words."""

import uuid
from collections.abc import Sequence

from moorlog.client import calls
from moorlog.client.errors import ApiError
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.protocol import prompts
from moorlog.protocol.prompts import Message
from moorlog.protocol.views import Fact, Ingested

_QUERY_CHARACTERS = 32_000


def with_memories(http: Http, messages: Sequence[Message], limit: int) -> Steps[list[Message]]:
    if not (words := prompts.users_words(messages)):
        return list(messages)
    hits = yield from calls.recall(http, words[-1][:_QUERY_CHARACTERS], limit, None, None)
    return prompts.with_memories(messages, [hit.content for hit in hits])


def ingest(
    http: Http, messages: Sequence[Message], idempotency_key: str | None
) -> Steps[list[Fact]]:
    # The server would ignore the rest, so it need not see it.
    said = [{"role": "user", "content": words} for words in prompts.users_words(messages)]
    key = str(uuid.uuid4()) if idempotency_key is None else idempotency_key
    try:
        ingested = yield from http.ask(Ingested, "/v1/ingest", {"messages": said}, key)
    except ApiError as error:
        error.idempotency_key = key
        raise
    return [calls.rehashed(fact) for fact in ingested.receipts]
