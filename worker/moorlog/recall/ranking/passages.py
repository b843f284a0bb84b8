"""Cutting a long memory into passages, and a long question into parts.

One vector for a page of text says little about any one sentence in it, so each is ranked alone.
"""

import re
from collections import Counter
from itertools import islice

from moorlog.memory import priority
from moorlog.protocol.views import EXCERPT_CHARACTERS

# The most passages of one memory that are embedded. The others are matched by their words.
MOST_EMBEDDED = 64
MOST_PARTS = 8

# Up to 300 characters, ending with a sentence or else a word. The last may have 400, so that no
# scrap is left over.
_PASSAGE = re.compile(
    r"""\S (?: .{0,399} \Z
             | .{74,298} (?: [.!?؟।] (?=\s) | [。！？\n] )
             | .{74,299} (?=\s)
             | .{0,299} )""",
    re.DOTALL | re.VERBOSE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?؟।])\s+|(?<=[。！？])|\n")
# Not the one in a web address.
_QUESTION_MARK = re.compile(r"[?؟](?!\w)|？")
_WORD = re.compile(r"[^\W\d]+")
_SHORT_QUESTION = 200


def passages_of(text: str) -> list[str]:
    """At least one."""
    return _PASSAGE.findall(text) or [""]


def worth_embedding(passages: list[str]) -> list[int]:
    """The numbers of all of them, or of those whose words the rest of the memory repeats least."""
    if len(passages) <= MOST_EMBEDDED:
        return list(range(len(passages)))

    def words_of(passage: str) -> set[str]:
        priority.give_way()
        return set(_WORD.findall(passage))

    holders = Counter(word for each in passages for word in words_of(each))
    # Whole numbers, whose sum does not depend on the order of a set.
    novelty = [sum(len(passages) // holders[word] for word in words_of(it)) for it in passages]
    return sorted(sorted(range(len(passages)), key=lambda number: -novelty[number])[:MOST_EMBEDDED])


def excerpt_of(content: str, number: int) -> str | None:
    """That passage, with the one on each side of it. None for a memory that is short."""
    if len(content) <= EXCERPT_CHARACTERS:
        return None
    near = list(islice(_PASSAGE.finditer(content), max(number - 1, 0), number + 2))
    if not near:
        return None
    excerpt = content[near[0].start() : near[-1].end()]
    return (excerpt if len(excerpt) <= EXCERPT_CHARACTERS else near[min(number, 1)][0]).rstrip()


def asks(text: str) -> bool:
    return _QUESTION_MARK.search(text) is not None


def parts_of(query: str) -> list[str]:
    """The whole query and, if it is long, the sentences that are likeliest to be its point.

    Those are the ones that ask something, and then those nearest to its end or its start, since
    people write around what they paste.
    """
    if len(query) <= _SHORT_QUESTION and "\n" not in query:
        return [query]
    sentences = [each.strip() for each in _SENTENCE_END.split(query) if _WORD.search(each)]
    last = len(sentences) - 1
    order = sorted(range(last, -1, -1), key=lambda n: (not asks(sentences[n]), min(n, last - n)))
    # A sentence that runs on from pasted text has its point at the end.
    chosen = [sentences[number][-_SHORT_QUESTION:] for number in order[: MOST_PARTS - 1]]
    return list(dict.fromkeys([query, *chosen]))
