"""Checking a witness's evidence, for someone who trusts neither the witness nor the operator."""

from dataclasses import dataclass
from datetime import datetime

from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.client import anchors
from moorlog.client.anchors import Claim
from moorlog.client.errors import ApiError, NotFoundError
from moorlog.client.ledger_source import LedgerSource, WithheldError, link_through
from moorlog.proof.bundle import FalseProofError, UnknownError
from moorlog.proof.evidence import Evidence, Kind
from moorlog.proof.ledger import hash_entry
from moorlog.proof.tree import Frontier, Tip
from moorlog.witness.replay import compare_checkpoints

_ASK_THE_OPERATOR = (
    "What a server did not send is only the witness's word: to ask for yourself, give the address "
    "of the operator's API as --ledger-url"
)


@dataclass(frozen=True, slots=True)
class Confirmed:
    evidence: Kind
    tag: str | None
    charge: str
    link: str
    # The chain's word for when the ledger held the entries, at the latest.
    existed_by: datetime
    unchecked: tuple[str, ...]


def confirm(
    evidence: Evidence, gateway: Gateway, program: Program, source: LedgerSource | None = None
) -> Confirmed:
    """Return only if the evidence is true of this registry; else raise `VerificationError`."""
    anchors.check_names([evidence.program_id, evidence.registry], program)
    charge, kind = evidence.check(), evidence.evidence
    claim = Claim("shared", evidence.genesis_hash, evidence.ledger, evidence.tx_signature)
    standing = anchors.examine(claim, gateway, program, None)
    if kind == "no-head" and standing.link is None:
        # Any number of entries is a beginning of the ledger, but only some end a commit.
        raise UnknownError(4, f"only the commit can show this, and {standing.why_no_transaction}")
    standing = link_through(source, standing)
    link = standing.require_link()
    if kind in ("unproven", "withheld"):
        if source is None:
            raise UnknownError(4, f"the witness says that {charge}. {_ASK_THE_OPERATOR}")
        charge += f". At the address that you gave, {_ask(source, evidence)}"
    return Confirmed(kind, evidence.tag, charge, link, standing.existed_by, standing.unchecked)


def _ask(source: LedgerSource, evidence: Evidence) -> str:
    """Says how the source fails, as the witness says that it did."""
    try:
        if evidence.evidence == "withheld":
            if _root_served(source, evidence.ledger_size) == evidence.ledger:
                raise FalseProofError(4, "the address that you gave serves all those entries")
            return "the entries do not give the root on the chain"
        earlier, later = (bytes.fromhex(each.entry) for each in evidence.entries)
        index = evidence.entries[1].index
        ((_, proof),) = next(source.pages(index, index + 1))
        if compare_checkpoints(earlier, later, proof) is None:
            raise FalseProofError(4, "the address that you gave proves that the log only grew")
        return "the proof fails too"
    except ApiError as error:
        # Any other failure may be an outage, or the reader's own network.
        if evidence.evidence == "withheld" and isinstance(error, WithheldError | NotFoundError):
            return str(error)
        raise UnknownError(4, f"the address that you gave did not say: {error}") from None


def _root_served(source: LedgerSource, size: int) -> Tip:
    frontier = Frontier()
    for page in source.pages(0, size):
        frontier, _ = frontier.fold(b"".join(hash_entry(entry) for entry, _ in page))
    return frontier.tip
