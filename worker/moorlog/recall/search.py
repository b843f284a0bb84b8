"""Recall in any mode. The models are loaded by the first question that needs them."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Lock, Semaphore, Thread
from typing import TYPE_CHECKING, Literal
from weakref import WeakValueDictionary

import structlog
from solders.pubkey import Pubkey

from moorlog import extras
from moorlog.errors import InputError, UnavailableError
from moorlog.memory.selecting import Selection, length_as_of
from moorlog.memory.vault import Vault
from moorlog.protocol.views import Hit, HitPage
from moorlog.recall.substring import recall_substring
from moorlog.settings import RecallSettings

if TYPE_CHECKING:
    from moorlog.recall.ranking.ranker import Ranker

log = structlog.get_logger()

Mode = Literal["ranked", "nearest", "substring"]

MAX_HITS = 1_000
RANKED_HITS = 10
# For one owner, counting the recalls that ingest and chat make.
RECALLS_AT_ONCE = 2
_TURN_WAIT = 20
_LOAD_WAIT = 15
_RELOAD_AFTER = 10


class Search:
    def __init__(self, vault: Vault, settings: RecallSettings) -> None:
        self._vault = vault
        self._settings = settings
        self._lock = Lock()
        self._loading: Future[Ranker] | None = None
        self._retry_at = 0.0
        self._turns: WeakValueDictionary[Pubkey, Semaphore] = WeakValueDictionary()

    def recall(
        self,
        owner: Pubkey,
        query: str,
        limit: int | None = None,
        *,
        mode: Mode = "ranked",
        selection: Selection | None = None,
        before: int | None = None,
    ) -> HitPage:
        """A blank query has nothing to rank by, so it is matched as a substring."""
        selection = selection or Selection()
        if mode == "substring" or not query.strip():
            limit = min(limit or MAX_HITS, MAX_HITS)
            with self._turn(owner):
                return recall_substring(self._vault, owner, query, limit, selection, before)
        if before is not None:
            raise InputError("cursor: ranked recall has one page; ask for more with limit")
        if selection.as_of is not None:
            length_as_of(self._vault, owner, selection.as_of)  # refuses one that is too large
        limit = min(limit or RANKED_HITS, MAX_HITS)
        ranker = self._ranker()
        with self._turn(owner):
            rank = ranker.nearest if mode == "nearest" else ranker.recall
            return rank(owner, query, limit, selection)

    def candidates(
        self, owner: Pubkey, query: str, limit: int, selection: Selection | None = None
    ) -> list[Hit]:
        """The `limit` nearest texts, however unrelated, each with all of its copies.

        It is for a caller that judges them itself, as ingest does to see which a new fact replaces.
        """
        ranker = self._ranker()
        with self._turn(owner):
            return ranker.candidates(owner, query, limit, selection or Selection())

    def close(self) -> None:
        if (loading := self._loading) and loading.done() and not loading.exception():
            loading.result().close()

    @contextmanager
    def _turn(self, owner: Pubkey) -> Iterator[None]:
        with self._lock:
            turns = self._turns.setdefault(owner, Semaphore(RECALLS_AT_ONCE))
        if not turns.acquire(timeout=_TURN_WAIT):
            raise UnavailableError("this owner has too many recalls waiting: try again")
        try:
            yield
        finally:
            turns.release()

    def _ranker(self) -> "Ranker":
        with self._lock:
            if self._loading is None or time.monotonic() >= self._retry_at:
                self._loading, self._retry_at = Future(), math.inf
                # A daemon, so that a hub that hangs holds up no shutdown.
                Thread(target=self._load, args=[self._loading], daemon=True).start()
            loading = self._loading
        try:
            failure = loading.exception(_LOAD_WAIT)
        except TimeoutError:
            raise UnavailableError("ranked recall is still loading its model: try again") from None
        if failure:
            raise UnavailableError(f"{failure}. Recall with mode=substring needs no model")
        return loading.result()

    def _load(self, loading: "Future[Ranker]") -> None:
        try:
            if not extras.is_installed("models"):
                raise UnavailableError(f"ranked recall {extras.advice('models')}")
            from moorlog.recall.ranking.models import Models
            from moorlog.recall.ranking.ranker import Ranker

            loading.set_result(Ranker(self._vault, self._settings, Models.load(self._settings)))
        except Exception as error:
            log.error("model_not_loaded", reason=str(error.__cause__ or error))
            self._retry_at = time.monotonic() + _RELOAD_AFTER
            loading.set_exception(error)
