import numpy as np

from moorlog.memory.erasing import erase, erase_all
from moorlog.memory.selecting import Selection
from moorlog.recall.ranking import blocks, cache
from moorlog.recall.ranking.index import IndexEntry
from moorlog.recall.ranking.terms import terms_of
from tests.support.logs import query
from tests.support.ranking import CAT, FACTS, filler

QUESTION = "What is the user's pet called?"
TOFU = "The user's cat is now called Tofu."


def test_no_cache_or_vector_keeps_an_erased_memory(
    stack, log, new_ranker, models, monkeypatch, embedded
):
    for module in (blocks, cache):
        monkeypatch.setattr(module, "BLOCK", 4)
    old = log.remember(CAT)
    log.fill([*FACTS[1:], *filler(6)])
    new = log.remember(TOFU, supersedes=[old.id])
    dog = log.remember("The user's dog is called Rex.")
    rankers = [log.ranker, new_ranker()]
    assert all(len(log.recall(QUESTION, 2, by=each)) == 2 for each in rankers)

    gist, (vector,) = IndexEntry.of(TOFU).gist, models.embedder.embed([TOFU])
    erase(log.vault, log.owner, [new.id])
    embedded.clear()
    for ranker in [*rankers, new_ranker()]:
        for as_of in (None, dog.leaf_index + 1):
            hits = ranker.recall(log.owner, QUESTION, 50, Selection(as_of=as_of)).hits
            assert hits[0].id == dog.id and not any("cat" in hit.content for hit in hits)
        for block in ranker.cache.blocks(log.owner):
            assert b"tofu" not in block.texts
            assert not np.isin(terms_of("tofu"), block.terms).any() and gist not in block.gists
            assert np.vecdot(block.vectors, vector).max() < 0.97
        assert log.recall("Erasure record.", by=ranker).count("Erasure record.") == 0
    assert set(embedded) <= {QUESTION, "Erasure record."}  # no memory is embedded again

    vectors = "SELECT count(*) FROM embeddings WHERE user_id = :id"
    assert query(stack, vectors, id=log.user_id) == [(dog.leaf_index,)]
    erase_all(log.vault, log.owner)
    assert log.recall(QUESTION) == [] and query(stack, vectors, id=log.user_id) == [(0,)]
