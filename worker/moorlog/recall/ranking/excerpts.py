"""The part of a long memory that matched a question."""

from moorlog.protocol.views import EXCERPT_CHARACTERS
from moorlog.recall.ranking.terms import Hashes, terms_of
from moorlog.recall.substring import fold


def excerpt_of(content: str, terms: Hashes) -> str | None:
    """The stretch that holds most of these terms. None for a memory that is short."""
    if len(content) <= EXCERPT_CHARACTERS:
        return None
    wanted, starts = set(terms.tolist()), range(0, len(content), EXCERPT_CHARACTERS // 2)
    stretches = (content[start : start + EXCERPT_CHARACTERS] for start in starts)
    return max(stretches, key=lambda each: len(wanted.intersection(terms_of(fold(each)))))
