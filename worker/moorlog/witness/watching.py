"""One round of a witness: read the chain, copy the new entries, and replay them."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import structlog

from moorlog.chain import reading
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.client.errors import ApiError
from moorlog.errors import InputError, MoorlogError
from moorlog.proof.tree import Tip
from moorlog.store.witness_file import WitnessFile, open_file
from moorlog.witness.evidence_files import MOST_FILES, EvidenceFiles
from moorlog.witness.ledger_copy import FalseEntriesError, LedgerCopy, Source
from moorlog.witness.replay import Finding, Replay, compare_checkpoints

log = structlog.get_logger()

FILE_NAME = "witness.sqlite"


class Report(NamedTuple):
    ledger: Tip
    replayed: int
    # How many there are of each kind, since the first entry.
    findings: dict[str, int]
    # Why the copy is short of the chain's ledger, if it is.
    withheld: ApiError | None
    evidence: list[Path]

    @property
    def shows_a_cheat(self) -> bool:
        """An address that does not answer may be no more than an outage."""
        return bool(self.findings) or isinstance(self.withheld, FalseEntriesError)


class Witness:
    def __init__(
        self,
        folder: Path,
        file: WitnessFile,
        source: Source,
        gateway: Gateway,
        program: Program,
    ) -> None:
        self._file, self._source, self._gateway, self._program = file, source, gateway, program
        genesis_hash = gateway.genesis_hash()
        gateway.expect_cluster(genesis_hash)
        self._read_ledger()
        subject = f"registry {program.registry} of program {program.id} on cluster {genesis_hash}"
        if (kept := file.text("subject")) not in (None, subject):
            raise InputError(f"{folder} is a witness of the {kept}; give this one another folder")
        file.set(subject=subject)
        file.commit()
        self._copy = LedgerCopy(file)
        self._evidence = EvidenceFiles(folder, self._copy, gateway, program, genesis_hash)
        self._replay = Replay(file, self._copy, self._record)

    def check(self) -> Report:
        """Catch up with the finalized ledger."""
        ledger, withheld = self._read_ledger(), None
        self._replay.catch_up()  # what an earlier run had copied when it was stopped
        try:
            self._copy.catch_up(self._source, ledger)
        except ApiError as error:
            withheld = error
            log.error("entries_withheld", start=self._copy.size, end=ledger.size, detail=str(error))
            self._evidence.write_withheld(ledger)
        else:
            self._evidence.remove("withheld")
            self._ask_again_for_proofs()
            self._replay.catch_up()
        findings = self._file.count_findings()
        return Report(ledger, self._replay.size, findings, withheld, self._evidence.paths())

    def _read_ledger(self) -> Tip:
        if account := reading.read_ledger(self._gateway, self._program, "finalized"):
            return reading.tip_of(account)
        if reading.read_kind(self._gateway, self._program, "finalized") == "accounts":
            raise InputError(
                "this registry has an account for each owner, so it has no ledger to witness: "
                "the program itself refuses a rewrite"
            )
        raise MoorlogError(f"the RPC node knows no registry {self._program.registry}; it may lag")

    def _record(self, finding: Finding) -> None:
        if self._file.add_finding(finding.kind, finding.entry, finding.earlier):
            self._evidence.write(finding)

    def _ask_again_for_proofs(self) -> None:
        """A proof is not on the chain, so one that failed may only have been served wrongly."""
        for index, earlier in self._file.findings("unproven", MOST_FILES):
            try:
                ((_, proof),) = next(self._source.pages(index, index + 1))
            except ApiError:
                return
            entries = self._copy.entry(earlier)[0], self._copy.entry(index)[0]
            if (kind := compare_checkpoints(*entries, proof)) == "unproven":
                self._evidence.write(Finding(kind, index, earlier))  # if there is room by now
                continue
            self._copy.replace_proof(index, proof)
            self._file.drop_finding("unproven", index)
            self._evidence.remove("unproven", index)
            if kind:
                self._record(Finding(kind, index, earlier))
            self._file.commit()


@contextmanager
def open_witness(
    folder: Path, source: Source, gateway: Gateway, program: Program
) -> Iterator[Witness]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another witness is using {folder}") from None
        with open_file(folder / FILE_NAME) as file:
            yield Witness(folder, file, source, gateway, program)
