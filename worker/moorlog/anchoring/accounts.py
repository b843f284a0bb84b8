"""Turning sealed batches into commits that are known to be right. A commit can't be undone."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from solders.pubkey import Pubkey

from moorlog.anchoring.adopt import adopt
from moorlog.anchoring.context import Context, stall
from moorlog.chain.packing import Job
from moorlog.chain.program import Commit
from moorlog.chain.reading import as_user_commit, tip_of
from moorlog.crypto.hashes import owner_of
from moorlog.errors import DamageError
from moorlog.proof.tree import ProofError, Span, Tip, check_consistency, consistency_spans
from moorlog.store import logs, sealing, tiles
from moorlog.store.batches import Batch
from moorlog.store.sealing import Claim

_WAIT_FOR_FINALITY = 1.0
_SECONDS_TO_RESOLVE = 5.0


class Misfit(NamedTuple):
    """A batch that does not extend its log's on-chain tip."""

    claim: Claim
    tip: Tip


def prepare(
    context: Context, claims: Sequence[Claim], min_slot: int
) -> tuple[list[Job[Batch]], list[Misfit]]:
    """A job for each batch that provably extends its on-chain tip, and the batches that do not."""
    owned = _with_owners(context, claims)
    addresses = [context.program.find_address(owner) for _, owner in owned]
    accounts = context.gateway.accounts([each for each, _ in addresses], "confirmed", min_slot)
    with context.engine.begin() as db:
        trees = tiles.read(db, {claim.batch.user_id: _spans(claim.batch) for claim, _ in owned})

    jobs, misfits = [], []
    for (claim, owner), (address, bump), account, stored in zip(
        owned, addresses, accounts, trees.values(), strict=True
    ):
        batch = claim.batch
        user_commit = as_user_commit(context.program, account)
        tip = tip_of(user_commit)
        try:
            proof = _prove(batch, tip, stored)
        except (ProofError, DamageError):
            misfits.append(Misfit(claim, tip))
            continue
        job = Job(
            tag=batch,
            owner=owner,
            address=address,
            bump=bump,
            commit=Commit(batch.from_count, batch.to_count, batch.merkle_root, proof),
            opens=user_commit is None,
            is_prefunded=account is not None,
            compute_factor=1 + min(batch.failures, 4),
            travels_alone=batch.failures > 1,  # an error does not always say whose it is
        )
        jobs.append(job)
    return jobs, misfits


def resolve(context: Context, misfits: Sequence[Misfit]) -> int:
    """Stall each one's log, or catch it up with the chain. Returns how many have to wait."""
    deadline = time.monotonic() + _SECONDS_TO_RESOLVE
    waiting = [
        claim.batch
        for claim, tip in misfits
        if time.monotonic() > deadline or not _resolve(context, claim, tip)
    ]
    if waiting:
        with context.engine.begin() as db:
            sealing.unclaim(db, waiting, delay=_WAIT_FOR_FINALITY)
    return len(waiting)


def _with_owners(context: Context, claims: Sequence[Claim]) -> list[tuple[Claim, Pubkey]]:
    """Leaves out, and stalls, a log whose stored owner would lead to someone else's account."""
    owned = []
    for claim in claims:
        if (owner := owner_of(claim.batch.user_id, claim.batch.owner)) is not None:
            owned.append((claim, owner))
        else:
            _stall(context, claim.batch, "damaged", logs.WRONG_OWNER)
    return owned


def _stall(context: Context, batch: Batch, kind: logs.Stall, reason: str) -> None:
    with context.engine.begin() as db:
        logs.lock(db, [batch.user_id])
        if not sealing.lost(db, [batch]):  # or else a restore has just mended the log
            stall(db, batch.user_id, batch.owner, kind, reason)


def _spans(batch: Batch) -> Sequence[Span]:
    if batch.from_count == 0:
        return [Span(0, batch.to_count)]
    return consistency_spans(batch.from_count, batch.to_count)


def _prove(batch: Batch, tip: Tip, stored: tiles.StoredTree) -> list[bytes]:
    """Make the proof that leads from `tip` to the batch, and check it as the program will."""
    if tip.size != batch.from_count:
        raise ProofError(f"the batch starts at {batch.from_count} leaves, not at {tip.size}")
    if batch.from_count == 0:
        # The program takes a first root on trust, so nothing but this check stands behind it.
        if stored.tip(batch.to_count) != batch.tip:
            raise ProofError("the stored hashes do not lead to the batch's root")
        return []
    proof = stored.hashes(_spans(batch))
    check_consistency(tip, batch.tip, proof)
    return proof


def _resolve(context: Context, claim: Claim, tip: Tip) -> bool:
    """The batch does not extend the tip: stall the log, or catch up. False if it is too soon."""
    batch = claim.batch
    if finding := _diagnose(context, claim, tip):
        _stall(context, batch, *finding)
        return True
    follows_final = claim.previous_is_final or batch.from_count == 0
    return follows_final and adopt(context, batch)


def _diagnose(context: Context, claim: Claim, tip: Tip) -> tuple[logs.Stall, str] | None:
    batch = claim.batch
    with context.engine.begin() as db:
        folded, written = logs.lengths(db, batch.user_id)
        spans = [*_spans(batch), Span(0, batch.from_count), Span(0, min(tip.size, folded))]
        stored = tiles.read(db, {batch.user_id: spans})[batch.user_id]
    try:
        _prove(batch, stored.tip(batch.from_count), stored)
        is_prefix = (
            tip.size > folded or stored.tip(tip.size) == tip
        )  # beyond `folded`, not yet known
    except (ProofError, DamageError):
        return "damaged", f"its stored hashes do not lead to the root of {batch.to_count} leaves"
    if tip.size > written:
        return "diverged", f"the chain holds {tip.size} leaves, and Postgres only {written}"
    if not is_prefix:
        return "diverged", f"the chain's root of {tip.size} leaves is not that of Postgres"
    if tip.size < batch.from_count and claim.previous_is_final:
        return "diverged", (
            f"the chain holds {tip.size} leaves, though {batch.from_count} were finalized: "
            "was the cluster reset?"
        )
    return None
