"""Steps 3 and 4 of verifying: whether the chain holds, or once held, a tip that a file claims."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple, Self

from solders.pubkey import Pubkey
from solders.signature import Signature

from moorlog.chain import reading
from moorlog.chain.errors import ChainError
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.proof.bundle import FalseProofError, UnknownError
from moorlog.proof.tree import ProofError, Tip, check_consistency
from moorlog.wording import counted

NO_LOG = "the RPC node knows no log of this owner; it may lag"
_NEEDS_NO_HISTORY = {
    "accounts": "A fresh proof needs no history: ask the operator for one, with `moorlog prove`, "
    "`moorlog export --proofs` or the SDK's `get_proof`, and check it before the log grows",
    "shared": "No history is needed with `--ledger-url`: give the address of any witness, or of "
    "the operator's API",
}


class Anchor(NamedTuple):
    """The finalized account that anchors a log: the ledger's if there is one, else the owner's."""

    kind: reading.Kind | None  # None if the node knows no such registry
    address: Pubkey
    tip: Tip
    # When its last commit ran. None if there is no such account.
    time: datetime | None
    # Whether something that is not the program's account stands at the address.
    is_foreign: bool = False


class Claim(NamedTuple):
    """That a commit once left the account at `tip`, and what is offered to show it."""

    kind: reading.Kind
    genesis_hash: str | None
    tip: Tip
    tx_signature: str | None
    # The account's tip when the claim was made, and the proof that it extends `tip`.
    later: Tip | None = None
    consistency: Sequence[bytes] = ()


@dataclass(frozen=True, slots=True)
class Standing:
    """What the chain says of a claim in which nothing was found false."""

    claim: Claim
    anchor: Anchor
    # "tip", "consistency" or "transaction". None if nothing links the claim to the account.
    link: str | None
    # The block time of the claim's transaction, if the node has both.
    committed_at: datetime | None
    # The fields that the node could neither confirm nor refute, by their names in JSON.
    unchecked: tuple[str, ...]
    why_no_transaction: str

    @property
    def existed_by(self) -> datetime:
        time = self.committed_at or self.anchor.time
        assert time, "`examine` refuses an account that is not there"
        return time

    @property
    def needs_proof(self) -> bool:
        """Whether a consistency proof, from the claim's tip to the account's, is all it lacks."""
        return self.link is None and self.claim.tip.size < self.anchor.tip.size

    def with_proof(self, proof: Sequence[bytes]) -> Self:
        """A proof that fails shows nothing, since whoever gave it may be the liar."""
        if extends(self.claim.tip, self.anchor.tip, proof):
            return replace(self, link="consistency")
        why = f"the consistency proof that was fetched is no link, and {self.why_no_transaction}"
        return replace(self, why_no_transaction=why)

    def require_link(self) -> str:
        if self.link is not None:
            return self.link
        if not self.needs_proof:
            raise UnknownError(4, f"the RPC node may lag: it counts only {self.anchor.tip.size}")
        raise UnknownError(4, f"{self.why_no_transaction}. {_NEEDS_NO_HISTORY[self.claim.kind]}")


def read_anchor(gateway: Gateway, program: Program, owner: Pubkey | None) -> Anchor:
    """Without an owner, only a ledger is looked for."""
    address = program.ledger if owner is None else program.address(owner)
    try:
        # The ledger comes last: if the others are there, so is it, even in a later request.
        addresses = list(dict.fromkeys([program.registry, address, program.ledger]))
        found = dict(zip(addresses, gateway.accounts(addresses, "finalized"), strict=True))
    except ChainError as error:
        raise UnknownError(3, str(error)) from None
    kind: reading.Kind | None = None
    if reading.as_user_commit(program, found[program.ledger]):
        kind, address = "shared", program.ledger
    elif reading.as_registry(program, found[program.registry]):
        kind = "accounts"
    account = found[address]
    state = reading.as_user_commit(program, account)
    is_foreign = state is None and account is not None and bool(account.data)
    time = None if state is None else _as_time(state.unix_time)
    return Anchor(kind, address, reading.tip_of(state), time, is_foreign)


def check_names(named: Sequence[str], program: Program, owner: Pubkey | None = None) -> None:
    """`named` is a file's program and registry, and its owner if it has one."""
    wanted = [("program", program.id), ("registry", program.registry), ("owner", owner)]
    for name, (what, key) in zip(named, wanted, strict=False):
        if name != str(key):
            raise FalseProofError(3, f"the proof names the {what} {name}, not {key}")


def examine(claim: Claim, gateway: Gateway, program: Program, owner: Pubkey | None) -> Standing:
    """Raise if any part of the claim is false, even one that the link does not need."""
    anchor = _check_account(claim, gateway, program, owner)
    tip, later = anchor.tip, claim.later
    for known in tip, later:
        if known and known.size == claim.tip.size and known != claim.tip:
            raise FalseProofError(4, other_root(known, claim.tip))
    if later and claim.consistency and not extends(claim.tip, later, claim.consistency):
        raise FalseProofError(4, "`consistency` does not lead from the batch to `onchainRoot`")
    is_committed, committed_at, why = _check_transaction(claim, gateway, program, anchor.address)

    is_extended = extends(claim.tip, tip, claim.consistency)
    link = "tip" if claim.tip == tip else "consistency" if is_extended else None
    unchecked = ["txSignature"] if claim.tx_signature and not is_committed else []
    if later and later not in (tip, claim.tip):
        unchecked += ["onchainRoot", "onchainCount"]
    if not is_extended and (claim.consistency or later not in (None, claim.tip)):
        unchecked += ["consistency"]
    # An account that is behind the transaction can't lend it its time.
    if link is None and is_committed and (committed_at or tip.size > claim.tip.size):
        link = "transaction"
    return Standing(claim, anchor, link, committed_at, tuple(unchecked), why)


def extends(old: Tip, new: Tip, proof: Sequence[bytes]) -> bool:
    with suppress(ProofError):
        check_consistency(old, new, proof)
        return True
    return False


def other_root(onchain: Tip, claimed: Tip) -> str:
    return (
        f"at {counted(onchain.size, 'leaf')} the chain has root {onchain.root.hex()}, "
        f"not {claimed.root.hex()}"
    )


def _check_account(
    claim: Claim, gateway: Gateway, program: Program, owner: Pubkey | None
) -> Anchor:
    try:
        cluster = gateway.genesis_hash()
    except ChainError as error:
        raise UnknownError(3, str(error)) from None
    if cluster != claim.genesis_hash:
        raise FalseProofError(3, f"the proof is for cluster {claim.genesis_hash}, not {cluster}")
    anchor = read_anchor(gateway, program, owner)
    if anchor.kind is None:
        raise UnknownError(3, "the RPC node knows no such registry; it may lag")
    if anchor.kind != claim.kind:
        is_shared = anchor.kind == "shared"
        raise FalseProofError(
            3,
            "the registry is a shared one, where only a proof through its ledger counts"
            if is_shared
            else "the registry has an account for each owner, so no ledger's proof counts",
        )
    if anchor.is_foreign:
        raise FalseProofError(3, "the owner's account does not belong to the program")
    if anchor.time is None:
        raise UnknownError(3, NO_LOG)
    if claim.later and claim.later.size == anchor.tip.size and claim.later != anchor.tip:
        raise FalseProofError(3, other_root(anchor.tip, claim.later))
    return anchor


def _check_transaction(
    claim: Claim, gateway: Gateway, program: Program, address: Pubkey
) -> tuple[bool, datetime | None, str]:
    """Whether the node has the claim's transaction, its block time, and if it has not, why."""
    if claim.tx_signature is None:
        return False, None, "the proof names no transaction, and does not reach today's tip"
    try:
        signature = str(Signature.from_string(claim.tx_signature))
    except ValueError:
        raise FalseProofError(4, "txSignature is not a signature") from None
    try:
        landed = gateway.transaction(signature, "finalized")
    except ChainError as error:
        return False, None, str(error)
    if landed is None:
        why = f"the RPC node lags, or lacks the history: it has no transaction {signature}"
        return False, None, why
    commits = reading.commits_in(landed, program, address)
    if not any(Tip(commit.new_count, commit.new_root) == claim.tip for commit in commits):
        outcome = "did not commit this batch to this log" if landed.succeeded else "failed"
        raise FalseProofError(4, f"transaction {signature} {outcome}")
    return True, None if landed.block_time is None else _as_time(landed.block_time), ""


def _as_time(unix_time: int) -> datetime:
    try:
        return datetime.fromtimestamp(unix_time, UTC)
    except (OverflowError, ValueError, OSError):
        raise UnknownError(3, "the RPC node garbled a time") from None
