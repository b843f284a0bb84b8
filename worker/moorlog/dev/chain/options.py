"""What can be chosen about a local chain, and the program that it runs."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal

from solders.pubkey import Pubkey


@dataclass(frozen=True)
class ChainOptions:
    slot_seconds: float = 0.125
    finality_depth: int = 8
    """Slots from `processed` to `finalized`."""
    blockhash_window: int = 150
    """Blocks for which a blockhash is accepted. Raise it along with the speed of slots."""
    v1: Literal["on", "inactive", "unknown"] = "on"
    """A node may know v1 transactions while the feature is `inactive`, or predate them."""


def shipped_program_id() -> Pubkey:
    idl = json.loads(files("moorlog.program").joinpath("commitment.json").read_bytes())
    return Pubkey.from_string(idl["address"])


def shipped_program() -> bytes:
    return files("moorlog.program").joinpath("commitment.so").read_bytes()
