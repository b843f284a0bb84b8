"""Finding the facts in whatever a model wraps them in."""

import asyncio
from types import SimpleNamespace

import pytest

from moorlog.agent.answers import LlmError
from moorlog.agent.distilling import distil
from tests.support.hits import NOW
from tests.support.llm import facts

DRAFT = facts("A draft.")
AWKWARD = ["Loves coffee.", 'Signs as "]}" and {"facts": [1]}.', "Writes </think> and <think>."]


def read(answer, words="Hello."):
    async def complete(*_, **__):
        return answer

    distilled = asyncio.run(distil(SimpleNamespace(complete=complete), [words], [], NOW))
    return [fact.content for fact in distilled]


@pytest.mark.parametrize(
    "wrapping",
    [
        "%s",
        "```json\n%s\n```",
        'Sure {"here"}: %s Anything } else?',
        f"<think>{DRAFT}</think>%s",
        f"So perhaps {DRAFT}\n</think>\n\n%s Hope that helps.",
        'I must write {"facts": [{"text": "…\n</think>%s',
        f"[THINK]{DRAFT}[/THINK]%s",
        f"<Reasoning>{DRAFT}</Reasoning>\n```json\n%s\n```",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|><|channel|>final<|message|>%s<|return|>",
        f"A first try is {DRAFT}, but that is wrong.\n\nFinal answer:\n```json\n%s\n```",
    ],
)
def test_the_answer_is_read_after_any_reasoning(wrapping):
    assert read(wrapping % facts(*AWKWARD)) == AWKWARD


def test_reasoning_in_a_member_and_a_null_for_no_numbers_are_read():
    assert read('{"reasoning": "Hm.", "facts": [{"text": "Runs.", "replaces": null}]}') == ["Runs."]


@pytest.mark.parametrize(
    "answer",
    [
        f"<think>{DRAFT}",
        f"<think>{DRAFT}</think>There are none.",
        f"{DRAFT}</think>",
        f"{DRAFT}</think>{DRAFT[:-3]}",
        f"```json\n{DRAFT}\n```\n```json\n{facts()}\n```",
        f"{DRAFT} I would answer {facts()} if there were none.",
    ],
)
def test_a_draft_is_never_taken_for_the_answer(answer):
    with pytest.raises(LlmError):
        read(answer)


@pytest.mark.parametrize(
    ("words", "fact"),
    [
        ("I love Who Framed Roger Rabbit?", "The user loves Who Framed Roger Rabbit?"),
        ("I love Who Framed Roger Rabbit?", "I love Who Framed Roger Rabbit?"),
        (
            "I'm reading Why Nations Fail and Who Moved My Cheese?",
            "Is reading Who Moved My Cheese?",
        ),
        ("i relax with what if? always", "When tired, the user reads What If?"),
        ("Моя любимая книга: Что делать?", "Любимая книга пользователя: Что делать?"),
        ("我最喜欢的书是谁动了我的奶酪？", "用户最喜欢的书是谁动了我的奶酪？"),
    ],
)
def test_a_fact_may_end_in_a_titles_question_mark(words, fact):
    assert read(facts(fact), words) == [fact]


@pytest.mark.parametrize(
    ("words", "echo"),
    [
        ("Do I love coffee?", "Do I love coffee? "),
        ("do i live in new york", "Does the user live in New York?"),
        ("Remind me where I live", "Which city does the user live in?"),
        ("Hallo! Mag ich Kaffee?", "Mag ich Kaffee?"),
        ("dónde vivo", "¿Dónde vive el usuario?"),
        ("我对什么过敏？", "我对什么过敏?"),
    ],
)
def test_a_question_is_no_fact(words, echo):
    assert read(facts(echo), words) == []
