"""Committing all logs through one shared ledger. This is a `Backend` of the sweep.

The ledger is itself a log. Its batch is the only one that is submitted and settled, and the batches
of the logs that it holds checkpoints of follow it from state to state.
"""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from uuid import UUID

import structlog
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.anchoring import checkpoints
from moorlog.anchoring.adopt import MOST_TRANSACTIONS, TRIES_FOR_HISTORY, WAIT_FOR_FINALITY
from moorlog.anchoring.context import Context, HaltError, clear_alarms
from moorlog.anchoring.extending import prove, spans_of
from moorlog.anchoring.finalize import close_finalized, count_anchored
from moorlog.chain.errors import NoAnswerError
from moorlog.chain.packing import Job
from moorlog.chain.program import Commit
from moorlog.chain.reading import commits_to, read_ledger, tip_of
from moorlog.errors import ArchiveError, DamageError
from moorlog.proof.tree import EMPTY_ROOT, ProofError, Span, Tip
from moorlog.store import alarms, attempts
from moorlog.store.batches import Batch
from moorlog.store.ledger import commits, entries, maps, queue, state
from moorlog.store.sealing import Claim
from moorlog.wording import counted

log = structlog.get_logger()

# One transaction is all that is in flight, so beat's looks at it grow rarer as it ages.
EASE = 0.5

# The longest that a commit waits for more logs to join it.
_SECONDS_TO_GATHER = 30.0

is_busy = state.is_busy
lock, lost, submit, unclaim = commits.lock, commits.lost, commits.submit, commits.unclaim
in_flight, confirmed_slots = commits.in_flight, commits.confirmed_slots
confirm, send_back = commits.confirm, commits.send_back


def seal(context: Context, only: UUID | None) -> list[Claim]:
    """Whichever task finds the last changed log queued goes on to append, and to commit."""
    deadline = time.monotonic() + _SECONDS_TO_GATHER
    while checkpoints.queue_page(context, only) and time.monotonic() < deadline:
        pass
    try:
        with context.engine.begin() as db:
            if queue.is_complete(db, only, _SECONDS_TO_GATHER) and state.may_append(db):
                checkpoints.append(db, context)
    except ArchiveError as error:
        context.sound("archive_unavailable", str(error))
    except DamageError as error:
        context.sound("ledger_stalled", _damaged(error))
    with context.engine.begin() as db:
        if alarms.is_backing_off(db, "rpc_unavailable"):
            return []
        return commits.claim(db, context.settings.claim_timeout)


def prepare(
    context: Context, claims: Sequence[Claim], min_slot: int
) -> tuple[list[Job[Batch]], dict[Claim, Tip]]:
    (claim,), program = claims, context.program
    batch = claim.batch
    tip = tip_of(read_ledger(context.gateway, program, "confirmed", min_slot))
    if tip == batch.tip:
        return [], {claim: tip}
    with context.engine.begin() as db:
        if commits.lost(db, [batch]):
            return [], {}
        if tip != Tip(batch.from_count, claim.previous_root or EMPTY_ROOT):
            raise HaltError("ledger_stalled", diverged(tip, batch.to_count))
        stored = entries.read_tree(db, spans_of(batch))
    try:
        commit = Commit(batch.from_count, *batch.tip, prove(batch, tip, stored))
    except (ProofError, DamageError) as error:
        raise HaltError("ledger_stalled", _damaged(error)) from None
    factor = 1 + min(batch.failures, 4)
    return [Job(batch, Pubkey.default(), program.ledger, 0, commit, compute_factor=factor)], {}


def note_sent(context: Context, sent: Sequence[Batch]) -> None:
    for batch in sent:
        with context.engine.begin() as db:
            commits.lock(db, [batch])
            if (now := commits.last(db)) and now.state == "submitted":
                commits.follow(db, now)
            clear_alarms(db, "ledger_stalled")


def resolve(context: Context, misfits: Mapping[Claim, Tip]) -> int:
    """The batch has landed without Postgres knowing. It is adopted once that is final."""
    waiting = [claim.batch for claim in misfits if not _adopt(context, claim.batch)]
    if waiting:
        with context.engine.begin() as db:
            commits.unclaim(db, waiting, WAIT_FOR_FINALITY)
    return len(waiting)


def find_landed(
    context: Context, signature: str, batches: Sequence[Batch], min_slot: int
) -> dict[Batch, int | None]:
    """If another transaction may have done it, the batch is sealed again, and then adopted."""
    account = read_ledger(context.gateway, context.program, "finalized", min_slot)
    if not batches or account is None or tip_of(account) != (batch := batches[0]).tip:
        return {}
    with suppress(NoAnswerError):
        if committer := _find_committer(context, batch, min_slot):
            return {batch: account.slot} if committer == signature else {}
    with context.engine.connect() as db:
        (first,) = entries.read(db, Span(batch.from_count, batch.from_count + 1))
        has_rival = attempts.has_rival(db, signature, [first.user_id] if first.user_id else [])
    return {} if has_rival else {batch: account.slot}


def finalize(
    db: Connection, signatures: Collection[str], slots: Mapping[Batch, int | None]
) -> None:
    for batch, slot in slots.items():
        _finalize(db, batch, batch.tx_signature, slot)
    count_anchored(db, {}, 0, close_finalized(db, signatures))


def catch_up(db: Connection, batch: Batch) -> int:
    """Have its logs' batches follow it, and keep the books. Returns how many were finalized."""
    total = 0
    for counts in commits.following(db, batch):
        count_anchored(db, counts, len(counts))
        total += len(counts)
    return total


def diverged(chain: Tip, size: int) -> str:
    return (
        f"the ledger on the chain has {counted(chain.size, 'entry')}, and is not part of the one "
        f"that Postgres holds, which has {size}: run `moorlog restore`"
    )


def _damaged(error: Exception) -> str:
    return f"the ledger in Postgres is damaged ({error}): run `moorlog restore`"


def _finalize(db: Connection, batch: Batch, signature: str | None, slot: int | None) -> None:
    if commits.land(db, batch, "finalized", signature, slot):
        maps.prune(db)
        log.info("finalized", transactions=1, batches=catch_up(db, batch))


def _adopt(context: Context, batch: Batch) -> bool:
    """False if it is too soon. If the history can't be read, it does without a signature."""
    account = read_ledger(context.gateway, context.program, "finalized")
    if account is None or tip_of(account) != batch.tip:
        return False
    try:
        signature = _find_committer(context, batch, account.slot)
    except NoAnswerError as error:
        context.gateway.genesis_hash()  # raises if the node is down altogether
        if batch.failures < TRIES_FOR_HISTORY:
            with context.engine.begin() as db:
                commits.postpone(db, batch, f"its history can't be read: {error}")
            return True
        signature = None
    with context.begin_unless_moved() as db:
        _finalize(db, batch, signature, account.slot)
        count_anchored(db, {}, 0, close_finalized(db, [signature] if signature else []))
        clear_alarms(db, "ledger_stalled")
    log.info("adopted", from_count=batch.from_count, to_count=batch.to_count)
    return True


def _find_committer(context: Context, batch: Batch, min_slot: int) -> str | None:
    gateway, program = context.gateway, context.program
    past = commits_to(
        gateway, program, program.ledger, batch.from_count, min_slot, MOST_TRANSACTIONS
    )
    return next((it.signature for it in past if it.commit.new_root == batch.merkle_root), None)
