"""What a log has superseded and erased, worked out from the log alone, in bounded memory."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from enum import IntEnum
from hashlib import sha256
from itertools import chain, groupby, pairwise
from typing import Self, TypeVar

import msgspec

from moorlog.memory.spool import Item, Spool
from moorlog.proof.bundle import FalseProofError
from moorlog.proof.erasure import RECORD_TEXT, BareLeaves, Erasure
from moorlog.protocol.fields import place_of
from moorlog.protocol.views import Entry, MemoryView

T = TypeVar("T", bound=Item)

_ID_LENGTH = 64


class Change(Item):
    leaf_index: int
    id: str
    by_index: int
    by: str


class _Role(IntEnum):
    """What a memory has to do with an id. In this order, what names it comes before its bearer."""

    SUPERSEDES = 0
    ERASES = 1
    IS_WHOLE = 2
    IS_BLANK = 3
    IS_RECORD = 4


class _Mention(Item):
    """The memory at `index`, whose id is `id`, has this role towards an id or a key."""

    name: str
    role: _Role
    index: int
    id: str


class _Erasing(Item):
    """An erasure record with its metadata, or a blank memory that points to one."""

    record: str
    is_blank: bool
    index: int
    id: str
    metadata: bytes = b""

    def weight(self) -> int:
        return super().weight() + len(self.metadata)


class Changes:
    """Add the log's entries, each already hashed again. Then `finish`, and read the two lists."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._ids, self._keys = self._spool(_Mention), self._spool(_Mention)
        self._records = self._spool(_Erasing)
        self.superseded, self.erased = self._spool(Change), self._spool(Change)
        self._last_to_erase_all: _Mention | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def add(self, entry: Entry) -> None:
        index, memory_id = entry.leaf_index, entry.id

        def mention(name: object, role: _Role) -> _Mention:
            return _Mention(str(name)[: _ID_LENGTH + 1], role, index, memory_id)

        if not isinstance(entry, MemoryView):
            self._ids.add(mention(memory_id, _Role.IS_BLANK))
            self._records.add(_Erasing(entry.erased_by or "", True, index, memory_id))
            return
        named = entry.metadata.get("supersedes")
        for old in named if isinstance(named, list) else []:
            self._ids.add(mention(old, _Role.SUPERSEDES))
        if (place := place_of(entry.metadata)).key:
            self._keys.add(mention(sha256(msgspec.json.encode(place)).hexdigest(), _Role.IS_WHOLE))
        if erasure := Erasure.of(entry.metadata):
            metadata = msgspec.json.encode(entry.metadata)
            self._records.add(_Erasing(memory_id, False, index, memory_id, metadata))
        if erasure is None or entry.content != RECORD_TEXT:
            self._ids.add(mention(memory_id, _Role.IS_WHOLE))
            return
        self._ids.add(mention(memory_id, _Role.IS_RECORD))
        for old in erasure.ids:
            self._ids.add(mention(old, _Role.ERASES))
        if erasure.before == index:  # else a restore has moved it, and its indices say nothing
            self._last_to_erase_all = mention("", _Role.ERASES)

    def finish(self) -> None:
        """Raises `FalseProofError` if a memory is blank, and no later record names it."""
        self._check_records()
        for old, new in pairwise(self._keys):
            if old.name == new.name:
                self._ids.add(_Mention(old.id, _Role.SUPERSEDES, new.index, new.id))
        for _, mentions in groupby(self._ids, lambda each: each.name):
            self._list_changes(mentions)

    def _list_changes(self, mentions: Iterable[_Mention]) -> None:
        """Of one id. A record erases a memory even if the file still has its words."""
        first: dict[_Role, _Mention] = {}
        for each in mentions:
            if each.role in (_Role.SUPERSEDES, _Role.ERASES):
                first.setdefault(each.role, each)
                continue
            if by := first.get(_Role.SUPERSEDES):
                self.superseded.add(Change(each.index, each.id, by.index, by.id))
            by = first.get(_Role.ERASES, self._last_to_erase_all)
            if by and by.index > each.index and each.role == _Role.IS_WHOLE:
                self.erased.add(Change(each.index, each.id, by.index, by.id))

    def _check_records(self) -> None:
        """A record at a time, since `BareLeaves` remembers those of every record still to come."""
        for _, group in groupby(self._records, lambda each: each.record):
            bare, record = BareLeaves(), next(group)
            for each in filter(lambda each: each.is_blank, chain([record], group)):
                if record.is_blank or record.index < each.index:
                    reason = f"memory {each.index} is blank, and names no later erasure record"
                    raise FalseProofError(1, reason)
                bare.add_bare(each.id, each.index, each.record)
                self.erased.add(Change(each.index, each.id, record.index, record.id))
            bare.add_whole(record.id, msgspec.json.decode(record.metadata))

    def _spool(self, kind: type[T]) -> Spool[T]:
        return self._cleanup.enter_context(closing(Spool(kind)))
