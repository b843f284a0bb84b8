"""The logs and questions that recall is measured on. docs/recall.md describes and credits them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"
FILES = "conversations.jsonl", "questions.jsonl", "xquad.jsonl"

_LINES = Path(__file__).with_name("unrelated.txt").read_text("utf-8").splitlines()
UNRELATED = [line for line in _LINES if not line.startswith("#")]


class Question(NamedTuple):
    query: str
    # The labels of the memories that answer it.
    answers: set[str]


class Trial(NamedTuple):
    """One log, and what is asked of it."""

    language: str
    # By their labels, in the order of the log.
    memories: dict[str, str]
    questions: list[Question]
    unrelated: list[str]


def conversations(folder: Path) -> list[Trial]:
    trials: dict[str, Trial] = defaultdict(lambda: Trial("en", {}, [], UNRELATED))
    for turn in _lines(folder / "conversations.jsonl"):
        trials[turn["owner"]].memories[turn["metadata"]["turn"]] = turn["content"]
    for each in _lines(folder / "questions.jsonl"):
        trials[each["owner"]].questions.append(Question(each["query"], set(each["evidence"])))
    return list(trials.values())


def paragraphs(folder: Path) -> dict[str, Trial]:
    """By language. A paragraph has the same label in each."""
    trials: dict[str, Trial] = {}
    for each in _lines(folder / "xquad.jsonl"):
        trial = trials.setdefault(each["language"], Trial(each["language"], {}, [], []))
        trial.memories[label := str(each["paragraph"])] = each["content"]
        trial.questions.extend(Question(query, {label}) for query in each["questions"])
    return trials


def everyday(is_later: bool) -> list[Trial]:
    """Model-written and model-labelled. The later sets had no part in setting the floors."""
    logs = msgspec.json.decode(Path(__file__).with_name("everyday.json").read_bytes())
    return [_facts(each) for each in logs if each["isLater"] == is_later]


def _facts(log: dict[str, Any]) -> Trial:
    facts = {str(number): fact for number, fact in enumerate(log["facts"])}
    return Trial(
        log["language"],
        {label: fact["memory"] for label, fact in facts.items()},
        [Question(fact["question"], {label}) for label, fact in facts.items()],
        log["unrelated"],
    )


def _lines(path: Path) -> Iterator[Any]:
    return map(msgspec.json.decode, path.read_bytes().splitlines())
