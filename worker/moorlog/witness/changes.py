"""What a log has superseded and erased, worked out from the log alone, in bounded memory."""

from contextlib import ExitStack, closing
from hashlib import sha256
from itertools import chain, groupby, pairwise
from typing import Self, TypeVar

import msgspec

from moorlog.memory.spool import Item, Spool
from moorlog.proof.bundle import FalseProofError
from moorlog.proof.erasure import BareLeaves, Erasure
from moorlog.protocol.fields import place_of
from moorlog.protocol.views import Entry, MemoryView

T = TypeVar("T", bound=Item)


class Change(Item):
    leaf_index: int
    id: str
    by_index: int
    by: str


class _Mention(Item):
    """The memory at `index` has this id or key, or if `is_own` is false, supersedes that id."""

    name: str
    is_own: bool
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def add(self, entry: Entry) -> None:
        index, memory_id = entry.leaf_index, entry.id
        self._ids.add(_Mention(memory_id, True, index, memory_id))
        if not isinstance(entry, MemoryView):
            self._records.add(_Erasing(entry.erased_by or "", True, index, memory_id))
            return
        named = entry.metadata.get("supersedes")
        for old in named if isinstance(named, list) else []:
            self._ids.add(_Mention(str(old)[:65], False, index, memory_id))
        if (place := place_of(entry.metadata)).key:
            digest = sha256(msgspec.json.encode(place)).hexdigest()
            self._keys.add(_Mention(digest, True, index, memory_id))
        if Erasure.of(entry.metadata):
            metadata = msgspec.json.encode(entry.metadata)
            self._records.add(_Erasing(memory_id, False, index, memory_id, metadata))

    def finish(self) -> None:
        """Raises `FalseProofError` if a memory is blank, and no later record names it."""
        self._check_records()
        for old, new in pairwise(self._keys):
            if old.name == new.name:
                self._ids.add(_Mention(old.id, False, new.index, new.id))
        for _, mentions in groupby(self._ids, lambda each: each.name):
            if not (first := next(mentions)).is_own:
                for own in filter(lambda each: each.is_own, mentions):
                    self.superseded.add(Change(own.index, own.id, first.index, first.id))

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
