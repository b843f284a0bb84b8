"""Getting one JSON-RPC answer out of a set of unreliable nodes.

Errors name a node by its place in the list and never by its address, which often holds an API key.
"""

import asyncio
import re
import threading
import time
from asyncio import sleep as back_off
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

import msgspec
import tenacity
from solana.exceptions import SolanaRpcException
from solana.rpc.async_http_provider import AsyncHTTPProvider
from solana.rpc.jsonrpc import JsonRpcRequest

from moorlog.chain.errors import (
    Answer,
    ChainError,
    DeniedError,
    NoAnswerError,
    RefusedError,
    WrongClusterError,
    from_failure,
    from_fault,
)
from moorlog.chain.pace import Pace

T = TypeVar("T")

# If a node asks for a longer pause, the caller is told, so that no task sleeps through it.
_LONGEST_PAUSE = 1.0
_REQUESTS_AT_ONCE = 4
_MOST_TRIES_WHEN_THROTTLED = 30


class Request(NamedTuple):
    """Its result is decoded as the type `shape`.

    `check` may raise `NoAnswerError` for a result that is no use. Another node is then tried.
    """

    method: str
    params: Sequence[Any]
    shape: Any
    check: Callable[[Any], None] = lambda result: None


class _Node:
    def __init__(self, url: str, name: str, timeout: float) -> None:
        self.name = name
        self.provider = AsyncHTTPProvider(url, timeout=timeout, max_transport_retries=0)
        self.rests_until = 0.0
        self.paces: dict[str, Pace] = defaultdict(Pace)
        self.genesis_hash: str | None = None
        parts = urlsplit(url)
        private = f"{parts.username or ''}/{parts.password or ''}/{parts.path}/{parts.query}"
        # Some providers put the key in the host's name.
        words = re.findall(r"[^/&=]{6,}", private) + re.findall(r"[^.]{12,}", parts.hostname or "")
        self._secrets = [url, *words, *map(unquote, words)]

    def redact(self, text: str) -> str:
        """Some providers repeat the API key in their errors."""
        for secret in self._secrets:
            text = text.replace(secret, "…")
        return "".join(filter(str.isprintable, " ".join(text.split())[:300]))


class Transport:
    """Retries, fails over, and holds each node to one cluster. Safe to share between threads."""

    def __init__(
        self,
        urls: Sequence[str],
        *,
        timeout: float = 10.0,
        tries: int = 3,
        take_turn: Callable[[], float] = lambda: 0,
        on_error: Callable[[str], None] = lambda kind: None,
    ) -> None:
        """`take_turn` says how many seconds to wait before each request."""
        self._nodes = [
            _Node(url, "the RPC node" if len(urls) == 1 else f"RPC node {number}", timeout)
            for number, url in enumerate(urls, 1)
        ]
        self._preferred = self._nodes[0]
        self._timeout = timeout
        self._tries = tries + len(urls) - 1
        self._take_turn = take_turn
        self._on_error = on_error
        self.cluster: str | None = None
        self._retrying = tenacity.AsyncRetrying(
            sleep=back_off,
            retry=tenacity.retry_if_exception_type((NoAnswerError, DeniedError)),
            stop=self._gives_up,
            wait=tenacity.wait_random_exponential(0.1, max=_LONGEST_PAUSE),
            reraise=True,
        )
        # solana-py is async only, and Celery tasks are not. A new loop and client for each call
        # would take 43 ms of CPU, against 3 ms on this one.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="rpc", daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._loop.is_closed():
            return
        for node in self._nodes:
            self._run(node.provider.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def expect_cluster(self, genesis_hash: str) -> None:
        """Have each node show this genesis hash afresh before it is next believed."""
        self.cluster = genesis_hash
        for node in self._nodes:
            node.genesis_hash = None

    def call(self, method: str, params: Sequence[Any], shape: Any) -> Any:
        return self._run(self._call(Request(method, params, shape)))

    def call_each(self, requests: Sequence[Request]) -> list[Any]:
        """A few at a time. Returns each one's result, or the `ChainError` that stands in for it.

        After any error but a node's refusal, the requests not yet begun get that error unsent.
        """
        return self._run(self._call_each(requests)) if requests else []

    async def _call_each(self, requests: Sequence[Request]) -> list[Any]:
        outcomes: dict[int, Any] = {}
        failures: list[Exception] = []
        waiting = enumerate(requests)

        async def work() -> None:
            for number, request in waiting:
                try:
                    outcomes[number] = failures[0] if failures else await self._call(request)
                except Exception as error:
                    outcomes[number] = error
                    if type(error) is not RefusedError:
                        failures.append(error)

        await asyncio.gather(*(work() for _ in requests[:_REQUESTS_AT_ONCE]))
        for failure in failures:
            if not isinstance(failure, ChainError):
                raise failure
        return [outcomes[number] for number in range(len(requests))]

    async def _call(self, request: Request) -> Any:
        return await self._retrying.copy()(self._try_a_node, request)

    def _gives_up(self, state: tenacity.RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        if not isinstance(error, NoAnswerError):
            return state.attempt_number >= len(self._nodes)  # each provider is asked once
        is_queueing = (
            error.kind == "rate_limited"
            and error.retry_after <= _LONGEST_PAUSE
            and time.monotonic() - state.start_time < self._timeout
        )
        return state.attempt_number >= (_MOST_TRIES_WHEN_THROTTLED if is_queueing else self._tries)

    async def _try_a_node(self, request: Request) -> Any:
        node = await self._choose_node()
        try:
            await self._check_cluster(node)
            result = await self._ask(node, request.method, request.params, request.shape)
            request.check(result)
            return result
        except RefusedError as error:
            if isinstance(error, DeniedError):
                self._prefer_next(node)
            self._on_error(error.kind)
            raise
        except WrongClusterError:
            self._move_on_from(node)
            raise
        except NoAnswerError as error:
            now = time.monotonic()
            node.rests_until = max(node.rests_until, now + error.retry_after)
            # One node's pause is no reason to keep away from the others.
            error.retry_after = max(0, min(each.rests_until for each in self._nodes) - now)
            if error.kind == "rate_limited":
                self._prefer_next(node)
            else:
                self._move_on_from(node)
            self._on_error(error.kind)
            raise

    def _move_on_from(self, node: _Node) -> None:
        node.genesis_hash = None  # what comes back at this address may be another cluster
        self._prefer_next(node)

    def _prefer_next(self, node: _Node) -> None:
        self._preferred = self._nodes[(self._nodes.index(node) + 1) % len(self._nodes)]

    async def _choose_node(self) -> _Node:
        now = time.monotonic()
        node = self._preferred
        if node.rests_until > now:
            node = min(self._nodes, key=lambda each: each.rests_until)
        rest = node.rests_until - now
        if rest > _LONGEST_PAUSE:
            message = f"{node.name} asked for a pause, of which {rest:.0f} s remain"
            raise NoAnswerError(message, "rate_limited", rest)
        if rest > 0:
            await asyncio.sleep(rest)
        return node

    async def _check_cluster(self, node: _Node) -> None:
        if self.cluster is None or node.genesis_hash == self.cluster:
            return
        node.genesis_hash = found = await self._ask(node, "getGenesisHash", [], str)
        if found != self.cluster:
            raise WrongClusterError(
                f"{node.name} serves another cluster, or one that was reset: its genesis hash is "
                f"{node.redact(found)}, and this deployment's is {self.cluster}"
            )

    async def _ask(self, node: _Node, method: str, params: Sequence[Any], shape: Any) -> Any:
        pace = node.paces[method]
        if wait := max(self._take_turn(), pace.take_turn(time.monotonic())):
            await asyncio.sleep(wait)
        try:
            result = await self._post(node, JsonRpcRequest(method=method, params=params), shape)
        except NoAnswerError as error:
            if error.kind == "rate_limited":
                pace.note_throttled()
            raise
        pace.note_accepted(time.monotonic())
        return result

    async def _post(self, node: _Node, request: JsonRpcRequest, shape: Any) -> Any:
        method = request.method
        try:
            async with asyncio.timeout(self._timeout):
                text = await node.provider.make_request_unparsed(request)
            answer = msgspec.json.decode(text, type=Answer)
            if answer.error is None:
                return msgspec.json.decode(answer.result, type=shape)
        except (SolanaRpcException, OSError) as error:
            raise from_failure(node, method, error.__cause__ or error) from None
        except msgspec.DecodeError:
            raise NoAnswerError(f"{node.name} garbled its {method} answer", "garbled") from None
        raise from_fault(node, method, answer.error)

    def _run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
