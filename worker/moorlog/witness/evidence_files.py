"""Writing evidence, a file for each finding, which a stranger can check."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import structlog

from moorlog.chain import reading
from moorlog.chain.errors import ChainError
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.files import write_atomically
from moorlog.proof import tree
from moorlog.proof.evidence import Evidence, Exhibit, Kind, find_left_out
from moorlog.proof.ledger import TAG, decode_head, is_checkpoint
from moorlog.proof.tree import Tip
from moorlog.witness.ledger_copy import LedgerCopy
from moorlog.witness.replay import Finding

log = structlog.get_logger()

# Of each kind. An operator could otherwise fill the witness's disk for the price of one commit.
MOST_FILES = 100
_MOST_TRANSACTIONS = 100


class EvidenceFiles:
    def __init__(
        self, folder: Path, copy: LedgerCopy, gateway: Gateway, program: Program, genesis_hash: str
    ) -> None:
        self._folder, self._copy, self._gateway, self._program = folder, copy, gateway, program
        self._genesis_hash = genesis_hash
        self._signature_of: Callable[[Tip], str | None] = lru_cache(1)(self._find_signature)
        self._full: set[Kind] = set()

    def paths(self, kind: str = "*") -> list[Path]:
        return sorted(self._folder.glob(f"evidence-{kind}-*.json"))

    def write(self, finding: Finding) -> None:
        kind, index, earlier, nodes = finding
        if kind in self._full or self._path(kind, index).exists():
            return
        if kind == "wrong-head" and nodes is None:
            log.error("ledger_finding", kind=kind, entry=index)
            return
        if len(self.paths(kind)) >= MOST_FILES:
            self._full.add(kind)
            return
        entry, proof = self._copy.entry(index)
        tag, parts = entry[TAG] if is_checkpoint(entry) else None, {}
        if nodes is not None:
            start = 0 if earlier is None else earlier + 1
            checkpoints = [each for each, _ in self._copy.entries(start, index)]
            tag = find_left_out(nodes, checkpoints, decode_head(entry).map_root)
            parts = {"checkpoints": checkpoints, "map": list(nodes)}
        elif earlier is not None:
            parts = {"consistency": tree.split_hashes(proof)}
        ledger = Tip(self._copy.size, self._copy.root(self._copy.size))
        shown = [self._exhibit(at, ledger) for at in (earlier, index) if at is not None]
        in_hex = {name: [each.hex() for each in part] for name, part in parts.items()}
        self._write(kind, index, ledger, tag=tag and tag.hex(), entries=shown, **in_hex)

    def write_withheld(self, ledger: Tip) -> None:
        if not self.paths("withheld"):
            self._write("withheld", self._copy.size, ledger, tag=None, entries=[])

    def remove(self, kind: Kind, index: int | None = None) -> None:
        for path in self.paths(kind) if index is None else [self._path(kind, index)]:
            path.unlink(missing_ok=True)
        self._full.discard(kind)

    def _write(self, kind: Kind, index: int, ledger: Tip, **members: Any) -> None:
        evidence = Evidence(
            evidence=kind,
            version=1,
            genesis_hash=self._genesis_hash,
            program_id=str(self._program.id),
            registry=str(self._program.registry),
            ledger_size=ledger.size,
            ledger_root=ledger.root.hex(),
            tx_signature=self._signature_of(ledger),
            **members,
        )
        write_atomically(path := self._path(kind, index), evidence.to_json())
        log.error("ledger_finding", kind=kind, entry=index, tag=evidence.tag, evidence=str(path))

    def _path(self, kind: Kind, index: int) -> Path:
        return self._folder / f"evidence-{kind}-{index}.json"

    def _exhibit(self, index: int, ledger: Tip) -> Exhibit:
        siblings = self._copy.hashes(tree.inclusion_spans(index, ledger.size))
        return Exhibit(index, self._copy.entry(index)[0].hex(), [each.hex() for each in siblings])

    def _find_signature(self, ledger: Tip) -> str | None:
        """Of the commit that left the ledger so, which was among the last."""
        address = self._program.ledger
        with suppress(ChainError):
            records = self._gateway.signatures_for(address, "finalized")
            for record in islice(records, _MOST_TRANSACTIONS):
                landed = self._gateway.transaction(record.signature, "finalized")
                commits = reading.commits_in(landed, self._program, address) if landed else []
                if ledger in [(commit.new_count, commit.new_root) for commit in commits]:
                    return record.signature
        return None
