"""The blocks of the logs that were asked about last, up to a number of bytes.

Postgres alone says what a log holds. Every question asks it for the log's length and its newest
erasure, and reads what has changed. So no process needs to hear from another.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from threading import Lock
from weakref import WeakValueDictionary

from cachetools import LRUCache
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.errors import UnavailableError
from moorlog.memory import reading
from moorlog.recall.ranking.blocks import BLOCK, Block
from moorlog.recall.ranking.vectors import Vectors
from moorlog.store import erasing, memories

# A question that has read its log for this long is refused. What it has cached serves the next.
READ_SECONDS = 60
# One log may fill this much of the cache, so that the others asked about last can stay.
_LOG_SHARE = 7 / 8


@dataclass(eq=False)
class _Log:
    blocks: list[Block] = field(default_factory=list)
    last_record: int = -1  # the index of the newest erasure that the blocks have taken in
    lock: Lock = field(default_factory=Lock)

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)


class Cache:
    def __init__(self, vectors: Vectors, most_bytes: int) -> None:
        self._vectors = vectors
        self._most_bytes = most_bytes
        self._logs: LRUCache[Pubkey, _Log] = LRUCache(most_bytes, lambda log: log.size)
        # The logs in the cache, and those being read, so that two questions don't both read one.
        self._in_use: WeakValueDictionary[Pubkey, _Log] = WeakValueDictionary()
        # The log of each question under way. Evicting one of these would free no memory.
        self._asked: list[_Log] = []
        self._lock = Lock()

    @property
    def size(self) -> int:
        return int(self._logs.currsize)

    def blocks(self, owner: Pubkey) -> Iterator[Block]:
        """The whole log as it is now. What does not fit in the cache is read again each time."""
        with self._lock:
            self._asked.append(log := self._in_use.setdefault(owner, _Log()))
        try:
            yield from self._blocks(owner, log, time.monotonic() + READ_SECONDS)
        finally:
            self._asked.remove(log)

    def _blocks(self, owner: Pubkey, log: _Log, deadline: float) -> Iterator[Block]:
        with log.lock:
            length = self._check(owner, log, deadline)
            for block in log.blocks:
                block.fill(self._vectors, owner)
            self._extend(owner, log, length, deadline)
            kept = list(log.blocks)
        yield from kept
        end = kept[-1].end if kept else 0
        while end < length:
            more = self._read(owner, range(end, length)[:BLOCK], deadline)
            yield more
            end = more.end

    def forget(self, owner: Pubkey) -> None:
        with self._lock:
            log = self._in_use.get(owner, _Log())
        with log.lock:
            log.blocks.clear()
            self._account(owner, log)

    def _check(self, owner: Pubkey, log: _Log, deadline: float) -> int:
        """The log's length. Brings the blocks up to date with any restore, and any erasure."""
        user_id, last, erased_in = user_id_of(owner), log.blocks[-1] if log.blocks else None, []
        with self._vectors.vault.connect() as db:
            end = memories.read_end(db, user_id, last.end - 1 if last else 0)
            if last and last.last_write != end.write:
                log.blocks.clear()
            elif last and end.last_record > log.last_record:
                starts = [*(block.start for block in log.blocks), last.end]
                erased_in = erasing.parts_erased_since(db, user_id, log.last_record + 1, starts)
        for number in filter(range(len(log.blocks)).__contains__, erased_in):
            indices = range(log.blocks[number].start, log.blocks[number].end)
            block = self._read(owner, indices, deadline)
            while block.end < indices.stop:
                block = block.followed_by(self._read(owner, indices[len(block.ids) :], deadline))
            log.blocks[number] = block
        log.last_record = end.last_record
        return end.length

    def _extend(self, owner: Pubkey, log: _Log, length: int, deadline: float) -> None:
        self._account(owner, log)
        while (end := log.blocks[-1].end if log.blocks else 0) < length:
            room = log.blocks[-1].room if log.blocks else 0
            more = self._read(owner, range(end, length)[: room or BLOCK], deadline)
            if more.size > self._room_for(log):
                return
            log.blocks.append(log.blocks.pop().followed_by(more) if room else more)
            self._account(owner, log)

    def _room_for(self, log: _Log) -> float:
        in_use = sum(each.size for each in set(self._asked))
        return min(self._most_bytes - in_use, self._most_bytes * _LOG_SHARE - log.size)

    def _account(self, owner: Pubkey, log: _Log) -> None:
        """Count the log at its present size, and as the one that was used last."""
        with self._lock:
            self._logs.pop(owner, None)
            if log.blocks:
                self._logs[owner] = log

    def _read(self, owner: Pubkey, indices: range, deadline: float) -> Block:
        if time.monotonic() > deadline:
            raise UnavailableError(
                f"reading this log took over {READ_SECONDS} s: try again. If that does not help, "
                "use mode=substring, or raise MOORLOG_RECALL_CACHE_BYTES"
            )
        views = reading.open_at(self._vectors.vault, owner, indices, most_bytes=reading.SCAN_BYTES)
        block = Block.of(views, self._vectors.embedder.width)
        block.fill(self._vectors, owner)
        return block
