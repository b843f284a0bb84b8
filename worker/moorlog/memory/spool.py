"""Sorting more than fits in memory, in a temporary file that is encrypted under a throwaway key."""

import heapq
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import Any, Generic, TypeVar

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from moorlog.crypto.keys import IV_SIZE

# This much is sorted in memory and written as one run. A merge holds one block of each run.
_RUN_BYTES = 8 * 1024 * 1024
_BLOCK_BYTES = 64 * 1024
_MOST_RUNS = 128
_LENGTH_SIZE = 4


class Item(msgspec.Struct, array_like=True, order=True, gc=False):
    """Items sort by their fields, in order."""

    def weight(self) -> int:
        """About how many bytes it takes in memory."""
        return 256


T = TypeVar("T", bound=Item)


@dataclass
class _Run:
    start: int
    end: int


class Spool(Generic[T]):
    """Add the items in any order. Then iterate over them in sorted order, as often as needed."""

    def __init__(self, kind: type[T]) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 (`close` closes it)
        self._cipher = AESGCM(AESGCM.generate_key(256))
        self._decode = msgspec.msgpack.Decoder(list[kind]).decode  # type: ignore[valid-type]
        self._runs: list[_Run] = []
        self._last_written: Any = None
        self._waiting: list[T] = []
        self._waiting_bytes = 0

    def close(self) -> None:
        self._file.close()

    def add(self, item: T) -> None:
        self._waiting.append(item)
        self._waiting_bytes += item.weight()
        if self._waiting_bytes >= _RUN_BYTES:
            self._spill()

    def __iter__(self) -> Iterator[T]:
        while len(self._runs) > _MOST_RUNS:
            merged = self._write(heapq.merge(*map(self._read, self._runs[:_MOST_RUNS])))
            self._runs[:], self._last_written = [*self._runs[_MOST_RUNS:], merged], None
        self._waiting.sort()
        return iter(heapq.merge(*map(self._read, self._runs), self._waiting))

    def _spill(self) -> None:
        items, self._waiting, self._waiting_bytes = sorted(self._waiting), [], 0
        run = self._write(items)
        if self._last_written is not None and self._last_written <= items[0]:
            self._runs[-1].end = run.end  # what comes in order is one run, and needs no merging
        else:
            self._runs.append(run)
        self._last_written = items[-1]

    def _write(self, items: Iterable[T]) -> _Run:
        start, block, size = self._file.tell(), [], 0
        for item in items:
            block.append(item)
            if (size := size + item.weight()) >= _BLOCK_BYTES:
                self._write_block(block)
                block, size = [], 0
        self._write_block(block)
        self._file.flush()
        return _Run(start, self._file.tell())

    def _write_block(self, items: list[T]) -> None:
        iv = os.urandom(IV_SIZE)
        encrypted = self._cipher.encrypt(iv, msgspec.msgpack.encode(items), None)
        self._file.write(len(encrypted).to_bytes(_LENGTH_SIZE) + iv + encrypted)

    def _read(self, run: _Run) -> Iterator[T]:
        at = run.start
        while at < run.end:
            head = os.pread(self._file.fileno(), _LENGTH_SIZE + IV_SIZE, at)
            length, iv = int.from_bytes(head[:_LENGTH_SIZE]), head[_LENGTH_SIZE:]
            encrypted = os.pread(self._file.fileno(), length, at + len(head))
            at += len(head) + length
            yield from self._decode(self._cipher.decrypt(iv, encrypted, None))
