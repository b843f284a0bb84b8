"""What the sweep commits to: an account for each log (`accounts.py`), or one ledger (`ledger.py`).

The steps know only this interface. Its batches are those that get a commit each.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol
from uuid import UUID

from sqlalchemy import Connection

from moorlog.anchoring import accounts, ledger
from moorlog.anchoring.context import Context
from moorlog.chain.packing import Job
from moorlog.proof.tree import Tip
from moorlog.store.batches import Batch
from moorlog.store.ledger import state
from moorlog.store.sealing import Claim


class Backend(Protocol):
    # Beat leaves a transaction alone for this share of its age, between two looks at it.
    EASE: float

    def seal(self, context: Context, only: UUID | None) -> list[Claim]:
        """Seal what is due. Returns the page of batches whose turn it is, claimed."""

    def is_busy(self, db: Connection) -> bool:
        """Whether a sweep with nothing to submit may leave checking the chain to another."""

    def prepare(
        self, context: Context, claims: Sequence[Claim], min_slot: int
    ) -> tuple[list[Job[Batch]], dict[Claim, Tip]]:
        """The commits that are proved right; and each other batch, with the tip that it misses."""

    def note_sent(self, context: Context, sent: Sequence[Batch]) -> None:
        """Book-keeping that would have delayed the send."""

    def resolve(self, context: Context, misfits: Mapping[Claim, Tip]) -> int:
        """Stall each one's log, or catch it up with the chain. Returns how many have to wait."""

    def find_landed(
        self, context: Context, signature: str, batches: Sequence[Batch], min_slot: int
    ) -> dict[Batch, int | None]:
        """Which of its batches a forgotten transaction committed, and in which slot."""

    # The moves between a batch's states, as `store/sealing.py` and `store/batches.py` explain them.

    def lock(self, db: Connection, batches: Collection[Batch]) -> None: ...

    def lost(self, db: Connection, claimed: Collection[Batch]) -> set[Batch]: ...

    def unclaim(self, db: Connection, claimed: Collection[Batch]) -> None: ...

    def submit(self, db: Connection, signatures: Mapping[Batch, str]) -> None: ...

    def in_flight(self, db: Connection, signatures: Collection[str]) -> list[Batch]: ...

    def confirmed_slots(
        self, db: Connection, signatures: Collection[str]
    ) -> dict[str, int | None]: ...

    def confirm(self, db: Connection, slots: Mapping[Batch, int]) -> None: ...

    def send_back(
        self, db: Connection, batch: Batch, *, outbid: bool = False, error: str | None = None
    ) -> None: ...

    def finalize(
        self, db: Connection, signatures: Collection[str], slots: Mapping[Batch, int | None]
    ) -> None: ...


def backend_of(db: Connection) -> Backend:
    """By what the chain told `init` or `restore`. It is asked again before anything is signed."""
    return ledger if state.exists(db) else accounts
