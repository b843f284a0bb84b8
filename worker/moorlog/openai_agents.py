"""A session for the OpenAI Agents SDK, kept in a Moorlog log."""

from typing import Any, TypeVar

from moorlog import extras
from moorlog.adapters.conversation import Conversation
from moorlog.adapters.running import Runner
from moorlog.client.asynchronous import AsyncMoorlog
from moorlog.client.steps import Steps
from moorlog.client.synchronous import Moorlog
from moorlog.errors import InputError
from moorlog.protocol.fields import MAX_NAME_BYTES, check_name

try:
    from agents import TResponseInputItem
    from agents.memory import (
        SessionSettings,
        await_session_mutation,
        coerce_session_settings,
        resolve_session_limit,
    )
except ImportError as error:
    raise ImportError(f"{__name__} {extras.advice('openai-agents')}") from error

T = TypeVar("T")

_SPACE = "openai-agents:"


class MoorlogSession:
    """One conversation, in a space of its own. Popping and clearing erase its items for good."""

    def __init__(
        self,
        log: Moorlog | AsyncMoorlog,
        session_id: str,
        *,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self._runner = Runner(log)
        if self._runner.is_tenant:
            raise InputError("a session is in one user's log: give backend.user(name)")
        self.session_id = session_id
        self.session_settings: SessionSettings | None = coerce_session_settings(
            {} if session_settings is None else session_settings
        )
        # Where its memories are, for whoever wants to prove them.
        self.space = _space_of(session_id)
        self._conversation = Conversation(self._runner.http(), self.space)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The last `limit` items, oldest first. As in `SQLiteSession`, a negative one means all."""
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and limit < 0:
            limit = None
        return await self._runner.arun(self._conversation.last(limit))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await self._change(self._conversation.add(items))

    async def pop_item(self) -> TResponseInputItem | None:
        """However many callers race, each item goes to one of them."""
        return await self._change(self._conversation.pop())

    async def clear_session(self) -> None:
        await self._change(self._conversation.clear())

    async def _change(self, steps: Steps[T]) -> T:
        """A caller that is cancelled waits for the change, so that none lands after it has gone."""
        result: T = await await_session_mutation(self._runner.arun(steps))
        return result


def _space_of(session_id: str) -> str:
    try:
        return check_name("space", _SPACE + session_id)
    except (TypeError, InputError):
        most = MAX_NAME_BYTES - len(_SPACE)
        raise InputError(f"session_id must be text of up to {most:,} bytes, with no NUL") from None
