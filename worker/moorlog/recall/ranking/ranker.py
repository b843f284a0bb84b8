"""Ranked recall from end to end: score the log, embed what is new, and read the best."""

import numpy as np
from msgspec.structs import asdict, replace
from solders.pubkey import Pubkey

from moorlog.errors import UnavailableError
from moorlog.memory import reading
from moorlog.memory.selecting import Selection
from moorlog.memory.vault import Vault
from moorlog.protocol.views import Entry, Hit, HitPage, MemoryView
from moorlog.recall.ranking.backlog import Backlog
from moorlog.recall.ranking.cache import Cache
from moorlog.recall.ranking.excerpts import excerpt_of
from moorlog.recall.ranking.models import Models
from moorlog.recall.ranking.scoring import Question, Scored, score, top
from moorlog.recall.ranking.vectors import Vectors
from moorlog.settings import RecallSettings

# The most memories that a question embeds itself. More are left to the backlog.
EMBEDDED_AT_ONCE = 32
RERANKED = 30


class Ranker:
    def __init__(self, vault: Vault, settings: RecallSettings, models: Models) -> None:
        self._vault = vault
        self._models = models
        self._wait = settings.recall_wait
        self._vectors = Vectors(vault, models.embedder)
        self._backlog = Backlog(self._vectors)
        self.cache = Cache(self._vectors, settings.recall_cache_bytes)

    def recall(self, owner: Pubkey, query: str, limit: int, selection: Selection) -> HitPage:
        return self._rank(owner, query, limit, selection, self._models.floor)

    def nearest(self, owner: Pubkey, query: str, limit: int, selection: Selection) -> HitPage:
        """`recall` with no floor."""
        return self._rank(owner, query, limit, selection, -np.inf)

    def candidates(self, owner: Pubkey, query: str, limit: int, selection: Selection) -> list[Hit]:
        return self._rank(owner, query, limit, selection, -np.inf).hits

    def _rank(
        self, owner: Pubkey, query: str, limit: int, selection: Selection, floor: float
    ) -> HitPage:
        question = Question(self._models.embedder, query, selection)
        wanted = max(limit, RERANKED) if self._models.reranker else limit
        for _ in range(2):
            if (scored := self._score(owner, question)) is None:
                return HitPage([], None)
            best = scored.best(floor, wanted + 1)
            read = reading.open_at(self._vault, owner, best[:wanted])
            if not _has_moved(scored, read):
                views = self._live(owner, read, selection.as_of)
                unembedded = int(np.count_nonzero(~scored.is_embedded))
                hits = [
                    replace(hit, excerpt=excerpt_of(hit.content, question.terms))
                    for hit in self._hits(query, scored, views)[:limit]
                ]
                return HitPage(hits, None, unembedded, len(best) > min(limit, len(read)))
            self.cache.forget(owner)
        raise UnavailableError("this log is being restored: try again")

    def close(self) -> None:
        self._backlog.close()

    def _score(self, owner: Pubkey, question: Question) -> Scored | None:
        scored = score(question, self.cache.blocks(owner))
        if scored is None or scored.is_embedded.all():
            return scored
        missing = np.flatnonzero(~scored.is_embedded)
        if len(missing) > EMBEDDED_AT_ONCE:
            self._backlog.embed(owner, missing.tolist(), self._wait)
            # Whatever the backlog has not reached, the newest and the likeliest are embedded now.
            half = EMBEDDED_AT_ONCE // 2
            missing = np.union1d(missing[-half:], top(missing, scored.scores, half))
        self._vectors.make(owner, missing.tolist())
        return score(question, self.cache.blocks(owner))

    def _live(self, owner: Pubkey, read: list[Entry], as_of: int | None) -> list[MemoryView]:
        """Without any that was erased a moment ago, or superseded by one that is erased now."""
        views = [view for view in map(reading.ordinary, read) if view]
        if as_of is not None:  # the record that says so is past the part of the log that was scored
            views = reading.with_superseders(self._vault, owner, views, as_of)
        return [view for view in views if view.superseded_by is None]

    def _hits(self, query: str, scored: Scored, views: list[MemoryView]) -> list[Hit]:
        scores = scored.scores[[view.leaf_index for view in views]]
        if reranker := self._models.reranker:
            scores[:RERANKED] += reranker.judge(query, [view.content for view in views[:RERANKED]])
            scores /= 2
        hits = [
            Hit(**asdict(view), score=float(each))
            for view, each in zip(views, np.tanh(scores), strict=True)
        ]
        return sorted(hits, key=lambda hit: -hit.score)


def _has_moved(scored: Scored, views: list[Entry]) -> bool:
    """Whether a restore has moved cached memories, though it left the last of them in place.

    A memory that moved past the cached end appears twice. One that was swapped is at a new index.
    """
    ids = np.sort(scored.ids)
    is_repeated = bool((ids[1:] == ids[:-1]).any())
    return is_repeated or any(hash(view.id) != scored.ids[view.leaf_index] for view in views)
