"""The first line of `export --proofs`. Each later line is a memory, as `export` prints it."""

from typing import Literal

import msgspec

from moorlog.proof.bundle import Base58, Count, Hash
from moorlog.protocol.ledger import TipProof


class LogHeader(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    proofs: Literal["log"]
    version: Literal[1, 2]  # 2 in a shared registry, as in a bundle
    genesis_hash: Base58 | None
    program_id: Base58
    registry: Base58
    owner: Base58
    # The log's newest finalized tip. None while it has none.
    batch_root: Hash | None
    batch_count: Count | None
    # The commit of that tip, or in version 2, of the ledger that `tip` is in.
    tx_signature: Base58 | None
    tip: TipProof | None = None
