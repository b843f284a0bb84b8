"""Going through the copied entries in order, and holding each to the ledger's rules."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from moorlog.proof.evidence import Kind, compare_tips, newest_of
from moorlog.proof.ledger import TAG, decode_checkpoint, decode_head, is_checkpoint, is_head
from moorlog.proof.tree import split_hashes
from moorlog.store.witness_file import WitnessFile
from moorlog.witness.ledger_copy import LedgerCopy
from moorlog.witness.stored_map import StoredMap

# This many checkpoints wait in memory at most, however many one commit has.
_MOST_WAITING = 10_000


class Finding(NamedTuple):
    kind: Kind
    # The index of the entry at fault, and of the checkpoint or the head that it goes against.
    entry: int
    earlier: int | None = None
    # For a wrong head, the part of the map before its commit that the commit touches. None if
    # something was wrong before that commit too, so that its head can't be shown wrong by itself.
    map_nodes: Sequence[bytes] | None = None


def compare_checkpoints(earlier: bytes, later: bytes, proof: bytes) -> Kind | None:
    old, new = decode_checkpoint(earlier).tip, decode_checkpoint(later).tip
    return compare_tips(old, new, split_hashes(proof))


class Replay:
    """Keeps its place at each head, together with the map and the findings up to there."""

    def __init__(
        self, file: WitnessFile, copy: LedgerCopy, report: Callable[[Finding], None]
    ) -> None:
        self._file, self._copy, self._report = file, copy, report
        self._map = StoredMap(file)

    @property
    def size(self) -> int:
        return self._file.number("replayed")

    def catch_up(self) -> None:
        end = self._copy.size
        while (start := self.size) < end:
            last, is_sound = self._apply(start, end)
            entry, _ = self._copy.entry(last)
            is_right = is_head(entry) and decode_head(entry).map_root == self._map.root
            if not is_head(entry):
                self._report(Finding("no-head", last))
            elif not is_right:
                self._report_head(start, last, is_sound)
            self._file.set(replayed=last + 1, is_astray=int(not is_right))
            self._file.commit()

    def _apply(self, start: int, end: int) -> tuple[int, bool]:
        """Go up to the next head. Returns the last index, and whether no entry was malformed."""
        indices: dict[bytes, int] = {}
        proofs: dict[bytes, bytes] = {}  # by tag
        is_sound, index = True, start

        def enter() -> None:
            for checkpoint, at, earlier, earlier_at in self._map.update(indices):
                if kind := compare_checkpoints(earlier, checkpoint, proofs[checkpoint[TAG]]):
                    self._report(Finding(kind, at, earlier_at))
            indices.clear()
            proofs.clear()

        for index, (entry, proof) in enumerate(self._copy.entries(start, end), start):
            if is_checkpoint(entry):
                if (tag := entry[TAG]) in proofs or len(proofs) == _MOST_WAITING:
                    enter()
                indices[entry], proofs[tag] = index, proof
            elif is_head(entry):
                break
            else:
                is_sound = False
                self._report(Finding("malformed", index))
        enter()
        return index, is_sound

    def _report_head(self, start: int, head: int, is_sound: bool) -> None:
        nodes = None
        if is_sound and not self._file.number("is_astray"):
            self._file.rollback()  # to the map of the head before
            checkpoints = [entry for entry, _ in self._copy.entries(start, head)]
            nodes = self._map.nodes_towards(newest_of(checkpoints))
            self._apply(start, head + 1)
        self._report(Finding("wrong-head", head, start - 1 if start else None, nodes))
