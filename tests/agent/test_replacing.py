"""Keeping facts current: what the model is shown, and what its `replaces` does to the log."""

import threading
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given, settings
from hypothesis import strategies as st

from moorlog.agent.distilling import MAX_FACTS, Distilled
from moorlog.agent.ingesting import MAX_SHOWN, MAX_SHOWN_CHARACTERS
from moorlog.agent.merging import merge
from tests.support.agent import ingest, learned, stored
from tests.support.hits import hit
from tests.support.llm import facts, replacing, shown_in

LISBON, BERLIN = "The user lives in Lisbon.", "The user lives in Berlin."
CHANGES = {
    "I moved to Berlin last week.": LISBON,
    "I started at Siemens on Monday.": "The user works at a bakery.",
    "Tom and I broke up.": "The user has a boyfriend.",
    "I had my first steak in years, and will keep at it.": "The user is a vegetarian.",
    "I sold the Volvo.": "The user drives a station wagon.",
    "I finally graduated!": "The user is a student.",
    "I switched to a Pixel.": "The user has an iPhone.",
    "I haven't touched a cigarette since May.": "The user smokes.",
}


def remember_all(me, contents):
    memories = [{"content": content} for content in contents]
    assert me.post("/v1/memories/batch", memories=memories).status_code == 201


def test_the_model_is_shown_the_old_fact_however_little_the_words_share(me, llm):
    hobbies = ["chess", "jazz", "knitting", "poetry", "tennis", "origami", "opera", "gardening"]
    ways = ["The user enjoys {}.", "The user's sister dislikes {}.", "A friend teaches {}."]
    hobbies += ["sailing", "pottery", "hiking", "yoga", "cinema", "golf", "fishing", "skiing"]
    ways += ["The user read a book on {}.", "The user's father tried {} once."]
    remember_all(me, [*CHANGES.values(), *(way.format(it) for way in ways for it in hobbies)])
    for change, old in CHANGES.items():
        ingest(me, change)
        shown = [record["memory"] for record in shown_in(llm.requests[-1])]
        assert old in shown and len(shown) == MAX_SHOWN, change


def test_long_memories_neither_crowd_out_a_short_one_nor_fill_the_context(me, llm):
    remember_all(
        me, [f"{number}. " + "I moved to Berlin. " * 150 for number in range(3)] + [LISBON]
    )
    ingest(me, "I moved to Berlin.")
    shown = [record["memory"] for record in shown_in(llm.requests[0])]
    assert LISBON in shown and len("".join(shown)) <= MAX_SHOWN_CHARACTERS


def test_a_memory_is_shown_once_and_all_its_copies_are_replaced(me, llm):
    remember_all(me, [LISBON] * 10)
    llm.distil = replacing({BERLIN: [LISBON]})
    assert learned(ingest(me, "I moved to Berlin.")) == stored(me, live=True) == [BERLIN]
    assert len(shown_in(llm.requests[0])) == 1


def test_a_known_fact_still_replaces(me, llm):
    remember_all(me, [BERLIN, LISBON])
    llm.distil = replacing({BERLIN: [LISBON]})
    assert learned(ingest(me, "I moved to Berlin.")) == stored(me, live=True) == [BERLIN]


def test_a_known_fact_that_replaces_leaves_its_twins_key_alone(me, llm):
    me.post("/v1/memories", content=BERLIN, key="city")
    me.remember(LISBON)
    llm.distil = replacing({BERLIN: [LISBON]})
    ingest(me, "I moved to Berlin.")
    assert LISBON not in stored(me, live=True) and stored(me, key="city", live=True) == [BERLIN]


def test_a_fact_that_the_turn_restates_is_not_replaced_by_it(me, llm):
    me.remember(LISBON)
    llm.distil = replacing({LISBON: [], "The user works in Berlin.": [LISBON]})
    ingest(me, "I live in Lisbon, and now work in Berlin.")
    assert stored(me, live=True) == [LISBON, "The user works in Berlin."]


def test_a_fact_is_stored_if_its_twin_is_replaced_while_the_model_thinks(me, llm):
    old = me.remember(LISBON)["id"]
    llm.distil = lambda _: me.remember("Is abroad.", supersedes=[old]) and facts(LISBON)
    assert learned(ingest(me, "I live in Lisbon.")) == [LISBON]


def test_a_fact_in_another_space_is_no_twin(me, llm):
    llm.distil = lambda _: me.post("/v1/memories", content=LISBON, space="x") and facts(LISBON)
    assert learned(ingest(me, "I live in Lisbon.")) == [LISBON]


def test_of_racing_turns_the_one_that_replaces_is_not_lost(me, llm):
    me.remember(LISBON)
    together = threading.Barrier(4, timeout=60)
    llm.distil = lambda _: facts(BERLIN, replaces=[] if together.wait() else [1])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: learned(ingest(me, "I moved to Berlin.")), range(4)))
    assert stored(me, live=True) == [BERLIN]


texts = st.sampled_from("abcdef")


@settings(derandomize=True, deadline=None)
@given(st.lists(texts, max_size=8), st.lists(st.tuples(texts, st.sets(texts)), max_size=MAX_FACTS))
def test_after_any_turn_what_it_stated_is_live_and_what_it_replaced_is_not(log, answer):
    live = [hit(text, index=index) for index, text in enumerate(log)]
    shown = {each.content: each for each in live}
    turn = [Distilled(text, [shown[it] for it in old & set(log)]) for text, old in answer]
    new = merge(turn, live)

    gone = {memory_id for fact in new for memory_id in fact.supersedes}
    after = [it.content for it in live if it.id not in gone] + [it.content for it in new]
    stated, replaced = {text for text, _ in answer}, {it for _, old in answer for it in old}
    assert set(after) == stated | (set(log) - replaced)
    assert all(after.count(text) <= max(log.count(text), 1) for text in after)


def test_of_too_many_facts_one_that_replaces_is_kept():
    old = hit(LISBON)
    turn = [*(Distilled(text, []) for text in "abc"), Distilled(BERLIN, [old])]
    assert merge(turn, [old]) == [("a", []), ("b", []), (BERLIN, [old.id])]
