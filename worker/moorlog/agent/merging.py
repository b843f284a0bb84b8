"""Which of a turn's facts are stored, and what each supersedes. Pure functions."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from moorlog.agent.distilling import MAX_FACTS, Distilled
from moorlog.proof.leaf import Metadata
from moorlog.protocol.fields import place_of, writers_own
from moorlog.protocol.views import Fact, MemoryView
from moorlog.recall.substring import fold

LABELS: Metadata = {"source": "ingest"}
# About as many ids as a memory's metadata has room for.
MAX_SUPERSEDED = 900

Known = MemoryView | Fact
K = TypeVar("K", bound=Known)


class NewFact(NamedTuple):
    content: str
    supersedes: list[str]


def gist(text: str) -> str:
    """Equal only for the same words. By embedding, facts that differ in a name look the same."""
    return " ".join(fold(text).split()).rstrip(".!。 ")


def by_gist(memories: Iterable[K]) -> dict[str, list[K]]:
    """The copies of each text, in the order given."""
    copies: dict[str, list[K]] = {}
    for memory in {each.id: each for each in memories}.values():
        copies.setdefault(gist(memory.content), []).append(memory)
    return copies


def merge(facts: Sequence[Distilled], live: Iterable[Known]) -> list[NewFact]:
    """`live` has every live copy of the facts, and of the memories that they replace.

    1. What the turn states is true, so none of its facts replaces another's words.
    2. To replace a memory is to supersede all its copies.
    3. A known fact is stored again only if it replaces something. It then takes its twin's place.
    4. Of too many, those that replace something are kept first, or what is untrue would stay live.
    """
    copies, stated = by_gist(live), [gist(fact.content) for fact in facts]
    new = []
    for words in dict.fromkeys(stated):
        same = [fact for fact, its in zip(facts, stated, strict=True) if its == words]
        untrue = dict.fromkeys(gist(old.content) for fact in same for old in fact.replaces)
        outdated = [it.id for old in untrue if old not in stated for it in copies.get(old, [])]
        if outdated or words not in copies:
            twins = [twin.id for twin in copies.get(words, []) if _is_only_text(twin)]
            new.append(NewFact(same[0].content, [*outdated, *twins][:MAX_SUPERSEDED]))
    kept = sorted(new, key=lambda fact: not fact.supersedes)[:MAX_FACTS]
    return [fact for fact in new if fact in kept]


def _is_only_text(memory: Known) -> bool:
    """Any other stays live beside the new fact, since its writer may look it up by its labels."""
    return writers_own(memory.metadata) in ({}, LABELS) and not place_of(memory.metadata).key
