"""What can be chosen about a local chain."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ChainOptions:
    slot_seconds: float = 0.125
    finality_depth: int = 8
    """Slots from `processed` to `finalized`."""
    blockhash_window: int = 150
    """Blocks for which a blockhash is accepted. Raise it along with the speed of slots."""
    v1: Literal["on", "inactive", "unknown"] = "on"
    """A node may know v1 transactions while the feature is `inactive`, or predate them."""
