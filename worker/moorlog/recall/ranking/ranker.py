"""Ranked recall from end to end: score the log, embed what is new, and read the best."""

import math
from collections.abc import Callable
from itertools import islice

import numpy as np
from msgspec.structs import asdict
from solders.pubkey import Pubkey

from moorlog.errors import UnavailableError
from moorlog.memory import reading
from moorlog.memory.selecting import Selection
from moorlog.memory.vault import Vault
from moorlog.protocol.views import Entry, Hit, HitPage, MemoryView
from moorlog.recall.ranking import copies
from moorlog.recall.ranking.backlog import Backlog
from moorlog.recall.ranking.blocks import Integers
from moorlog.recall.ranking.cache import Cache
from moorlog.recall.ranking.entries import Entries
from moorlog.recall.ranking.floor import Floor
from moorlog.recall.ranking.models import Models, Reranker
from moorlog.recall.ranking.passages import MOST_EMBEDDED, excerpt_of, passages_of
from moorlog.recall.ranking.question import Question
from moorlog.recall.ranking.scanning import Scan, scan
from moorlog.recall.ranking.scoring import Scored
from moorlog.recall.search import MAX_HITS
from moorlog.settings import RecallSettings

# The most passages that a question embeds itself. More are left to the backlog.
EMBEDDED_AT_ONCE = 32
RERANKED = 50

_NO_FLOOR = Floor(-math.inf)

# Memories by their rows in a `Scored`, in the order in which they are answered.
Found = dict[int, MemoryView]


class Ranker:
    def __init__(self, vault: Vault, settings: RecallSettings, models: Models) -> None:
        self._vault = vault
        self._models = models
        self._wait = settings.recall_wait
        self.entries = Entries(vault, models.embedder)
        self.cache = Cache(self.entries, settings.recall_cache_bytes)
        self._backlog = Backlog(self.entries)

    def recall(self, owner: Pubkey, query: str, limit: int, selection: Selection) -> HitPage:
        question = Question(self._models, query, selection, self._models.floor)
        return self._rank(owner, question, limit, _each_text_first)

    def nearest(self, owner: Pubkey, query: str, limit: int, selection: Selection) -> HitPage:
        """`recall` with no floor, and with copies wherever their scores put them."""
        question = Question(self._models, query, selection, _NO_FLOOR)
        return self._rank(owner, question, limit, lambda _, rows: copies.Picked(rows, rows[:0]))

    def candidates(self, owner: Pubkey, query: str, limit: int, selection: Selection) -> list[Hit]:
        def with_copies(scored: Scored, rows: Integers) -> copies.Picked:
            return copies.Picked(rows[:0], copies.put_together(rows, scored.gists, limit))

        question = Question(self._models, query, selection, _NO_FLOOR)
        return self._rank(owner, question, MAX_HITS, with_copies).hits

    def close(self) -> None:
        self._backlog.close()

    def _rank(
        self,
        owner: Pubkey,
        question: Question,
        limit: int,
        pick: Callable[[Scored, Integers], copies.Picked],
    ) -> HitPage:
        reranker = self._models.reranker
        for _ in range(2):
            if (scored := self._score(owner, question)) is None:
                return HitPage([], None)
            leading, repeats = pick(scored, scored.ranked(scored.is_hit))
            judged = leading[: RERANKED if reranker else 0]
            rows = np.concat([leading, repeats])[: max(limit, len(judged))]
            if (found := self._read(owner, scored, rows, question.selection.as_of)) is None:
                self.cache.forget(owner)
                continue
            if reranker:
                found = _reranked(reranker, question, scored, found, judged)
            hits = _hits(scored, dict(islice(found.items(), limit)))
            unembedded = int(np.count_nonzero(~scored.is_embedded))
            return HitPage(hits, None, unembedded, len(leading) + len(repeats) - len(hits))
        raise UnavailableError("this log is being restored: try again")

    def _score(self, owner: Pubkey, question: Question) -> Scored | None:
        scored = self._score_as_it_is(owner, question)
        if scored is None or scored.is_embedded.all():
            return scored
        missing = np.flatnonzero(~scored.is_embedded)
        costs = scored.passage_counts.clip(max=MOST_EMBEDDED)
        if costs[missing].sum() > EMBEDDED_AT_ONCE:
            self._backlog.embed(owner, scored.indices[missing], costs[missing], self._wait)
            # Whatever the backlog has not reached, the newest and the likeliest are embedded now.
            newest, likeliest = (
                rows[: max(np.count_nonzero(costs[rows].cumsum() <= EMBEDDED_AT_ONCE // 2), 1)]
                for rows in (missing[::-1], scored.ranked(~scored.is_embedded))
            )
            missing = np.union1d(newest, likeliest)
        self.entries.make(owner, scored.indices[missing].tolist())
        return self._score_as_it_is(owner, question)

    def _score_as_it_is(self, owner: Pubkey, question: Question) -> Scored | None:
        log = scan(question, self.cache.blocks(owner))
        return None if log is None else Scored(question, log)

    def _read(
        self, owner: Pubkey, scored: Scored, rows: Integers, as_of: int | None
    ) -> Found | None:
        """As many as fit in a page. None if a restore has moved them.

        It leaves out any that was erased a moment ago, or superseded by one that is erased now.
        """
        row_of = dict(zip(scored.indices[rows].tolist(), rows.tolist(), strict=True))
        read = reading.open_at(self._vault, owner, list(row_of))
        if _has_moved(scored.log, read):
            return None
        views = [view for view in map(reading.ordinary, read) if view]
        if as_of is not None:  # the record that says so is past the part of the log that was scored
            views = reading.with_superseders(self._vault, owner, views, as_of)
        return {row_of[view.leaf_index]: view for view in views if view.superseded_by is None}


def _each_text_first(scored: Scored, rows: Integers) -> copies.Picked:
    return copies.put_last(rows, scored.gists, scored.metadata)


def _reranked(
    reranker: Reranker, question: Question, scored: Scored, found: Found, judged: Integers
) -> Found:
    """It reads the passage and the part of the question that matched best."""
    rows = [row for row in judged.tolist() if row in found]
    parts = (question.parts[part].text for part in scored.parts[rows])
    passages = (passages_of(found[row].content)[scored.best_passage(row)] for row in rows)
    scored.rescore(rows, reranker.judge(list(zip(parts, passages, strict=True))))
    return {row: found[row] for row in sorted(rows, key=lambda row: -scored.scores[row])} | found


def _hits(scored: Scored, found: Found) -> list[Hit]:
    # A repeat stands behind hits that scored less, and must not seem to be better than they are.
    scores = np.tanh(np.minimum.accumulate(scored.scores[list(found)]).clip(0)).tolist()
    return [
        Hit(**asdict(view), score=score, excerpt=excerpt_of(view.content, scored.best_passage(row)))
        for (row, view), score in zip(found.items(), scores, strict=True)
    ]


def _has_moved(log: Scan, views: list[Entry]) -> bool:
    """Whether a restore has moved cached memories, though it left the last of them in place.

    A memory that moved past the cached end appears twice. One that was swapped is at a new index.
    """
    ids = np.sort(log.ids)
    is_repeated = bool((ids[1:] == ids[:-1]).any())
    return is_repeated or any(hash(view.id) != log.ids[view.leaf_index] for view in views)
