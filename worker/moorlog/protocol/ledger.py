"""The shared ledger as the API serves it. `/v1/ledger/consistency` answers a `Consistency`."""

from collections.abc import Sequence
from typing import Self

import msgspec

from moorlog.proof import ledger_map, tree
from moorlog.proof.bundle import Count, Hash, Hex
from moorlog.proof.ledger import decode_head, hash_entry
from moorlog.proof.ledger_map import MapPath
from moorlog.proof.tree import ProofError, Tip
from moorlog.wording import counted

# The most entries that `GET /v1/ledger` gives at once, and how many it gives by default.
MAX_PAGE_ENTRIES = 1_000


class LedgerEntry(msgspec.Struct, frozen=True, gc=False):
    entry: Hex
    # From the tag's previous checkpoint to this one. Empty for a first checkpoint and for a head.
    consistency: list[Hash]


class LedgerPage(msgspec.Struct, frozen=True):
    entries: list[LedgerEntry]
    next: Count | None


class TipProof(msgspec.Struct, frozen=True, rename="camel"):
    """`GET /v1/tip?size=`: the caller's path in the map, as the ledger stood at that size."""

    ledger_size: Count
    ledger_root: Hash
    # The ledger's last entry at that size, and its inclusion proof. None while the ledger is empty.
    head: Hex | None
    head_siblings: list[Hash]
    # The path in the head's map, from the root down, and the checkpoint that it ends in, if any.
    map_siblings: list[Hash]
    ends_in: Hex | None

    @classmethod
    def of(
        cls, ledger: Tip, head: bytes | None, head_siblings: Sequence[bytes], path: MapPath
    ) -> Self:
        return cls(
            ledger.size,
            ledger.root.hex(),
            head.hex() if head else None,
            [each.hex() for each in head_siblings],
            [each.hex() for each in path.siblings],
            path.ends_in.hex() if path.ends_in else None,
        )

    def check(self, tag: bytes, ledger: Tip) -> Tip:
        """The tag's tip in a ledger that is not empty. It is `EMPTY_TIP` if the tag has no log."""
        if (self.ledger_size, self.ledger_root) != (ledger.size, ledger.root.hex()):
            raise ProofError(
                f"the answer is for a ledger of {counted(self.ledger_size, 'entry')} with root "
                f"{self.ledger_root}, wanted {ledger.size} with root {ledger.root.hex()}"
            )
        head = bytes.fromhex(self.head or "")
        map_root = decode_head(head).map_root
        siblings = tree.from_hex(self.head_siblings)
        tree.check_inclusion(hash_entry(head), ledger.size - 1, siblings, ledger)
        ends_in = None if self.ends_in is None else bytes.fromhex(self.ends_in)
        path = MapPath(tree.from_hex(self.map_siblings), ends_in)
        return ledger_map.check_path(tag, path, map_root)
