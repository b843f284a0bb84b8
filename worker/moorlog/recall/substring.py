"""Substring recall. Text is matched after decryption, so it reads the log a page at a time."""

import re
import time
from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize

from msgspec.structs import asdict
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.memory import priority, reading
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import Metadata, canonical
from moorlog.protocol.views import Hit, MemoryView
from moorlog.store import memories

# After this long, a search hands back what it has, with the place to go on from.
SEARCH_SECONDS = 5.0

# Normalising takes time quadratic in the length of a run of combining marks, so runs that are far
# longer than any script needs are cut up.
_MARKS = r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32}"
_ENDLESS_MARKS = re.compile(f"(?<={_MARKS})({_MARKS})")
# A few thousand characters, and then on to a space or a full stop if one is near.
_PIECE = re.compile(r".{1,4096}[^ \n。]{0,4096}", re.DOTALL)


class Recalled(NamedTuple):
    hits: list[Hit]
    # The index before which the log is still to be searched, if any of it is.
    rest: int | None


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


class Filter:
    """Passes metadata that has each of the given keys, with an equal value."""

    def __init__(self, wanted: Metadata) -> None:
        self._keys = list(wanted)
        self._wanted = canonical(wanted)

    def passes(self, metadata: Metadata) -> bool:
        # Compared as JSON, since to Python `True` equals 1.
        return not self._keys or (
            all(key in metadata for key in self._keys)
            and canonical({key: metadata[key] for key in self._keys}) == self._wanted
        )


def recall_substring(
    vault: Vault,
    owner: Pubkey,
    query: str,
    limit: int,
    metadata: Metadata | None = None,
    before: int | None = None,
) -> Recalled:
    """The newest memories that hold `query`, pass the filter, and are not superseded."""
    wanted, labels = fold(query), Filter(metadata or {})
    deadline = time.monotonic() + SEARCH_SECONDS
    hits: list[Hit] = []
    size = 0
    for page in reading.read_backwards(vault, owner, before):
        found = [view for view in page if labels.passes(view.metadata)]
        found = [view for view in found if wanted in fold(view.content)] if wanted else found
        for view in not_superseded(vault, owner, found):
            hits.append(Hit(**asdict(view), score=1.0))
            size += reading.weight(view)
            if len(hits) == limit or size >= reading.PAGE_BYTES:
                return Recalled(hits, view.leaf_index or None)
        if time.monotonic() > deadline:
            return Recalled(hits, page[-1].leaf_index or None)
    return Recalled(hits, None)


def not_superseded(vault: Vault, owner: Pubkey, views: list[MemoryView]) -> list[MemoryView]:
    if not views:
        return []
    with vault.connect() as db:
        gone = memories.superseded_among(db, user_id_of(owner), [view.id for view in views])
    return [view for view in views if view.id not in gone]
