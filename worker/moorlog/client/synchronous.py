"""The blocking client."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

import httpx2
from solders.keypair import Keypair

from moorlog.client import calls, proof_calls, tenant_calls, write_calls
from moorlog.client.base import Client
from moorlog.client.calls import Listing, Order, Question
from moorlog.client.proof_calls import VerifiedLog
from moorlog.client.steps import Pause, Send, Step, Steps, run
from moorlog.client.verifier import Verified
from moorlog.client.write_calls import Item
from moorlog.proof.bundle import Bundle
from moorlog.proof.leaf import Metadata
from moorlog.protocol.fields import NewMemory, Time
from moorlog.protocol.prompts import Message
from moorlog.protocol.views import Entry, Fact, Hit, MemoryView, Receipt, UserToken, UserView

T = TypeVar("T")


class Moorlog(Client):
    """One owner's log, or with a `namespace`, a tenant's users. Threads may share it."""

    def sign_in(self, wallet: Keypair) -> None:
        """Get a token with a wallet's key, in place of an API key. Call again once it expires."""
        self._run(calls.sign_in(self._http, wallet))

    def sign_out(self) -> None:
        """End the sign-in, so that its token works nowhere."""
        self._run(calls.sign_out(self._http))

    def remember(
        self,
        content: str,
        metadata: Metadata | None = None,
        *,
        space: str | None = None,
        key: str | None = None,
        occurred_at: Time | None = None,
        idempotency_key: str | None = None,
    ) -> Receipt:
        """Append a memory. However often the request is retried, it is stored once.

        With a `key`, it supersedes the live memory that has that key in its `space`.
        """
        memory = NewMemory(content, metadata, space, key, occurred_at)
        return self._run(write_calls.remember(self._http, memory, idempotency_key))

    def remember_many(
        self, memories: Iterable[Item], *, idempotency_key: str | None = None
    ) -> list[Receipt]:
        """Append all, in order, or none. Each is a string, or a dict of `remember`'s arguments."""
        return self._run(write_calls.remember_many(self._http, memories, idempotency_key))

    def reinstate(self, memory_id: str) -> Fact:
        """Put a superseded memory back. Returns the receipt of the copy that is now live."""
        return self._run(write_calls.reinstate(self._http, memory_id))

    def erase(self, memory_ids: str | Iterable[str], *, exclusive: bool = False) -> Fact:
        """Destroy one memory or several, for good. Returns the erasure record's receipt.

        If `exclusive`, and another call has erased one of them, it raises `ErasedError` instead.
        """
        return self._run(write_calls.erase(self._http, memory_ids, exclusive))

    def erase_all(self, *, idempotency_key: str | None = None) -> Fact:
        """Destroy every memory written so far, and a named user's name."""
        return self._run(write_calls.erase_all(self._http, idempotency_key))

    def get(self, memory_id: str) -> MemoryView:
        return self._run(calls.get(self._http, memory_id))

    def get_by_key(self, key: str, *, space: str | None = None) -> MemoryView | None:
        """The live memory with this key, if there is one."""
        return self._run(calls.get_by_key(self._http, key, space))

    def memories(
        self,
        *,
        space: str | None = None,
        key: str | None = None,
        live: bool | None = None,
        since: Time | None = None,
        until: Time | None = None,
        order: Order = "asc",
    ) -> Iterator[Entry]:
        """The log in order. Unless filtered: every space, and what is superseded or erased too."""
        log = calls.LogReader(self._http, Listing(space, key, live, since, until, order))
        while log.has_more:
            yield from self._run(log.next_page())

    def recall(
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
        """The best live memories of one space, or by `mode="substring"`. "" gives all."""
        question = Question(query, limit, metadata, mode, space, since, until, where, as_of)
        return self._run(calls.recall(self._http, question))

    def recall_for_prompt(self, query: str, limit: int = 10) -> str:
        """The hits as a list under a heading, or the empty string if there are none."""
        return calls.as_prompt(self.recall(query, limit))

    def with_memories(self, messages: Sequence[Message], limit: int = 10) -> list[Message]:
        """The messages, with what bears on the user's last put at the start of that message."""
        return self._run(calls.with_memories(self._http, messages, limit))

    def ingest(
        self,
        messages: Sequence[Message],
        *,
        occurred_at: Time | None = None,
        idempotency_key: str | None = None,
    ) -> list[Fact]:
        """Have the server's model remember up to three new facts from one turn's user messages."""
        return self._run(write_calls.ingest(self._http, messages, occurred_at, idempotency_key))

    def get_proof(self, memory_id: str) -> Bundle:
        return self._run(calls.get_proof(self._http, memory_id))

    def verify(self, memory: str | Bundle) -> Verified:
        """Check a memory's id, or a saved bundle. Raises `VerificationError` unless verified."""
        return self._run(proof_calls.verify(self._http, self.verifier, memory))

    def verify_log(self) -> VerifiedLog:
        """Check the whole log against the chain, which shows up a memory that is withheld."""
        return self._run(proof_calls.verify_log(self._http, self.verifier))

    def wait_until_anchored(self, memory_id: str, timeout: float = 300) -> MemoryView:
        """With an `rpc_url` it waits until the memory verifies; without, for the server's word."""
        return self._run(
            proof_calls.wait_until_anchored(self._http, self._verifier, memory_id, timeout)
        )

    def users(self) -> Iterator[UserView]:
        """Those of the tenant's users who have written."""
        users = tenant_calls.UserReader(self._http, self._tenants_namespace)
        while users.has_more:
            yield from self._run(users.next_page())

    def create_token(self) -> UserToken:
        """On a client from `user`: a short-lived token that opens this user's log alone."""
        return self._run(tenant_calls.create_token(self._http, self.owner))

    def close(self) -> None:
        """A client from `user` leaves the connections to the client that made it."""
        if self._user is None:
            self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, timeout: float) -> None:
        self._connections = httpx2.Client(timeout=timeout)

    def _run(self, steps: Steps[T]) -> T:
        return run(steps, self._do)

    def _do(self, step: Step) -> Any:
        match step:
            case Send(method, url, headers, body):
                return self._connections.request(method, url, headers=headers, content=body)
            case Pause(seconds):
                return time.sleep(seconds)
        return step()
