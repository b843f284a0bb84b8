"""Serving the requests that arrive together with one trip to a thread, and so to Postgres."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Grouped(Generic[Question, Answer]):
    """Questions that come while one group is being answered make up the next.

    So a lone request waits for nothing, and no answer is older than its question.
    """

    def __init__(self, answer_all: Callable[[list[Question]], Sequence[Answer]]) -> None:
        self._answer_all = answer_all
        self._waiting: dict[asyncio.Future[Answer], Question] = {}
        self._serving: asyncio.Task[None] | None = None

    async def ask(self, question: Question) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting[answer] = question
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve())
        return await answer

    async def _serve(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, {}
            try:
                answers = await asyncio.to_thread(self._answer_all, list(group.values()))
            except Exception as error:
                for waiter in group:
                    if not waiter.cancelled():
                        waiter.set_exception(error)
            else:
                for waiter, answer in zip(group, answers, strict=True):
                    if not waiter.cancelled():
                        waiter.set_result(answer)
