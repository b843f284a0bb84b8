"""The cache in each process, and the table of embeddings that they share."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorlog.errors import DamageError
from moorlog.memory import reading
from moorlog.recall.ranking import backlog, blocks, cache
from moorlog.recall.ranking.index import COMPONENT, IndexEntry
from moorlog.recall.ranking.ranker import EMBEDDED_AT_ONCE
from moorlog.store import embeddings
from tests.support.logs import query, tamper
from tests.support.ranking import CAT, DEPLOYS, FACTS, Log, filler
from tests.support.waiting import wait_for

MINE = "user_id = :user_id"


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    for module, name in [(blocks, "BLOCK"), (cache, "BLOCK"), (backlog, "CHUNK")]:
        monkeypatch.setattr(module, name, 8)


def move(stack, log, moves):
    """Give memories other indices, as a restore may."""
    for step in [
        {old: new + 1000 for old, new in moves.items()},
        {n + 1000: n for n in moves.values()},
    ]:
        for old, new in step.items():
            sql = f"UPDATE memories SET leaf_index = :new WHERE {MINE} AND leaf_index = :old"
            tamper(stack, sql, user_id=log.user_id, old=old, new=new)


def test_every_process_sees_a_write_and_a_superseding_at_once(log, new_ranker):
    rankers = [log.ranker, new_ranker()]
    log.fill([CAT, *filler(5)])
    last = []
    for day in ["Mondays", "Tuesdays", "Fridays", "Sundays"]:
        last = [log.remember(f"The user deploys on {day}.", supersedes=last).id]
        for ranker in rankers:
            hits = log.page("release schedule deployment", by=ranker).hits
            assert [hit.id for hit in hits if "deploys" in hit.content] == last


def test_a_warm_question_reads_only_what_is_new_and_its_hits(log, monkeypatch):
    log.fill([DEPLOYS, *filler(20)])
    log.recall("deploys")
    log.remember(CAT)
    read, open_at, open_run = set(), reading.open_at, reading.open_run
    monkeypatch.setattr(reading, "open_at", lambda *a, **k: read.update(a[2]) or open_at(*a, **k))
    monkeypatch.setattr(reading, "open_run", lambda *a: read.update(a[2]) or open_run(*a))
    assert log.recall("deployment schedule", limit=1) == [DEPLOYS]
    assert read == {0, 21}


def test_processes_share_the_embedding_of_an_import(log, new_ranker, embedded):
    contents = [DEPLOYS, *filler(100)]
    log.fill(contents)
    rankers = [log.ranker, new_ranker(), new_ranker()]
    with ThreadPoolExecutor() as threads:
        pages = list(threads.map(lambda by: log.page("release day", by=by), rankers))
    assert all(page == pages[0] and page.unembedded == 0 for page in pages)
    assert sorted(text for text in embedded if text != "release day") == sorted(contents)


def test_a_backlog_is_reported_and_its_memories_are_found_meanwhile(stack, log, new_ranker):
    hasty = new_ranker(wait=0)
    log.fill([DEPLOYS, *filler(78), CAT])
    with stack.engine.begin() as stuck_process:
        for chunk in range(10):
            assert embeddings.claim(stuck_process, log.user_id, hasty.entries.model, chunk)
        newest = log.page("pet name", by=hasty)
        assert [hit.content for hit in newest.hits] == [CAT]
        assert newest.unembedded >= 80 - EMBEDDED_AT_ONCE
        assert log.recall("Which day do we deploy?", limit=1, by=hasty) == [DEPLOYS]
    wait_for(
        lambda: (
            query(stack, f"SELECT count(*) FROM embeddings WHERE {MINE}", user_id=log.user_id)
            == [(80,)]
        )
    )
    assert log.page("pet name", by=hasty).unembedded == 0


def test_another_model_embeds_anew_and_leaves_the_first_its_own(log, new_ranker, models, embedded):
    other = copy.copy(models.embedder)
    other.id = bytes(16)
    log.remember(DEPLOYS)
    for ranker, times in [(log.ranker, 1), (new_ranker(embedder=other), 2), (new_ranker(), 2)]:
        assert log.recall("deployment schedule", by=ranker) == [DEPLOYS]
        assert embedded.count(DEPLOYS) == times


def test_vectors_and_terms_are_stored_encrypted(stack, log, models):
    log.fill([DEPLOYS, DEPLOYS])
    log.recall("deploys")
    plain = models.embedder.embed([DEPLOYS]).astype(COMPONENT).tobytes()
    rows = query(stack, f"SELECT sealed FROM embeddings WHERE {MINE}", user_id=log.user_id)
    assert len({row.sealed[100:116] for row in rows}) == 2
    for secret in plain[100:108], IndexEntry.of(DEPLOYS).terms[:8]:
        assert not any(secret in row.sealed for row in rows)


@pytest.mark.parametrize(
    "harm",
    [
        f"DELETE FROM embeddings WHERE {MINE}",
        f"UPDATE embeddings SET sealed = '' WHERE {MINE}",
        "UPDATE embeddings SET sealed = "
        f"(SELECT sealed FROM embeddings WHERE {MINE} LIMIT 1) WHERE {MINE}",
    ],
)
def test_a_lost_or_damaged_vector_is_made_again(stack, log, new_ranker, harm):
    log.fill(FACTS)
    log.recall("pet name")
    tamper(stack, harm, user_id=log.user_id)
    page = log.page("pet name", by=new_ranker())
    assert ([hit.content for hit in page.hits], page.unembedded) == ([CAT], 0)


@pytest.mark.parametrize(
    "moves",
    [{0: 2, 2: 0}, {2: 4, 4: 2}, {0: 5, 5: 0}, {4: 5, 5: 4}],
    ids=["swapped", "last swapped", "pushed out", "last pushed out"],
)
def test_the_cache_notices_that_a_restore_moved_memories(stack, log, embedded, moves):
    log.fill(FACTS)
    log.recall("pet name")
    log.remember("Plays the cello.")
    move(stack, log, moves)
    assert log.recall("musical instrument") == ["Plays the cello."]
    for fact in FACTS:
        (hit,) = log.page(fact.upper(), limit=1).hits
        assert hit.content == fact
        assert embedded.count(fact) == 1


def test_the_cache_notices_a_log_that_was_rolled_back_and_grew_again(stack, log):
    log.fill([CAT, DEPLOYS])
    assert log.recall("deploys") == [DEPLOYS]
    tamper(stack, f"DELETE FROM memories WHERE {MINE} AND leaf_index = 1", user_id=log.user_id)
    tamper(stack, f"DELETE FROM appends WHERE {MINE}", user_id=log.user_id)
    tamper(stack, "UPDATE users SET leaf_count = 1 WHERE id = :user_id", user_id=log.user_id)
    log.remember("Plays the cello.")
    assert (log.recall("cello"), log.recall("deploys")) == (["Plays the cello."], [])


@pytest.mark.parametrize("most_bytes", [0, 44_000])
def test_a_log_larger_than_the_cache_gets_the_same_answers(stack, log, new_ranker, most_bytes):
    small = new_ranker(cache_bytes=most_bytes)
    for each in [log, Log(stack, log.ranker), log]:
        each.fill([*FACTS, *filler(20 + len(each.recall("deploys")))])
        for question in ["deployment schedule", "parcel 17"]:
            assert each.page(question, by=small) == each.page(question)
        assert most_bytes / 2 <= small.cache.size <= most_bytes < log.ranker.cache.size


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (f"UPDATE memories SET ciphertext = '' WHERE {MINE} AND leaf_index = 1", "decrypt"),
        (f"DELETE FROM memories WHERE {MINE} AND leaf_index = 1", "missing"),
    ],
)
def test_a_damaged_memory_is_named_and_never_passed_over(stack, log, harm, reason):
    log.fill(FACTS)
    tamper(stack, harm, user_id=log.user_id)
    with pytest.raises(DamageError, match=f"memory 1 of .*{reason}"):
        log.recall("pet name")


def test_a_log_that_is_embedded_is_read_without_working_on_its_text(log, new_ranker, monkeypatch):
    log.fill(FACTS)
    before = log.page("pet name")
    monkeypatch.setattr(IndexEntry, "of", None)
    assert log.page("pet name", by=new_ranker()) == before
