"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, Self, TypeVar

import httpx2
from solders.keypair import Keypair

from moorlog.client import calls, proof_calls, tenant_calls, write_calls
from moorlog.client.base import Client
from moorlog.client.calls import Listing, Order, Question
from moorlog.client.proof_calls import VerifiedLog
from moorlog.client.steps import Pause, Send, Step, Steps
from moorlog.client.verifier import Verified
from moorlog.client.write_calls import Item
from moorlog.proof.bundle import Bundle
from moorlog.proof.leaf import Metadata
from moorlog.protocol.fields import NewMemory, Time
from moorlog.protocol.prompts import Message
from moorlog.protocol.views import Entry, Fact, Hit, MemoryView, Receipt, UserToken, UserView

T = TypeVar("T")


class AsyncMoorlog(Client):
    """`Moorlog`, with every call awaited. Tasks on one event loop may share it."""

    async def sign_in(self, wallet: Keypair) -> None:
        await self._run(calls.sign_in(self._http, wallet))

    async def sign_out(self) -> None:
        await self._run(calls.sign_out(self._http))

    async def remember(
        self,
        content: str,
        metadata: Metadata | None = None,
        *,
        space: str | None = None,
        key: str | None = None,
        occurred_at: Time | None = None,
        idempotency_key: str | None = None,
    ) -> Receipt:
        memory = NewMemory(content, metadata, space, key, occurred_at)
        return await self._run(write_calls.remember(self._http, memory, idempotency_key))

    async def remember_many(
        self, memories: Iterable[Item], *, idempotency_key: str | None = None
    ) -> list[Receipt]:
        return await self._run(write_calls.remember_many(self._http, memories, idempotency_key))

    async def reinstate(self, memory_id: str) -> Fact:
        return await self._run(write_calls.reinstate(self._http, memory_id))

    async def erase(self, memory_ids: str | Iterable[str], *, exclusive: bool = False) -> Fact:
        return await self._run(write_calls.erase(self._http, memory_ids, exclusive))

    async def erase_all(self, *, idempotency_key: str | None = None) -> Fact:
        return await self._run(write_calls.erase_all(self._http, idempotency_key))

    async def get(self, memory_id: str) -> MemoryView:
        return await self._run(calls.get(self._http, memory_id))

    async def get_by_key(self, key: str, *, space: str | None = None) -> MemoryView | None:
        return await self._run(calls.get_by_key(self._http, key, space))

    async def memories(
        self,
        *,
        space: str | None = None,
        key: str | None = None,
        live: bool | None = None,
        since: Time | None = None,
        until: Time | None = None,
        order: Order = "asc",
    ) -> AsyncIterator[Entry]:
        log = calls.LogReader(self._http, Listing(space, key, live, since, until, order))
        while log.has_more:
            for view in await self._run(log.next_page()):
                yield view

    async def recall(
        self,
        query: str,
        limit: int | None = None,
        *,
        metadata: Metadata | None = None,
        mode: str | None = None,
        space: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        where: Metadata | None = None,
        as_of: int | None = None,
    ) -> list[Hit]:
        question = Question(query, limit, metadata, mode, space, since, until, where, as_of)
        return await self._run(calls.recall(self._http, question))

    async def recall_for_prompt(self, query: str, limit: int = 10) -> str:
        return calls.as_prompt(await self.recall(query, limit))

    async def with_memories(self, messages: Sequence[Message], limit: int = 10) -> list[Message]:
        return await self._run(calls.with_memories(self._http, messages, limit))

    async def ingest(
        self,
        messages: Sequence[Message],
        *,
        occurred_at: Time | None = None,
        idempotency_key: str | None = None,
    ) -> list[Fact]:
        return await self._run(
            write_calls.ingest(self._http, messages, occurred_at, idempotency_key)
        )

    async def get_proof(self, memory_id: str) -> Bundle:
        return await self._run(calls.get_proof(self._http, memory_id))

    async def verify(self, memory: str | Bundle) -> Verified:
        return await self._run(proof_calls.verify(self._http, self.verifier, memory))

    async def verify_log(self) -> VerifiedLog:
        return await self._run(proof_calls.verify_log(self._http, self.verifier))

    async def wait_until_anchored(self, memory_id: str, timeout: float = 300) -> MemoryView:
        return await self._run(
            proof_calls.wait_until_anchored(self._http, self._verifier, memory_id, timeout)
        )

    async def users(self) -> AsyncIterator[UserView]:
        users = tenant_calls.UserReader(self._http, self._tenants_namespace)
        while users.has_more:
            for user in await self._run(users.next_page()):
                yield user

    async def create_token(self) -> UserToken:
        return await self._run(tenant_calls.create_token(self._http, self.owner))

    async def close(self) -> None:
        if self._user is None:
            await self._connections.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _open(self, timeout: float) -> None:
        self._connections = httpx2.AsyncClient(timeout=timeout)

    async def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    result = await self._do(step)
                except Exception as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(result)
        except StopIteration as end:
            value: T = end.value
            return value

    async def _do(self, step: Step) -> Any:
        match step:
            case Send(method, url, headers, body):
                return await self._connections.request(method, url, headers=headers, content=body)
            case Pause(seconds):
                return await asyncio.sleep(seconds)
        return await asyncio.to_thread(step)
