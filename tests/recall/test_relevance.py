import random

import bm25s
import numpy as np
import pytest

from moorlog.memory.selecting import Selection
from moorlog.proof.leaf import MAX_CONTENT_BYTES
from moorlog.recall.ranking.models import Reranker
from moorlog.recall.ranking.scoring import K1, B, share_of_words
from moorlog.recall.ranking.terms import Postings, distinct
from tests.support.ranking import CAT, DEPLOYS, FACTS, Log, filler

CHINESE = ["用户总是在周五部署代码。", "他的猫叫小白。", "我对花生过敏。"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("deployment schedule", [DEPLOYS]),
        ("pet name", [CAT]),
        ("pet name\ud800", [CAT]),
        ("LISB", ["I live in Lisbon."]),
        ("部署", CHINESE[:1]),
        ("猫", CHINESE[1:2]),
        ("用户什么时候部署？", CHINESE[:1]),
        ("What is the capital of Mongolia?", []),
        ("今天天气怎么样", []),
        ("🙂", []),
        ("[SEP]\0", []),
    ],
)
def test_a_question_finds_what_is_related_and_nothing_else(log, query, found):
    log.fill(FACTS + CHINESE)
    assert log.recall(query) == found


def test_hits_come_best_first_with_scores_from_0_to_1(log):
    log.fill(["Releases need two approvals.", *FACTS, "Never ship on Fridays"])
    hits = log.page("Can we ship this Friday?").hits
    assert [hit.content for hit in hits[:2]] == ["Never ship on Fridays", DEPLOYS]
    assert 1 > hits[0].score > hits[1].score > 0
    assert log.recall("Can we ship this Friday?", limit=1) == ["Never ship on Fridays"]


def test_the_floor_can_be_set_and_a_literal_match_passes_any(log, new_ranker):
    log.fill(FACTS)
    strict, lax = new_ranker(floor=2), new_ranker(floor=-1)
    assert log.recall("deployment schedule", by=strict) == []
    assert log.recall("ways DEPL", by=strict) == [DEPLOYS]
    assert sorted(log.recall("quantum entanglement", by=lax)) == sorted(FACTS)


def test_a_weaker_match_is_a_hit_only_beside_one_that_reaches_the_floor(log):
    log.remember(DEPLOYS)
    assert log.recall("When do we release?") == []
    log.remember("We release once a month.")
    assert log.recall("When do we release?") == ["We release once a month.", DEPLOYS]


def test_a_memory_gains_from_its_neighbour(log):
    answer = "It was at the museum."
    log.fill([*filler(3), "Where was the wedding?", answer, *filler(3), answer])
    hits = log.page("Was the wedding at a museum?").hits
    assert [hit.leaf_index for hit in hits if hit.content == answer] == [4, 8]


def test_a_name_that_fills_the_log_does_not_decide_the_order(log):
    chatter = ["Thanks!", "Wow!", "See you!", "Good one.", "Hello!"] * 4
    answer = "Caroline: I spent all of last night at the stove, stirring a pot of lentil soup."
    log.fill([answer, *(f"Caroline: {each}" for each in chatter)])
    assert log.recall("What did Caroline cook?", limit=1) == [answer]


def test_the_largest_memory_is_found_by_its_last_word(log):
    huge = "lorem ipsum " * (MAX_CONTENT_BYTES // 12 - 1) + "zeppelins"
    log.fill([huge, CAT])
    assert log.recall("zeppelin") == [huge]
    assert log.recall("cat " * 16_000, limit=1) == [CAT]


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
    question, answer = "When is the launch?", "The rocket launches on 4 May at noon."
    log.fill(["Everyone is excited about the launch.", *filler(4), answer])
    reranking = new_ranker(reranker=Reranker("cross-encoder/ms-marco-MiniLM-L6-v2"))
    plain, reranked = (log.page(question, by=by).hits for by in (log.ranker, reranking))
    assert {hit.id for hit in plain} == {hit.id for hit in reranked}
    assert (plain[-1].content, reranked[0].content) == (answer, answer)
    long = log.remember("The launch was late. " * 500).id
    assert long in [hit.id for hit in log.page("launch " * 500, by=reranking).hits]


def test_vectors_agree_with_the_same_model_in_onnx_runtime(models):
    # The first eight values, from Xenova/all-MiniLM-L6-v2 at full precision; ours runs in int8.
    expected = [
        [0.0089, 0.0146, 0.0296, -0.0807, -0.0040, -0.0331, 0.0144, -0.0754],
        [-0.0216, 0.0195, 0.0603, -0.0127, 0.0104, -0.0038, -0.0423, -0.0992],
    ]
    vectors = models.embedder.embed([DEPLOYS, "Never ship on Fridays", "padding " * 50])
    assert np.allclose(vectors[:2, :8], expected, atol=0.025)


@pytest.mark.parametrize("seed", range(5))
def test_word_scores_are_in_proportion_to_a_bm25_librarys(seed):
    rng = random.Random(seed)
    memories = [rng.choices(range(30), k=rng.randint(1, 20)) for _ in range(50)]
    terms = distinct(rng.sample(range(30), 4))
    library = bm25s.BM25(k1=K1, b=B, method="lucene")
    library.index([list(map(str, each)) for each in memories], show_progress=False)
    expected = library.get_scores(list(map(str, terms)))
    lengths = np.array(list(map(len, memories)))
    scores = share_of_words(terms, Postings.of(memories, 0).among(terms), lengths)
    assert np.allclose(scores / scores.max(), expected / expected.max())


def test_an_answer_says_whether_more_match_and_candidates_need_no_floor(log):
    log.fill([*FACTS, *filler(3)])
    assert [log.page("parcel", limit).more for limit in (2, 3)] == [True, False]
    hits = log.ranker.candidates(log.owner, "I moved to Berlin last week.", 8, Selection())
    assert len(hits) == 8 and hits[0].content == "I live in Lisbon."
