"""A conversation in a log: a space of its own, with each item's JSON as one memory.

An item that is too long for that is cut into parts, which are written together and so lie side by
side. Each has the metadata `{"part": 1, "parts": 3}`.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from moorlog.adapters import groups
from moorlog.client import write_calls
from moorlog.client.calls import Listing, LogReader
from moorlog.client.errors import ErasedError
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.errors import InputError, MoorlogError
from moorlog.proof.leaf import MAX_CONTENT_BYTES
from moorlog.protocol.fields import NewMemory
from moorlog.protocol.views import Entry

_PART_CHARACTERS = MAX_CONTENT_BYTES // 4  # which fit in a memory, in any script
_PAGE_SIZE = 1_000


class _Stored(NamedTuple):
    """One item's memories, in order."""

    parts: list[Entry]

    @property
    def ids(self) -> list[str]:
        return [part.id for part in self.parts]

    @property
    def is_whole(self) -> bool:
        """It is not if it was erased between two pages."""
        wanted: int = (self.parts[0].metadata or {}).get("parts", 1)
        return len(self.parts) == wanted

    def item(self) -> Any:
        with suppress(ValueError):
            if isinstance(item := json.loads("".join(it.content or "" for it in self.parts)), dict):
                return item
        raise MoorlogError(f"memory {self.ids[0]} is in the session's space, but is not an item")


class Conversation(NamedTuple):
    http: Http
    space: str

    def add(self, items: Sequence[object]) -> Steps[None]:
        checked = [self._memories(f"items[{place}]", item) for place, item in enumerate(items)]
        yield from groups.write(self.http, checked)

    def last(self, limit: int | None) -> Steps[list[Any]]:
        """The newest `limit` items, or all, oldest first."""
        found = yield from self._newest(limit)
        return [each.item() for each in reversed(found) if each.is_whole]

    def pop(self) -> Steps[Any]:
        while found := [each for each in (yield from self._newest(1)) if each.is_whole]:
            item = found[0].item()
            with suppress(ErasedError):  # another caller took it first
                yield from write_calls.erase(self.http, found[0].ids, exclusive=True)
                return item
        return None

    def clear(self) -> Steps[None]:
        """Newest first, so that what an interruption leaves is still a conversation's start."""
        found = yield from self._newest(None)
        yield from groups.erase(self.http, [each.ids for each in found])

    def _memories(self, what: str, item: object) -> list[NewMemory]:
        if not isinstance(item, dict):
            raise InputError(f"{what} must be a dict")
        text = groups.to_json(what, item)
        if len(text.encode()) <= MAX_CONTENT_BYTES:
            memories = [NewMemory(text, space=self.space)]
        else:
            cuts = range(0, len(text), _PART_CHARACTERS)
            memories = [
                NewMemory(text[at : at + cuts.step], {"part": part, "parts": len(cuts)}, self.space)
                for part, at in enumerate(cuts, 1)
            ]
        groups.check_size(what, memories)
        return memories

    def _newest(self, limit: int | None) -> Steps[list[_Stored]]:
        """From the end back, until `limit` are whole. What is added meanwhile is left out."""
        size = min(limit or _PAGE_SIZE, _PAGE_SIZE)
        reader = LogReader(self.http, Listing(self.space, order="desc"), size)
        found: dict[int, _Stored] = {}  # by the index of each item's first part
        whole = 0
        while reader.has_more and whole != limit:
            for entry in (yield from reader.next_page()):
                start = entry.leaf_index + 1 - (entry.metadata or {}).get("part", 1)
                stored = found.setdefault(start, _Stored([]))
                stored.parts.insert(0, entry)
                if (whole := whole + stored.is_whole) == limit:
                    break
        return list(found.values())
