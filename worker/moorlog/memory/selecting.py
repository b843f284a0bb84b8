"""Walking through a log for the memories that a caller selects: a list, or substring recall.

An index finds the memories of a key or of a named space. Every other condition is checked on
memories that have been opened, so it costs a read of the log.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.errors import InputError
from moorlog.memory import reading
from moorlog.memory.conditions import Where, has_operator, spell
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import Metadata, canonical
from moorlog.protocol.fields import Place, check_name, place_of, time_of
from moorlog.protocol.views import Entry
from moorlog.store import places

# After this long, a walk hands back what it has, with the place to go on from.
WALK_SECONDS = 5.0


@dataclass(frozen=True)
class Selection:
    """Which memories are wanted. By default, the live ones of the unnamed space."""

    # None for every space.
    space: str | None = ""
    key: str | None = None
    # False for those that are superseded, and None for both kinds.
    live: bool | None = True
    since: datetime | None = None
    until: datetime | None = None
    # Members that must be present, with an equal value.
    metadata: Metadata = field(default_factory=dict)
    where: Where = field(default_factory=lambda: Where({}))
    # Only this much of the log counts.
    as_of: int | None = None

    def __post_init__(self) -> None:
        if self.space:
            check_name("space", self.space)
        if self.key is not None:
            check_name("key", self.key)
        if self.since and self.until and self.since > self.until:
            raise InputError("since must not be later than until")
        canonical(self.metadata)  # refuses what can't be compared
        if any(map(has_operator, self.metadata.values())):
            raise InputError("metadata is matched as it is: put conditions with a $ in where")

    def passes(self, view: Entry) -> bool:
        """By all that the memory itself shows, so not by whether it is live."""
        place, metadata = place_of(view.metadata or {}), view.metadata or {}
        takes_any = (self.space, self.key, self.live) == (None, None, None)
        return (
            (takes_any or reading.ordinary(view) is not None)
            and self.space in (None, place.space)
            and self.key in (None, place.key)
            and (not self.since or self.since <= time_of(metadata, view.created_at))
            and (not self.until or time_of(metadata, view.created_at) < self.until)
            and all(
                member in metadata and spell(metadata[member]) == spell(value)
                for member, value in self.metadata.items()
            )
            and self.where.passes(metadata)
        )


class Selected(NamedTuple):
    views: list[Entry]
    # The cursor to go on from, if any of the log is left.
    rest: int | None


def length_as_of(vault: Vault, owner: Pubkey, as_of: int | None) -> int:
    length = reading.count(vault, owner) or 0
    if as_of is not None and as_of > length:
        raise InputError(f"asOf must be at most {length}, which is the log's length")
    return length if as_of is None else as_of


def select(
    vault: Vault,
    owner: Pubkey,
    selection: Selection,
    limit: int,
    cursor: int | None = None,
    *,
    newest_first: bool = False,
    matches: Callable[[Entry], bool] = lambda view: True,
) -> Selected:
    """One page. A cursor counts the memories on its older side, whichever way the walk goes.

    Writes that land during the walk are left out of it, so a key never shows two live memories,
    nor none while it is being replaced.
    """
    log = range(length_as_of(vault, owner, selection.as_of))
    left = log[:cursor][::-1] if newest_first else log[cursor:]
    deadline, is_late = time.monotonic() + WALK_SECONDS, False
    found: list[Entry] = []
    room, at_once = reading.PAGE_BYTES, min(limit, reading.PAGE_SIZE)
    while indices := _candidates(vault, owner, selection, log, left, at_once):
        if len(found) == limit or is_late:
            return Selected(found, indices[0] + newest_first)
        page = reading.open_at(vault, owner, indices, most_bytes=reading.SCAN_BYTES)
        passing = [view for view in page if selection.passes(view) and matches(view)]
        for view in reading.with_superseders(vault, owner, passing, len(log)):
            if selection.live in (None, view.superseded_by is None):
                room -= reading.weight(view)
                if len(found) == limit or (found and room < 0):
                    return Selected(found, view.leaf_index + newest_first)
                found.append(view)
        left = left[left.index(page[-1].leaf_index) + 1 :]
        at_once, is_late = min(2 * at_once, reading.PAGE_SIZE), time.monotonic() > deadline
    # A memory that was erased during the walk has its record beyond `log`, so a verifier goes on.
    has_erased = not newest_first and any(each.erased_by for each in found)
    has_grown = has_erased and length_as_of(vault, owner, selection.as_of) > len(log)
    return Selected(found, len(log) if has_grown else None)


def _candidates(
    vault: Vault, owner: Pubkey, selection: Selection, log: range, left: range, limit: int
) -> Sequence[int]:
    """The next of the indices that are `left`, without those that an index rules out."""
    place = Place(selection.space or "", selection.key or "")
    if not left or place == Place():
        return left[:limit]
    digest = vault.labeller.digest(user_id_of(owner), place)
    with vault.connect() as db:
        if place.key and selection.live:
            newest = places.indices_in(db, digest, log[::-1], 1, is_of_key=True)
            return [index for index in newest if index in left]
        return places.indices_in(db, digest, left, limit, is_of_key=bool(place.key))
