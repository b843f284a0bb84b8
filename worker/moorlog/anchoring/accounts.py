"""Committing each log to an account of its own. This is a `Backend` of the sweep."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from uuid import UUID

import structlog
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.anchoring.adopt import WAIT_FOR_FINALITY, adopt, commits_since
from moorlog.anchoring.context import Context, stall
from moorlog.anchoring.extending import prove, spans_of
from moorlog.anchoring.finalize import finalize as finalize
from moorlog.chain.errors import NoAnswerError
from moorlog.chain.packing import Job
from moorlog.chain.program import Commit
from moorlog.chain.reading import as_user_commit, read_user_commits, tip_of
from moorlog.crypto.hashes import owner_of
from moorlog.errors import DamageError
from moorlog.proof.tree import ProofError, Span, Tip
from moorlog.store import attempts, logs, sealing, tiles
from moorlog.store import batches as stored_batches
from moorlog.store.batches import Batch
from moorlog.store.sealing import Claim
from moorlog.wording import counted

log = structlog.get_logger()

EASE = 0.0

_SECONDS_TO_RESOLVE = 5.0

lost, submit, unclaim = sealing.lost, sealing.submit, sealing.unclaim
in_flight, confirmed_slots = stored_batches.in_flight, stored_batches.confirmed_slots
confirm, send_back = stored_batches.confirm, stored_batches.send_back


def seal(context: Context, only: UUID | None) -> list[Claim]:
    page_size, timeout = context.settings.page_size, context.settings.claim_timeout
    room = context.page.size if context.may_use_chain() else 0
    with context.begin_unless_moved() as db:
        waiting = sealing.claim(db, room, timeout, only)
        new = sealing.seal(db, room - len(waiting), timeout, only)
    claims, sealed = waiting + new, len(new)
    is_more = len(claims) == room
    while is_more:  # the rest join the queue, so that no log is passed over for good
        with context.begin_unless_moved() as db:
            queued = len(sealing.seal(db, page_size, 0, only))
        sealed, is_more = sealed + queued, queued == page_size
    if sealed:
        log.info("sealed", batches=sealed)
    return claims


def is_busy(db: Connection) -> bool:
    return False


def lock(db: Connection, batches: Collection[Batch]) -> None:
    logs.lock(db, [batch.user_id for batch in batches])


def note_sent(context: Context, sent: Sequence[Batch]) -> None:
    pass


def prepare(
    context: Context, claims: Sequence[Claim], min_slot: int
) -> tuple[list[Job[Batch]], dict[Claim, Tip]]:
    """A commit can't be undone, so each batch must provably extend its on-chain tip."""
    owned = _with_owners(context, claims)
    addresses = [context.program.find_address(owner) for _, owner in owned]
    accounts = context.gateway.accounts([each for each, _ in addresses], "confirmed", min_slot)
    with context.engine.begin() as db:
        trees = tiles.read(db, {claim.batch.user_id: spans_of(claim.batch) for claim, _ in owned})

    jobs, misfits = [], {}
    for (claim, owner), (address, bump), account, stored in zip(
        owned, addresses, accounts, trees.values(), strict=True
    ):
        batch = claim.batch
        user_commit = as_user_commit(context.program, account)
        tip = tip_of(user_commit)
        try:
            proof = prove(batch, tip, stored)
        except (ProofError, DamageError):
            misfits[claim] = tip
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


def resolve(context: Context, misfits: Mapping[Claim, Tip]) -> int:
    deadline = time.monotonic() + _SECONDS_TO_RESOLVE
    waiting = [
        claim.batch
        for claim, tip in misfits.items()
        if time.monotonic() > deadline or not _resolve(context, claim, tip)
    ]
    if waiting:
        with context.engine.begin() as db:
            sealing.unclaim(db, waiting, delay=WAIT_FOR_FINALITY)
    return len(waiting)


def find_landed(
    context: Context, signature: str, batches: Sequence[Batch], min_slot: int
) -> dict[Batch, int | None]:
    """The accounts say whether the batches were committed, but not by which transaction."""
    owners = {each: owner for each in batches if (owner := owner_of(each.user_id, each.owner))}
    accounts = read_user_commits(
        context.gateway, context.program, list(owners.values()), "finalized", min_slot
    )
    slots: dict[Batch, int | None] = {}
    with context.engine.connect() as db:
        for batch, account in zip(owners, accounts, strict=True):
            tip = tip_of(account)
            if account and tip == batch.tip:
                slots[batch] = account.slot
            elif batch.state == "confirmed" and tip.size > batch.to_count:
                slots |= {batch: batch.slot} if tiles.leads_to(db, batch.user_id, tip) else {}
    # If another transaction may have done it, the batches are sealed again, and then adopted.
    return slots if slots and _is_committer(context, signature, list(slots), min_slot) else {}


def _is_committer(context: Context, signature: str, landed: list[Batch], min_slot: int) -> bool:
    """A transaction lands whole or not at all, so one batch's history speaks for all."""
    with suppress(NoAnswerError):  # one log's history must not hold up the page
        for past in commits_since(context, landed[0], min_slot):
            if Tip(past.commit.new_count, past.commit.new_root) == landed[0].tip:
                return past.signature == signature
    with context.engine.connect() as db:
        return not attempts.has_rival(db, signature, [batch.user_id for batch in landed])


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
    with context.begin_unless_moved() as db:
        logs.lock(db, [batch.user_id])
        if not sealing.lost(db, [batch]):  # or else a restore has just mended the log
            stall(db, batch.user_id, batch.owner, kind, reason)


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
        spans = [*spans_of(batch), Span(0, batch.from_count)]
        stored = tiles.read(db, {batch.user_id: spans})[batch.user_id]
        # Of a tip beyond what is folded, that is not known yet.
        is_prefix = tip.size > folded or tiles.leads_to(db, batch.user_id, tip)
    try:
        prove(batch, stored.tip(batch.from_count), stored)
    except (ProofError, DamageError):
        sealed = counted(batch.to_count, "leaf")
        return "damaged", f"its stored hashes do not lead to the root of {sealed}"
    on_chain = counted(tip.size, "leaf")
    if tip.size > written:
        return "diverged", f"the chain holds {on_chain}, and Postgres only {written}"
    if not is_prefix:
        return "diverged", f"the chain's root of {on_chain} is not that of Postgres"
    if tip.size < batch.from_count and claim.previous_is_final:
        return "diverged", (
            f"the chain holds {on_chain}, though it had finalized {batch.from_count}: "
            "was the cluster reset?"
        )
    return None
