"""Substring recall. Text is matched after decryption, so it reads the log a page at a time."""

import re
from collections.abc import Iterator
from unicodedata import normalize

from msgspec.structs import asdict
from solders.pubkey import Pubkey

from moorlog.memory import priority
from moorlog.memory.selecting import Selection, select
from moorlog.memory.vault import Vault
from moorlog.protocol.views import Entry, Hit, HitPage

# Normalising takes time quadratic in the length of a run of combining marks, so runs that are far
# longer than any script needs are cut up.
_MARKS = r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32}"
_ENDLESS_MARKS = re.compile(f"(?<={_MARKS})({_MARKS})")
# A few thousand characters, and then on to a space or a full stop if one is near.
_PIECE = re.compile(r".{1,4096}[^ \n。]{0,4096}", re.DOTALL)


def pieces_of(text: str) -> Iterator[str]:
    """A long text is worked on in pieces, each of which takes little time and memory."""
    for piece in _PIECE.finditer(text):
        priority.give_way()
        yield piece[0]


def fold(text: str) -> str:
    """One spelling for texts that differ only in case or Unicode form."""
    if text.isascii():
        return text.lower()
    runs = (run for piece in pieces_of(text) for run in _ENDLESS_MARKS.split(piece))
    return "".join(normalize("NFKC", normalize("NFKD", run).casefold()) for run in runs)


def recall_substring(
    vault: Vault,
    owner: Pubkey,
    query: str,
    limit: int,
    selection: Selection,
    before: int | None = None,
) -> HitPage:
    """The newest of the selected memories that hold `query`."""
    wanted = fold(query)

    def matches(view: Entry) -> bool:
        return not wanted or wanted in fold(view.content or "")

    views, rest = select(vault, owner, selection, limit, before, newest_first=True, matches=matches)
    hits = [Hit(**asdict(view), score=1.0) for view in views]
    return HitPage(hits, None if rest is None else str(rest))
