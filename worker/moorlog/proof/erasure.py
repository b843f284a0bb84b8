"""Erasure records, and the rule that no memory is missing from a log unless one names it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

from moorlog.proof.bundle import FalseProofError
from moorlog.proof.leaf import OWN_MEMBER, Draft, Metadata
from moorlog.proof.strict_json import parse_stored

RECORD_TEXT = "Erasure record."
MAX_IDS = 1_000  # that one record erases
# That it carries on as superseded. One memory names under 1,000, so it can always be erased.
MAX_CARRIED = 10_000


class Erasure(NamedTuple):
    """What a record erases: these ids, or every index below `before`."""

    ids: frozenset[str] = frozenset()
    before: int | None = None

    @classmethod
    def of(cls, metadata: Metadata | None) -> Self | None:
        """None unless this is a record's metadata."""
        match metadata and metadata.get(OWN_MEMBER):
            case {"erasesBefore": int(before)} if not isinstance(before, bool):
                return cls(before=before)
            case {"erases": list(ids)} if all(isinstance(each, str) for each in ids):
                return cls(frozenset(ids))
        return None

    @classmethod
    def in_draft(cls, draft: Draft) -> Self | None:
        """None unless this is a record. No other memory's metadata is parsed."""
        if draft.content != RECORD_TEXT:
            return None
        return cls.of(parse_stored(draft.metadata.decode()))

    def as_metadata(self, supersedes: Iterable[str] = ()) -> Metadata:
        own = {"erases": sorted(self.ids)} if self.before is None else {"erasesBefore": self.before}
        carried = sorted(supersedes)
        return {OWN_MEMBER: own} | ({"supersedes": carried} if carried else {})

    def names(self, memory_id: str, index: int) -> bool:
        return memory_id in self.ids or index < (self.before or 0)


class BareLeaves:
    """Follows a log in order, and holds each erased memory to the record that it points to."""

    def __init__(self) -> None:
        self.count = 0
        # By the id of the record that is still to come.
        self._waiting: dict[str, list[tuple[str, int]]] = defaultdict(list)

    def add_bare(self, memory_id: str, index: int, erased_by: str) -> None:
        self.count += 1
        # A record that erases more than it can list goes by index, so the last one speaks for all.
        self._waiting[erased_by][MAX_IDS:] = [(memory_id, index)]

    def add_whole(self, memory_id: str, metadata: Metadata) -> None:
        """`metadata` must have been hashed, and found to belong to `memory_id`."""
        if not (bare := self._waiting.pop(memory_id, None)):
            return
        erasure = Erasure.of(metadata) or Erasure()
        if len(bare) > MAX_IDS:
            erasure = Erasure(before=erasure.before)
        for bare_id, index in bare:
            if not erasure.names(bare_id, index):
                raise _unexplained(index)

    def finish(self) -> None:
        """Call this at the end of the log."""
        for (_, index), *_ in self._waiting.values():
            raise _unexplained(index)


def _unexplained(index: int) -> FalseProofError:
    return FalseProofError(1, f"memory {index} is blank, and no later erasure record names it")
