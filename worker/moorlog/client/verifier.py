"""Verifying a bundle against the reader's own RPC node. Nothing here trusts Moorlog's server."""

import os
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from solders.pubkey import Pubkey

from moorlog.chain import reading
from moorlog.chain.errors import ChainError
from moorlog.chain.gateway import Gateway
from moorlog.chain.keys import parse_pubkey
from moorlog.chain.program import Program, UserCommit
from moorlog.chain.shipped import shipped_program_id
from moorlog.client import anchors
from moorlog.client.anchors import Anchor, Claim, Standing
from moorlog.client.http import parse_url
from moorlog.client.last_tips import LastTips
from moorlog.client.ledger_source import LedgerSource, link_through
from moorlog.errors import InputError
from moorlog.proof.bundle import Bundle, FalseProofError, UnknownError
from moorlog.proof.ledger import tag_of
from moorlog.proof.tree import Tip, from_hex

Key = str | Pubkey


@dataclass(frozen=True, slots=True)
class Verified:
    memory_id: str
    owner: str
    leaf_index: int
    batch_count: int
    # The count in the owner's account, or in a shared registry, in the ledger's.
    onchain_count: int
    # How the batch is tied to the chain: "tip", "consistency" or "transaction".
    link: str
    # The key that could still change the program's rules; None once it is frozen.
    upgrade_authority: str | None
    # The chain's word for when the memory existed, at the latest.
    existed_by: datetime
    # The bundle's fields that the node could neither confirm nor refute. None of them was needed.
    unchecked: tuple[str, ...]


class Examined(NamedTuple):
    """A bundle in which nothing is false. It is verified once it is linked to the account."""

    bundle: Bundle
    batch: Tip
    standing: Standing
    upgrade_authority: str | None

    def conclude(self) -> Verified:
        return Verified(
            memory_id=self.bundle.proof.leaf,
            owner=self.bundle.owner,
            leaf_index=self.bundle.proof.leaf_index,
            batch_count=self.batch.size,
            onchain_count=self.standing.anchor.tip.size,
            link=self.standing.require_link(),
            upgrade_authority=self.upgrade_authority,
            existed_by=self.standing.existed_by,
            unchecked=self.standing.unchecked,
        )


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
        # For a client's calls. A bundle alone says nothing of where its log ends.
        self.last_tips = LastTips()

    def of_owner(self, owner: Pubkey) -> Self:
        """For another owner's log under the same registry."""
        other = copy(self)
        other.owner = owner
        return other

    def verify(
        self, bundle: Bundle, memory_id: str | None = None, *, ledger_url: str | None = None
    ) -> Verified:
        """Return only if the memory is anchored in the owner's log; else raise.

        In a shared registry, the witness or API at `ledger_url` stands in for a node's history.
        """
        with (
            Gateway.at(self._rpc_url) as gateway,
            nullcontext() if ledger_url is None else LedgerSource(ledger_url) as source,
        ):
            return verify_bundle(bundle, gateway, self.program, self.owner, memory_id, source)

    def examine(self, bundle: Bundle, memory_id: str | None) -> Examined:
        with Gateway.at(self._rpc_url) as gateway:
            return _examine(bundle, gateway, self.program, self.owner, memory_id)

    def read_anchor(self) -> Anchor:
        with Gateway.at(self._rpc_url) as gateway:
            return anchors.read_anchor(gateway, self.program, self.owner)

    def read_user_commit(self) -> UserCommit | None:
        addresses = [self.program.address(self.owner), self.program.ledger]
        with Gateway.at(self._rpc_url) as gateway:
            own, ledger = gateway.accounts(addresses, "finalized")
        if reading.as_user_commit(self.program, ledger):
            raise InputError("in a shared registry no owner has an account: call verify_log")
        return reading.as_user_commit(self.program, own)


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
    source: LedgerSource | None = None,
) -> Verified:
    """Return only if the memory is anchored in this owner's log; else raise `VerificationError`.

    1. The memory hashes to the leaf, which is the id that was asked about.
    2. The path, in the directions that index and count imply, leads to the batch's root. In
       version 2, a second path leads from the batch's checkpoint to a root of the ledger.
    3. The registry is of the bundle's kind. Its account for this log belongs to the program, and
       agrees with the tip that the bundle claims.
    4. The last root of step 2 is that tip, is linked to it, or was committed to that account. No
       link that the bundle offers is false.
    """
    examined = _examine(bundle, gateway, program, owner, memory_id)
    return examined._replace(standing=link_through(source, examined.standing)).conclude()


def read_upgrade_authority(gateway: Gateway, program: Program) -> str | None:
    try:
        key = reading.read_upgrade_authority(gateway, program.id)
    except ChainError as error:
        raise UnknownError(3, str(error)) from None
    return str(key) if key else None


def _examine(
    bundle: Bundle, gateway: Gateway, program: Program, owner: Pubkey, memory_id: str | None
) -> Examined:
    # Part of step 3, taken first: a bundle for another account is false even while pending.
    anchors.check_names([bundle.program_id, bundle.registry, bundle.owner], program, owner)
    bundle.check_leaf(memory_id)
    batch = committed = bundle.check_path()
    if bundle.version == 2:
        committed = bundle.check_checkpoint(tag_of(program.registry, owner), batch)
    claim = Claim(
        "shared" if bundle.version == 2 else "accounts",
        bundle.genesis_hash,
        committed,
        bundle.tx_signature,
        _onchain_tip(bundle),
        from_hex(bundle.consistency or []),
    )
    standing = anchors.examine(claim, gateway, program, owner)
    return Examined(bundle, batch, standing, read_upgrade_authority(gateway, program))


def _onchain_tip(bundle: Bundle) -> Tip | None:
    if bundle.onchain_count is None and bundle.onchain_root is None:
        return None
    if bundle.onchain_count is None or bundle.onchain_root is None:
        raise FalseProofError(3, "only one of onchainRoot and onchainCount is null")
    return Tip(bundle.onchain_count, bytes.fromhex(bundle.onchain_root))
