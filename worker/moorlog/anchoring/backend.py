"""What the sweep commits to. The steps know only this interface; `accounts.py` implements it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from moorlog.anchoring import accounts
from moorlog.anchoring.context import Context
from moorlog.chain.packing import Job
from moorlog.proof.tree import Tip
from moorlog.store.batches import Batch
from moorlog.store.sealing import Claim


class Backend(Protocol):
    def prepare(
        self, context: Context, claims: Sequence[Claim], min_slot: int
    ) -> tuple[list[Job[Batch]], dict[Claim, Tip]]:
        """The commits that are proved right; and each other batch, with the tip that it misses."""

    def resolve(self, context: Context, misfits: Mapping[Claim, Tip]) -> int:
        """Stall each one's log, or catch it up with the chain. Returns how many have to wait."""

    def find_landed(
        self, context: Context, signature: str, batches: Sequence[Batch], min_slot: int
    ) -> dict[Batch, int | None]:
        """Which of its batches a forgotten transaction committed, and in which slot."""


BACKEND: Backend = accounts
