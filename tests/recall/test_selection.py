"""Ranked recall and substring recall select by separate code, and must agree with a plain model."""

import random
from datetime import UTC, datetime

from moorlog.memory import writing
from moorlog.memory.conditions import Where
from moorlog.memory.selecting import Selection
from moorlog.protocol.fields import NewMemory
from moorlog.recall.ranking import cache
from moorlog.recall.substring import recall_substring


def store(log, memory):
    return writing.store(log.vault, writing.Request(log.owner, [memory.checked()]))[0]


def day(number):
    return datetime(2020, 1, number, tzinfo=UTC)


def test_both_modes_select_what_a_replay_of_the_log_does(log, monkeypatch):
    monkeypatch.setattr(cache, "BLOCK", 8)
    monkeypatch.setattr("moorlog.recall.ranking.blocks.BLOCK", 8)
    draw, ids, lives = random.Random(1), [], [{}]
    for number in range(30):
        gone = draw.sample(ids, 1) if ids and draw.random() < 0.2 else []
        place = draw.choice([None, "s"]), draw.choice([None, None, "a", "b"])
        metadata = {"n": draw.randrange(5), "supersedes": gone}
        memory = NewMemory(f"note {number}", metadata, *place, day(draw.randint(1, 9)))
        ids.append(store(log, memory).id)
        replaced = [id for id, old in lives[-1].items() if memory.key and old[2:4] == place]
        kept = {id: old for id, old in lives[-1].items() if id not in gone + replaced}
        lives.append(kept | {ids[-1]: memory})

    for as_of in range(31):
        space, least, since = draw.choice([None, "s"]), draw.randrange(3), day(draw.randint(1, 3))
        where = Where({"n": {"$gte": least}})
        selection = Selection(space or "", since=since, until=day(8), where=where, as_of=as_of)
        wanted = {
            id
            for id, it in lives[as_of].items()
            if it.space == space and it.metadata["n"] >= least and since <= it.occurred_at < day(8)
        }
        ranked = log.ranker.recall(log.owner, "note", 100, selection)
        by_text = recall_substring(log.vault, log.owner, "note", 100, selection)
        assert {hit.id for hit in ranked.hits} == {hit.id for hit in by_text.hits} == wanted


def test_as_of_gives_the_very_answer_of_that_time(log):
    for content in "Lives in Rome.", "Likes tea.":
        store(log, NewMemory(content, key=content[:5]))
    then = log.page("Where does the user live?")
    store(log, NewMemory("Lives in Paris, and will live there for good.", key="Lives"))
    again = log.ranker.recall(log.owner, "Where does the user live?", 10, Selection(as_of=2))
    assert again == then and then.hits[0].content == "Lives in Rome."


def test_another_space_changes_no_score_and_is_not_embedded(log, embedded):
    log.remember("Lives in Rome.")
    before = log.page("lives")
    store(log, NewMemory("Nine lives.", space="files"))
    assert log.page("lives") == before and before.hits
    assert "Nine lives." not in embedded


def test_as_of_holds_with_long_memories_in_the_block(log):
    log.fill(["Rome is where the user lives. " * 30, "Likes tea."])
    then = log.page("Where does the user live?")
    log.remember("Paris is where the user lives now. " * 30)
    assert log.ranker.recall(log.owner, "Where does the user live?", 10, Selection(as_of=2)) == then
