"""What one large log may take of the cache, of memory and of a question's time."""

import random
import tracemalloc
from unicodedata import normalize

import pytest

from moorlog.errors import UnavailableError
from moorlog.recall.ranking import blocks, cache
from moorlog.recall.ranking.index import IndexEntry
from moorlog.recall.ranking.passages import excerpt_of, passages_of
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
    assert small.recall("deploys", limit=1) == [DEPLOYS]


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
    assert log.recall("deploys", limit=1) == [DEPLOYS]


def test_a_long_text_folds_as_its_sentences_do():
    sentence = normalize("NFD", "Café ΟΔΟΣ deploys, がっこう 한국어。")
    assert fold(sentence * 3_000) == fold(sentence) * 3_000


def test_the_terms_of_a_long_text_are_never_all_held_as_objects():
    text = "tea cup " * 20_000
    tracemalloc.start()
    entry = IndexEntry.of(text)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(entry.terms) == 4 * 40_000 and peak < 8 * len(text)


def test_passages_are_short_and_lose_nothing_and_an_excerpt_holds_its_own():
    draw = random.Random(1)
    bits = ["word", " ", " ", ". ", "。", "\n", "字" * 50, "x" * 450, " " * 900]
    for _ in range(200):
        text = "".join(
            draw.choices(bits, [30, 15, 15, 3, 1, 1, 1, 0.3, 0.1], k=draw.randrange(600))
        )
        passages = passages_of(text)
        assert "".join("".join(passages).split()) == "".join(text.split())
        assert max(map(len, passages)) <= 400
        number = draw.randrange(len(passages))
        if len(text) <= 1_000:
            assert excerpt_of(text, number) is None
        else:
            excerpt = excerpt_of(text, number)
            assert passages[number].strip() in excerpt in text and len(excerpt) <= 1_000
