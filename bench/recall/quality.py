"""Evidence recall, hits for unrelated questions, and the floor that trades one for the other."""

import math
import time
from collections.abc import Iterable
from contextlib import closing
from itertools import chain
from statistics import mean

import numpy as np
from solders.pubkey import Pubkey

from bench.recall.locomo import CALIBRATING, UNRELATED_HELD_OUT, UNRELATED_TO_CALIBRATE, Corpus
from moorlog.memory.selecting import Selection
from moorlog.recall.ranking.models import Models
from moorlog.recall.ranking.ranker import Ranker
from moorlog.recall.ranking.scoring import Question, score
from moorlog.recall.search import Mode, Search
from moorlog.settings import RecallSettings
from tests.support.deployment import Deployment
from tests.support.logs import vault_of

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
# Well under the target of 10%, since other logs are longer and other questions closer.
STRAY_SHARE = 0.02


def calibrate(stack: Deployment, settings: RecallSettings, corpus: Corpus) -> bool:
    models = Models.load(settings.model_copy(update={"recall_floor": 0}))
    best = []
    with closing(Ranker(vault_of(stack), settings, models)) as ranker:
        for owner in corpus.owners[:CALIBRATING]:
            assert not ranker.recall(owner, "embed the log", 1, Selection()).unembedded
            for query in UNRELATED_TO_CALIBRATE:
                scored = score(
                    Question(models.embedder, query, Selection()), ranker.cache.blocks(owner)
                )
                assert scored
                best.append(scored.relevance.max())
    floor = math.ceil(100 * np.quantile(best, 1 - STRAY_SHARE)) / 100
    print(f"floor for {settings.embedding_model}: {floor:.2f}")
    return True


def measure(stack: Deployment, settings: RecallSettings, corpus: Corpus) -> bool:
    with closing(Search(vault_of(stack), settings)) as search:

        def share_with_hits(pairs: Iterable[tuple[Pubkey, str]]) -> float:
            return 100 * mean(bool(search.recall(*pair).hits) for pair in pairs)

        recall = _evidence_recall(search, corpus, "ranked")
        _evidence_recall(search, corpus, "substring", mode="substring")
        stray, stray_held_out = (
            share_with_hits((owner, query) for owner in owners for query in UNRELATED_HELD_OUT)
            for owners in (corpus.owners, corpus.owners[CALIBRATING:] or corpus.owners)
        )
        following = dict(zip(corpus.owners, corpus.owners[1:] + corpus.owners[:1], strict=True))
        crossed = share_with_hits((following[each.owner], each.query) for each in corpus.questions)
    print(f"unrelated questions with a hit: {stray:.1f}% (held out: {stray_held_out:.1f}%)")
    print(f"questions about another conversation with a hit: {crossed:.1f}%")
    return recall >= 70 and stray <= 10


def measure_reranked(stack: Deployment, settings: RecallSettings, corpus: Corpus) -> bool:
    settings = settings.model_copy(update={"reranker_model": settings.reranker_model or RERANKER})
    with closing(Search(vault_of(stack), settings)) as search:
        return _evidence_recall(search, corpus, "reranked") >= 75


def _evidence_recall(search: Search, corpus: Corpus, label: str, mode: Mode = "ranked") -> float:
    shares: dict[Pubkey, list[float]] = {owner: [] for owner in corpus.owners}
    started = time.process_time()
    for owner, query, evidence in corpus.questions:
        page = search.recall(owner, query, 10, mode=mode)
        assert not page.unembedded
        found = evidence & {hit.metadata["turn"] for hit in page.hits}
        shares[owner].append(100 * len(found) / len(evidence))
    ms = 1000 * (time.process_time() - started) / len(corpus.questions)
    each = list(shares.values())
    overall, held_out = (mean(chain(*logs)) for logs in (each, each[CALIBRATING:] or each))
    print(
        f"recall@10, {label}: {overall:.1f} (held out: {held_out:.1f}; by conversation: "
        f"{', '.join(f'{mean(log):.1f}' for log in each)}), {ms:.0f} ms of CPU a question"
    )
    return overall
