"""All that Postgres, the archive and the chain say about one log, as values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from moorlog.proof.tree import EMPTY_TIP, Tip

# Copies come in numbered runs. The archive's runs are numbered from the oldest. Postgres's own rows
# have this number or a higher one, so they count as the newest.
HELD = 2**62


class Copy(NamedTuple):
    """One copy of a memory. A memory can have several, and they may disagree about its index.

    Its *claim* is the newest usable one, or else the newest: that has the index that the owner was
    last given.
    """

    leaf_index: int
    run: int
    leaf: bytes
    fault: str | None  # why this copy can't be used
    claim_index: int
    claim_run: int


class Run(NamedTuple):
    """Memories that one sweep archived, which took the log from one tip to another."""

    number: int
    before: Tip
    after: Tip


class Batch(NamedTuple):
    from_count: int
    to_count: int
    root: bytes
    state: str = "finalized"
    signature: str | None = None
    slot: int | None = None
    is_archived: bool = False

    @property
    def tip(self) -> Tip:
        return Tip(self.to_count, self.root)


@dataclass(frozen=True)
class OnChain:
    final: Tip = EMPTY_TIP
    final_slot: int | None = None
    confirmed: Tip = EMPTY_TIP
    history: Sequence[Batch] = ()  # commits that neither Postgres nor the archive has a batch for
    # How many leaves Postgres called anchored before the chain was asked. A batch that is finalized
    # beyond that may have landed since.
    anchored_before: int = 0
    # A shared ledger says which batch is on its way. Otherwise it is for Postgres's states to say.
    in_flight: Sequence[Batch] | None = None


@dataclass(frozen=True)
class Evidence:
    copies: Iterable[Copy]  # by index and then by run. A long log's are read anew for each pass
    runs: Sequence[Run] = ()
    archived_batches: Sequence[Batch] = ()
    batches: Sequence[Batch] = ()  # Postgres's, in order
    length: int = 0  # how many indices Postgres has given out
    chain: OnChain = OnChain()
    earlier: Tip = EMPTY_TIP  # the furthest that a registry which was left has anchored
