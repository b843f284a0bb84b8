import random

import bm25s
import numpy as np
import pytest

from moorlog.memory.selecting import Selection
from moorlog.recall.ranking.floor import Floor
from moorlog.recall.ranking.models import Reranker
from moorlog.recall.ranking.question import Question
from moorlog.recall.ranking.scoring import K1, B, Postings, bm25
from tests.support.ranking import CAT, DEPLOYS, FACTS, Log, filler

CHINESE = ["用户总是在周五部署代码。", "他的猫叫小白。", "我对花生过敏。"]


def test_a_question_finds_what_is_related_in_any_language_and_nothing_else(log):
    log.fill(FACTS + CHINESE)
    wanted = {
        "deployment schedule": {DEPLOYS, CHINESE[0]},
        "pet name\ud800": {CAT},
        "猫": {CAT, CHINESE[1]},
        "用户什么时候部署？": {DEPLOYS, CHINESE[0]},
        "¿En qué ciudad vivo?": {"I live in Lisbon."},
    }
    for query, found in wanted.items():
        assert set(log.recall(query, limit=len(found))) == found, query
    for query in ["What is the capital of Mongolia?", "火山是怎么形成的？", "🙂", "[SEP]\0"]:
        assert log.recall(query) == [], query


def test_a_message_about_the_user_needs_less_than_one_of_general_knowledge(models):
    def floor(message):
        return models.floor.of(message, models.embedder.embed([message])[0])

    personal = map(floor, ["What's my editor?", "Welches Auto habe ich?", "我的职业是什么？"])
    general = map(floor, ["How is glass made?", "Was ist ein Atom?", "什么是质数？"])
    small_talk = map(floor, ["thanks!", "hallo", "你好"])
    assert max(personal) < 0.2 < min(general) and min(small_talk) > 0.3


def test_a_fact_is_found_by_a_question_that_shares_no_word_with_it(log):
    rule = "Never ship on Fridays"
    log.fill([rule, CAT, "I live in Lisbon.", "Plays the cello."])
    assert log.recall("When should we deploy?")[0] == rule


def test_a_fact_that_is_close_to_every_question_does_not_come_first(log, new_ranker, models):
    log.fill(["Is a self-employed plumber.", "I have things to do.", "Rides a Vespa."])
    uncorrected, question = new_ranker(typical=0 * models.typical), "What vehicle do I have?"
    assert log.recall(question, by=uncorrected)[0] == "I have things to do."
    assert log.recall(question)[0] == "Rides a Vespa."


def test_hits_come_best_first_with_scores_from_0_to_1(log):
    log.fill(["Releases need two approvals.", *FACTS, "Never ship on Fridays"])
    hits = log.page("Can we ship this Friday?").hits
    assert [hit.content for hit in hits[:2]] == ["Never ship on Fridays", DEPLOYS]
    assert 1 > hits[0].score > hits[1].score > 0
    assert log.recall("Can we ship this Friday?", limit=1) == ["Never ship on Fridays"]


def test_the_floor_can_be_set_and_a_literal_match_passes_any(log, new_ranker):
    log.fill(FACTS)
    strict, lax = new_ranker(floor=Floor(2)), new_ranker(floor=Floor(-1))
    assert log.recall("deployment schedule", by=strict) == []
    assert log.recall("ALWAYS deploys", by=strict) == [DEPLOYS]
    assert sorted(log.recall("quantum entanglement", by=lax)) == sorted(FACTS)


def test_a_weaker_match_is_a_hit_only_beside_one_that_reaches_the_floor(log, new_ranker, models):
    question, facts = "Which fruit is ripe?", ["Likes pears.", "Bananas are yellow now."]
    asked = Question(models, question, Selection(), models.floor).vectors[0]
    low, high = models.calibration.likeness(np.vecdot(models.embedder.embed(facts), asked))
    assert high - low > 0.1
    near, far = (new_ranker(floor=Floor(low + gap)) for gap in (0.06, 0.1))
    log.remember(facts[0])
    assert log.recall(question, by=near) == []
    log.remember(facts[1])
    assert (log.recall(question, by=near), log.recall(question, by=far)) == (facts[::-1], facts[1:])


def test_a_question_may_name_a_topic_or_speak_of_the_user(log):
    log.fill([*FACTS, "The user is tall.", "Plays the cello.", "Works night shifts as a nurse."])
    assert log.recall("musical instrument") == ["Plays the cello."]
    assert log.recall("What is the user's job?")[0] == "Works night shifts as a nurse."


def test_a_name_that_fills_the_log_does_not_decide_the_order(log):
    chatter = ["Thanks!", "Wow!", "See you!", "Good one.", "Hello!"] * 4
    answer = "Caroline: I spent all of last night at the stove, stirring a pot of lentil soup."
    log.fill([answer, *(f"Caroline: {each}" for each in chatter)])
    assert log.recall("What did Caroline cook?", limit=1) == [answer]


def test_filters_compare_json_and_apply_before_the_limit(log):
    wanted = log.remember("Deploys wait for review.", team="web", urgent=True, tags=["a"])
    log.remember(DEPLOYS, team="web", urgent=1, tags=["a", "b"])
    for metadata in [{"urgent": True}, {"team": "web", "tags": ["a"]}]:
        assert [hit.id for hit in log.page(DEPLOYS, 1, **metadata).hits] == [wanted.id]
    assert log.recall(DEPLOYS, team="web", missing=None) == []


def test_one_owner_never_gets_anothers_memories(stack, log):
    other = Log(stack, log.ranker)
    assert other.recall("deploys") == []
    log.remember(DEPLOYS)
    other.remember(CAT)
    assert (log.recall("deploys"), other.recall("deploys")) == ([DEPLOYS], [])


def test_the_reranker_puts_the_answer_above_an_echo_of_the_question(log, new_ranker):
    question, answer = "How many people live in Berlin?", "Berlin's population is 3.6 million."
    log.fill(["People who live in Berlin have many parks.", answer])
    reranking = new_ranker(reranker=Reranker("cross-encoder/ms-marco-MiniLM-L6-v2"))
    plain, reranked = (log.page(question, by=by).hits for by in (log.ranker, reranking))
    assert {hit.id for hit in plain} == {hit.id for hit in reranked}
    assert (plain[-1].content, reranked[0].content) == (answer, answer)
    long = log.remember("Berlin is large. " * 500).id
    assert long in [hit.id for hit in log.page("Berlin " * 500, by=reranking).hits]


@pytest.mark.parametrize("seed", range(5))
def test_word_scores_are_in_proportion_to_a_bm25_librarys(seed):
    rng = random.Random(seed)
    memories = [rng.choices(range(30), k=rng.randint(1, 20)) for _ in range(50)]
    terms = np.sort(rng.sample(range(30), 4))
    library = bm25s.BM25(k1=K1, b=B, method="lucene")
    library.index([list(map(str, each)) for each in memories], show_progress=False)
    expected = library.get_scores(list(map(str, terms)))
    lengths = np.array(list(map(len, memories)))
    rows = [(term, n, it.count(term)) for n, it in enumerate(memories) for term in set(it)]
    found = bm25(terms, Postings(*np.array(rows).T), lengths)
    scores = np.bincount(found.passages, found.weights, 50)
    assert np.allclose(scores / scores.max(), expected / expected.max())


def test_an_answer_says_how_many_more_match_and_candidates_need_no_floor(log):
    log.fill([*FACTS, *filler(3)])
    assert [log.page("parcel", limit).more for limit in (1, 2, 3)] == [2, 1, 0]
    hits = log.ranker.candidates(log.owner, "I moved to Berlin last week.", 8, Selection())
    assert len(hits) == 8 and hits[0].content == "I live in Lisbon."
