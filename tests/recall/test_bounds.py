"""What one large log may take of the cache, of memory and of a question's time."""

import tracemalloc
from collections import Counter
from unicodedata import normalize

import pytest

from moorlog.errors import UnavailableError
from moorlog.recall.ranking import blocks, cache
from moorlog.recall.ranking.terms import Postings, terms_of
from moorlog.recall.substring import fold
from tests.support.ranking import DEPLOYS, FACTS, Log, filler

CACHE_BYTES = 400_000


@pytest.fixture
def small_cache(new_ranker, monkeypatch):
    for module in blocks, cache:
        monkeypatch.setattr(module, "BLOCK", 8)
    return new_ranker(cache_bytes=CACHE_BYTES)


def test_a_large_log_leaves_a_small_one_in_the_cache(stack, small_cache, monkeypatch):
    small, large = Log(stack, small_cache), Log(stack, small_cache)
    small.fill([*FACTS, *filler(11)])
    large.fill(filler(300))
    small.recall("deploys")
    list(small_cache.cache.blocks(large.owner))
    monkeypatch.setattr(cache.Cache, "_read", None)
    assert small.recall("deploys") == [DEPLOYS]


def test_logs_that_are_read_at_once_hold_no_more_than_the_cache(stack, small_cache):
    logs = [Log(stack, small_cache) for _ in range(3)]
    questions = [small_cache.cache.blocks(log.owner) for log in logs]
    for log, question in zip(logs, questions, strict=True):
        log.fill(filler(200))
        next(question)
    assert CACHE_BYTES / 2 < sum(log.size for log in small_cache.cache._asked) <= CACHE_BYTES
    assert [list(question)[-1].end for question in questions] == [200] * 3


def test_a_question_that_reads_too_long_is_refused_and_the_next_goes_on(
    stack, small_cache, monkeypatch
):
    log = Log(stack, small_cache)
    log.fill([*filler(20), DEPLOYS])
    ticks = iter(range(0, 10**6, cache.READ_SECONDS))  # time for one block in each question
    monkeypatch.setattr(cache, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    for _ in range(2):
        with pytest.raises(UnavailableError, match="try again"):
            log.recall("deploys")
    assert log.recall("deploys") == [DEPLOYS]


def test_a_long_text_folds_and_splits_as_its_sentences_do():
    sentence = normalize("NFD", "Café ΟΔΟΣ deploys, がっこう 한국어。")
    folded = fold(sentence * 3_000)
    assert folded == fold(sentence) * 3_000
    assert Counter(terms_of(folded)) == Counter(list(terms_of(fold(sentence))) * 3_000)


def test_the_terms_of_a_long_text_are_never_all_held_at_once():
    text = "tea cup " * 20_000
    tracemalloc.start()
    postings = Postings.of([terms_of(text)], 0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert postings.counts.tolist() == [20_000] * 2 and peak < 1_000_000
