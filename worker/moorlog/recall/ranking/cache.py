"""The blocks of the logs that were asked about last, up to a number of bytes.

Postgres alone says what a log holds. Every question asks it for the log's length and its newest
erasure, and reads what has changed. So no process needs to hear from another.
"""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial, reduce
from threading import Lock
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.errors import UnavailableError
from moorlog.memory import reading
from moorlog.recall.ranking.blocks import BLOCK, Block
from moorlog.recall.ranking.entries import Entries
from moorlog.store import erasing, memories

# A question that has read its log for this long is refused. What it has cached serves the next.
READ_SECONDS = 60
# One log may fill this much of the cache, so that the others asked about last can stay.
_LOG_SHARE = 7 / 8
_READ_AHEAD = 3


@dataclass(eq=False)
class _Log:
    blocks: list[Block] = field(default_factory=list)
    last_record: int = -1  # the index of the newest erasure that the blocks have taken in
    lock: Lock = field(default_factory=Lock)

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)


class Cache:
    def __init__(self, entries: Entries, most_bytes: int) -> None:
        self._entries = entries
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
                self._fill(owner, block)
            self._extend(owner, log, length, deadline)
            kept = list(log.blocks)
        yield from kept
        end = kept[-1].end if kept else 0
        yield from self._read_all(owner, range(end, length), BLOCK, deadline)

    def forget(self, owner: Pubkey) -> None:
        with self._lock:
            log = self._in_use.get(owner, _Log())
        with log.lock:
            log.blocks.clear()
            self._account(owner, log)

    def _check(self, owner: Pubkey, log: _Log, deadline: float) -> int:
        """The log's length. Brings the blocks up to date with any restore, and any erasure."""
        user_id, last, erased_in = user_id_of(owner), log.blocks[-1] if log.blocks else None, []
        with self._entries.vault.connect() as db:
            end = memories.read_end(db, user_id, last.end - 1 if last else 0)
            if last and last.last_write != end.write:
                log.blocks.clear()
            elif last and end.last_record > log.last_record:
                starts = [*(block.start for block in log.blocks), last.end]
                erased_in = erasing.parts_erased_since(db, user_id, log.last_record + 1, starts)
        for number in filter(range(len(log.blocks)).__contains__, erased_in):
            indices = range(log.blocks[number].start, log.blocks[number].end)
            log.blocks[number] = reduce(
                Block.followed_by, self._read_all(owner, indices, BLOCK, deadline)
            )
        log.last_record = end.last_record
        return end.length

    def _extend(self, owner: Pubkey, log: _Log, length: int, deadline: float) -> None:
        self._account(owner, log)
        end, room = (log.blocks[-1].end, log.blocks[-1].room) if log.blocks else (0, 0)
        for more in self._read_all(owner, range(end, length), room or BLOCK, deadline):
            if more.size > self._room_for(log):
                return
            fits = log.blocks and len(more.ids) <= log.blocks[-1].room
            log.blocks.append(log.blocks.pop().followed_by(more) if fits else more)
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

    def _read_all(
        self, owner: Pubkey, indices: range, first: int, deadline: float
    ) -> Iterator[Block]:
        """Blocks of these memories, the first of at most `first`.

        While blocks come out full, the next ones are begun early, so that Postgres finds one while
        this process decrypts another.
        """
        begun: deque[Future[Block]] = deque()
        with ThreadPoolExecutor(_READ_AHEAD, "reading") as threads:
            while indices:
                _check_time(deadline)
                block = begun.popleft().result() if begun else self._read(owner, indices[:first])
                yield block
                indices, first = indices[len(block.ids) :], BLOCK
                if len(block.ids) < BLOCK:
                    begun.clear()  # those began at the wrong index
                else:
                    for start in range(0, len(indices), BLOCK)[len(begun) : _READ_AHEAD]:
                        read = partial(self._read, owner, indices[start:][:BLOCK])
                        # As part of this request, or the thread would give way to it.
                        begun.append(threads.submit(copy_context().run, read))

    def _read(self, owner: Pubkey, indices: range) -> Block:
        run = reading.open_run(self._entries.vault, owner, indices, reading.SCAN_BYTES)
        stored = self._entries.read(owner, {it.leaf: it.salt for it in run if it.is_ordinary})
        return Block.of(indices.start, run, stored, self._entries.embedder.width)

    def _fill(self, owner: Pubkey, block: Block) -> None:
        """Take in the vectors that have been stored since the block was read."""
        rows = {block.leaves[row].tobytes(): row for row in np.flatnonzero(~block.is_embedded)}
        if salts := {leaf: block.salts[row].tobytes() for leaf, row in rows.items()}:
            stored = self._entries.read(owner, salts)
            block.fill({int(rows[leaf]): entry for leaf, entry in stored.items()})


def _check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise UnavailableError(
            f"reading this log took over {READ_SECONDS} s: try again. If that does not help, "
            "use mode=substring, or raise MOORLOG_RECALL_CACHE_BYTES"
        )
