"""Ways in which memory layers are known to recall wrongly, each with the right answer."""

import random

import pytest

from moorlog.memory.selecting import Selection
from moorlog.proof.leaf import MAX_CONTENT_BYTES
from moorlog.recall.ranking import blocks, passages
from moorlog.recall.ranking.floor import Floor
from moorlog.recall.ranking.passages import MOST_EMBEDDED, MOST_PARTS
from moorlog.recall.ranking.terms import terms_asked, terms_of
from moorlog.recall.substring import fold
from tests.support.ranking import CAT, DEPLOYS, FACTS, filler

KEY = "The spare key to the cabin is under the flowerpot."
PASTED = [f"12:00:{n:02} ERROR pool-{n} connection reset by peer, retrying" for n in range(10)]


def minutes(characters):
    draw, sentences = random.Random(characters), []
    who, what = ["The board", "Finance", "The chair"], ["budget", "agenda", "forecast", "report"]
    while characters > 0:
        sentences.append(f"{draw.choice(who)} went over the {draw.choice(what)} once more. ")
        characters -= len(sentences[-1])
    return "".join(sentences)


def share_a_term(question, memory):
    return bool(set(terms_asked(fold(question))) & set(terms_of(fold(memory))))


@pytest.mark.parametrize(("before", "after"), [(1_400, 0), (0, 1_400), (2_500, 2_500)])
def test_every_part_of_a_long_memory_counts_and_is_given_as_its_excerpt(log, before, after):
    long = f"{minutes(before)}{KEY} {minutes(after)}"
    log.fill([*FACTS, long])
    for question in ["Where is the spare key to the cabin?", "Wo liegt der Hüttenschlüssel?"]:
        hit = log.page(question).hits[0]
        assert hit.content == long and KEY in hit.excerpt in long and len(hit.excerpt) <= 1_000
    assert log.page("pet name").hits[0].excerpt is None


def test_the_largest_memory_and_the_longest_question_cost_a_bounded_time(log, embedded):
    half = minutes(MAX_CONTENT_BYTES // 2 - 200)
    log.fill([f"{half}{KEY} {half}", CAT])
    assert KEY in log.page("Where is the spare key to the cabin?").hits[0].excerpt
    assert len(embedded) <= MOST_EMBEDDED + 2 and any(KEY in text for text in embedded)
    assert log.ranker.cache.size < 2 * MAX_CONTENT_BYTES
    embedded.clear()
    assert log.recall("My cat. " * 8_000, limit=1) == [CAT] and len(embedded) <= MOST_PARTS


def test_a_passage_that_is_not_embedded_is_found_by_its_words(log, monkeypatch):
    for module in blocks, passages:
        monkeypatch.setattr(module, "MOST_EMBEDDED", 1)
    start = "Zebras, quartz, violins, glaciers, saffron, comets, origami, lichen and bagpipes. "
    log.fill([*FACTS, f"{start}{minutes(1_400)}{KEY}"])
    assert KEY in log.page("Where is the spare key to the cabin?").hits[0].excerpt


def test_a_question_is_found_among_pasted_text(log):
    log.fill(FACTS)
    question = "What is my cat called?"
    for lines in [
        [*PASTED, question],
        [question, *PASTED],
        [*PASTED, question, *PASTED],
        [*PASTED * 40, "remind me of my cat's name"],
        [" ".join([*PASTED, question])],
    ]:
        assert log.recall("\n".join(lines))[0] == CAT


@pytest.mark.parametrize(
    ("wording", "question", "values"),
    [
        ("{} appointment on {}.", "What is on {}?", ["2026-03-04", "2026-04-03"]),
        ("{} visit at {}T09:00.", "What is on {}?", ["2026-03-04", "2026-04-03"]),
        ("{} server is {}:8080.", "Which server is {}?", ["10.0.3.21", "10.0.21.3"]),
        ("{} app needs v{}.", "What needs {}?", ["1.2.3", "3.2.1"]),
        ("{} 预约在{}日。", "{}日有什么安排？", ["2026年3月4", "2026年4月3"]),
    ],
)
def test_numbers_count_in_their_order(log, wording, question, values):
    memories = list(map(wording.format, ["Dentist", "Vet"], values))
    log.fill(memories)
    assert [log.recall(question.format(value))[0] for value in values] == memories


def test_other_languages_are_found_and_their_small_words_match_nothing(log):
    memories = [
        "用户对花生过敏。",
        "Пользователь живёт в Москве.",
        "La casa de la abuela es de piedra.",
    ]
    log.fill(memories)
    assert [log.recall(it)[0] for it in ["我对什么过敏？", "Москва"]] == memories[:2]
    assert log.recall("¿Cuál es la fórmula de la sal?") == []

    assert share_a_term("Москва", "в Москве") and share_a_term("猫", "他的猫叫小白")
    assert share_a_term("Αθήνα", "της Αθήνας") and share_a_term("الكتاب", "كتاب")
    assert not share_a_term("¿Cuál es la fórmula de la sal?", memories[2])
    # These are stop words in German and Spanish, and nouns here.
    assert share_a_term("war", "The war ended.") and share_a_term("Where is my son?", "Son: Tom")


def test_a_short_message_is_not_found_inside_a_word(log, new_ranker):
    history = "The user likes history books."
    log.fill([history, "Has no piano.", "Writes C++ at work."])
    for greeting in ["hi", "Hi!", "ok", "no"]:
        assert log.recall(greeting) == []
    only_literal = new_ranker(floor=Floor(2))
    assert log.recall("story", by=only_literal) == log.recall("hist", by=only_literal) == []
    assert log.recall("HISTORY", by=only_literal) == [history]
    assert log.recall("c++", by=only_literal) == ["Writes C++ at work."]


def test_copies_of_one_fact_leave_room_for_the_others(log):
    tea, others = "The user drinks tea.", ["The user drinks coffee.", "The user drinks tea at 5."]
    log.fill(others)
    copies = [log.remember(each).id for each in [tea] * 8 + [" the user  drinks TEA", tea]]
    page = log.page("What does the user drink?")
    assert sorted(fold(hit.content).strip(" .")[-3:] for hit in page.hits) == ["fee", "t 5", "tea"]
    assert not page.more

    # A copy with other metadata may be another thing to its writer, so it only waits its turn.
    labelled = [log.remember(tea, day=day).id for day in range(10)]
    hits = log.page("What does the user drink?").hits
    assert set(others) < {hit.content for hit in hits[:3]} and len(hits) == 10
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)

    candidates = log.ranker.candidates(log.owner, tea, 2, Selection())
    assert {hit.id for hit in candidates[:-1]} == {*copies, *labelled}
    assert len(log.ranker.nearest(log.owner, tea, 30, Selection()).hits) == 22


def test_a_fact_in_a_list_gains_nothing_from_standing_near_a_match(stack, log):
    tea, rash = "The user likes green tea.", "Penicillin gives the user a rash."
    log.fill([tea, "The user is allergic to peanuts.", *filler(4), DEPLOYS, rash])
    found = log.recall("What is the user allergic to?")
    assert next(each for each in found if each in (tea, rash)) == rash

    shuffled = type(log)(stack, log.ranker)
    shuffled.fill([rash, "The user is allergic to peanuts.", *filler(4), DEPLOYS, tea])
    scores = (
        {hit.content: hit.score for hit in each.page("What is the user allergic to?").hits}
        for each in (log, shuffled)
    )
    assert next(scores) == pytest.approx(next(scores), abs=0.02)


@pytest.mark.parametrize("labels", [("", ""), ("Ann: ", "Ben: ")])
def test_a_turn_of_a_conversation_gains_from_the_question_before_it(log, labels):
    asked, answer = f"{labels[0]}How was Lisbon?", f"{labels[1]}Wonderful, we stayed a week."
    log.fill([*filler(3), asked, answer, *filler(14), "The user once flew over Spain."])
    assert log.recall("What was the trip to Lisbon like?")[:2] == [asked, answer]
