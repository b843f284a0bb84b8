"""Verifying a bundle against the reader's own RPC node. Nothing here asks Moorlog's server."""

import os
from copy import copy
from dataclasses import dataclass
from typing import Self

from solders.pubkey import Pubkey
from solders.signature import Signature

from moorlog.chain import reading
from moorlog.chain.errors import ChainError
from moorlog.chain.gateway import Gateway
from moorlog.chain.keys import parse_pubkey
from moorlog.chain.program import Program, UserCommit
from moorlog.chain.shipped import shipped_program_id
from moorlog.client.http import parse_url
from moorlog.proof.bundle import Bundle, FalseProofError, UnknownError
from moorlog.proof.tree import ProofError, Tip, check_consistency

Key = str | Pubkey


@dataclass(frozen=True, slots=True)
class Verified:
    memory_id: str
    owner: str
    leaf_index: int
    batch_count: int
    onchain_count: int
    # How the batch is tied to the chain: "tip", "consistency" or "transaction".
    link: str
    # The key that could still change the program's rules; None once it is frozen.
    upgrade_authority: str | None


class Verifier:
    """Checks bundles with nothing but an RPC node. It holds no connection between calls.

    `registry` defaults to MOORLOG_REGISTRY. `program_id` defaults to MOORLOG_PROGRAM_ID, and then
    to the id of the program that ships with Moorlog.
    """

    def __init__(
        self,
        rpc_url: str,
        owner: Key,
        *,
        registry: Key | None = None,
        program_id: Key | None = None,
    ) -> None:
        parse_url(rpc_url, "rpc_url")
        self._rpc_url = rpc_url
        self.owner = parse_pubkey(owner)
        program_id = program_id or os.environ.get("MOORLOG_PROGRAM_ID") or shipped_program_id()
        self.program = Program(
            parse_pubkey(program_id, "program_id"),
            parse_pubkey(registry or os.environ.get("MOORLOG_REGISTRY"), "registry"),
        )

    def of_owner(self, owner: Pubkey) -> Self:
        """For another owner's log under the same registry."""
        other = copy(self)
        other.owner = owner
        return other

    def verify(self, bundle: Bundle, memory_id: str | None = None) -> Verified:
        """Return only if the memory is anchored in the owner's log; else raise."""
        with Gateway.at(self._rpc_url) as gateway:
            return verify_bundle(bundle, gateway, self.program, self.owner, memory_id)

    def read_user_commit(self) -> UserCommit | None:
        with Gateway.at(self._rpc_url) as gateway:
            return reading.read_user_commits(gateway, self.program, [self.owner], "finalized")[0]

    def read_tip(self) -> Tip:
        try:
            return reading.tip_of(self.read_user_commit())
        except ChainError as error:
            raise UnknownError(3, str(error)) from None


def read_user_commit(
    rpc_url: str, owner: Key, *, registry: Key | None = None, program_id: Key | None = None
) -> UserCommit | None:
    """The owner's finalized account, or None if there is none yet. Defaults are `Verifier`'s."""
    return Verifier(rpc_url, owner, registry=registry, program_id=program_id).read_user_commit()


def verify_bundle(
    bundle: Bundle,
    gateway: Gateway,
    program: Program,
    owner: Pubkey,
    memory_id: str | None = None,
) -> Verified:
    """Return only if the memory is anchored in this owner's log; else raise `VerificationError`.

    1. The memory hashes to the leaf, which is the id that was asked about.
    2. The path, in the directions that index and count imply, leads to the batch's root.
    3. The owner's account belongs to the program, and agrees with the tip that the bundle claims.
    4. The batch is that tip, is linked to it, or was committed to that account.
    """
    _check_names(bundle, program, owner)
    bundle.check_leaf(memory_id)
    batch = bundle.check_path()
    step = 3
    try:
        tip = _check_account(bundle, gateway, program, owner)
        upgrade_authority = reading.read_upgrade_authority(gateway, program.id)
        step = 4
        link = _link_to_tip(bundle, batch, tip) or _link_by_transaction(
            bundle, batch, gateway, program, owner
        )
    except ChainError as error:
        raise UnknownError(step, str(error)) from None
    return Verified(
        memory_id=bundle.proof.leaf,
        owner=str(owner),
        leaf_index=bundle.proof.leaf_index,
        batch_count=batch.size,
        onchain_count=tip.size,
        link=link,
        upgrade_authority=str(upgrade_authority) if upgrade_authority else None,
    )


def _check_names(bundle: Bundle, program: Program, owner: Pubkey) -> None:
    """Part of step 3, taken first: a bundle for another account is false even while pending."""
    for what, named, wanted in [
        ("program", bundle.program_id, program.id),
        ("registry", bundle.registry, program.registry),
        ("owner", bundle.owner, owner),
    ]:
        if named != str(wanted):
            raise FalseProofError(3, f"the bundle names the {what} {named}, not {wanted}")


def _check_account(bundle: Bundle, gateway: Gateway, program: Program, owner: Pubkey) -> Tip:
    if (cluster := gateway.genesis_hash()) != bundle.genesis_hash:
        raise FalseProofError(3, f"the bundle is for cluster {bundle.genesis_hash}, not {cluster}")
    (account,) = gateway.accounts([program.address(owner)], "finalized")
    if account is None or not account.data:
        raise UnknownError(3, "the RPC node knows no log of this owner; it may lag")
    if (user_commit := reading.as_user_commit(program, account)) is None:
        raise FalseProofError(3, "the owner's account does not belong to the program")
    tip = reading.tip_of(user_commit)
    if bundle.onchain_count == tip.size and bundle.onchain_root != tip.root.hex():
        raise FalseProofError(
            3,
            f"at {tip.size} leaves the chain has root {tip.root.hex()}, not {bundle.onchain_root}",
        )
    return tip


def _link_to_tip(bundle: Bundle, batch: Tip, tip: Tip) -> str | None:
    if batch == tip:
        return "tip"
    if batch.size == tip.size:
        raise FalseProofError(
            4, f"at {tip.size} leaves the chain has root {tip.root.hex()}, not {batch.root.hex()}"
        )
    try:
        check_consistency(batch, tip, [bytes.fromhex(each) for each in bundle.consistency or []])
    except ProofError:
        return None  # the log may just have grown since the bundle was made
    return "consistency"


def _link_by_transaction(
    bundle: Bundle, batch: Tip, gateway: Gateway, program: Program, owner: Pubkey
) -> str:
    if bundle.tx_signature is None:
        raise UnknownError(4, "nothing in the bundle links its batch to the tip; get a fresh one")
    try:
        signature = str(Signature.from_string(bundle.tx_signature))
    except ValueError:
        raise FalseProofError(4, "txSignature is not a signature") from None
    landed = gateway.transaction(signature, "finalized")
    if landed is None:
        raise UnknownError(
            4, f"the RPC node lags, or lacks the history: it has no transaction {signature}"
        )
    commits = reading.commits_in(landed, program, program.address(owner))
    if not any(Tip(commit.new_count, commit.new_root) == batch for commit in commits):
        outcome = "did not commit this batch to this log" if landed.succeeded else "failed"
        raise FalseProofError(4, f"transaction {signature} {outcome}")
    return "transaction"
