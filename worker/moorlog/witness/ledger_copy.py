"""The witness's copy of the ledger's entries, and the proofs that follow from them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Protocol

import msgspec

from moorlog.client.errors import ApiError
from moorlog.client.ledger_source import Served
from moorlog.errors import DamageError
from moorlog.proof import tree
from moorlog.proof.ledger import hash_entry
from moorlog.proof.tree import Frontier, Span, Tip
from moorlog.store.witness_file import WitnessFile
from moorlog.wording import counted

# Subtrees of 2**8 entries and more are stored. Smaller ones are hashed again when needed.
_LOWEST_STORED = 8
_decode_run = msgspec.msgpack.Decoder(list[Served]).decode


class Source(Protocol):
    """Whoever serves the entries, as a `LedgerSource` does."""

    def pages(self, start: int, end: int) -> Iterator[list[Served]]: ...


class FalseEntriesError(ApiError):
    """Entries were served, but not those that the chain holds."""


class LedgerCopy:
    def __init__(self, file: WitnessFile) -> None:
        self._file = file
        self._run_at = lru_cache(maxsize=2)(self._read_run)

    @property
    def size(self) -> int:
        """How many entries have been found to give a root on the chain. Only those count."""
        return self._file.number("copied")

    def catch_up(self, source: Source, tip: Tip) -> None:
        """Copy up to the chain's tip, or raise `ApiError`. A broken download is resumed."""
        if tip.size <= self.size:
            if self.root(tip.size) != tip.root:
                raise DamageError(
                    f"at {counted(tip.size, 'entry')} the chain's ledger has another root than "
                    "the copy: the RPC node lies, the program was changed, or the copy is damaged"
                )
            return None
        if self._file.number("fetched") > tip.size:
            self._drop_unproved()
        start = self._file.number("fetched")
        frontier = Frontier(start, self.hashes(tree.complete_subtrees(Span(0, start))))
        for page in source.pages(start, tip.size):
            frontier = self._append(frontier, page)
        if frontier.tip == tip:
            self._file.set(copied=tip.size)
            self._file.commit()
            return None
        self._drop_unproved()
        if start > self.size:  # the false ones may be from an earlier try
            return self.catch_up(source, tip)
        raise FalseEntriesError("the entries that are served do not give the root on the chain")

    def entries(self, start: int, end: int) -> Iterator[Served]:
        while start < end:
            first, run = self._run_at(start)
            if not (wanted := run[start - first : end - first]):
                raise DamageError(f"the witness's copy has lost entry {start}")
            yield from wanted
            start += len(wanted)

    def entry(self, index: int) -> Served:
        return next(self.entries(index, index + 1))

    def replace_proof(self, index: int, proof: bytes) -> None:
        first, run = self._read_run(index)
        run[index - first] = run[index - first][0], proof
        self._file.put_run(first, msgspec.msgpack.encode(run))
        self._run_at.cache_clear()

    def root(self, size: int) -> bytes:
        return self.hashes([Span(0, size)])[0]

    def hashes(self, spans: Sequence[Span]) -> list[bytes]:
        return [tree.join(list(map(self._hash, tree.complete_subtrees(span)))) for span in spans]

    def _hash(self, subtree: Span) -> bytes:
        if subtree.end - subtree.start >> _LOWEST_STORED:
            return self._file.subtree(*subtree)
        return tree.root_of([hash_entry(entry) for entry, _ in self.entries(*subtree)])

    def _append(self, frontier: Frontier, page: list[Served]) -> Frontier:
        grown, levels = frontier.fold(b"".join([hash_entry(entry) for entry, _ in page]))
        self._file.put_run(frontier.size, msgspec.msgpack.encode(page))
        self._file.add_subtrees(
            (place << level, place + 1 << level, subtree)
            for level, row in enumerate(levels[_LOWEST_STORED:], _LOWEST_STORED)
            for place, subtree in enumerate(tree.split_hashes(row), frontier.size >> level)
        )
        self._file.set(fetched=grown.size)
        self._file.commit()
        return grown

    def _drop_unproved(self) -> None:
        self._file.drop_from(self.size)
        self._file.set(fetched=self.size)
        self._file.commit()
        self._run_at.cache_clear()

    def _read_run(self, index: int) -> tuple[int, list[Served]]:
        first, run = self._file.run_at(index)
        return first, _decode_run(run)
