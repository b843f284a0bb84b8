"""Recording commits that landed without Postgres knowing.

That happens when a node reports a failure for a transaction that went through, when a fork is
undone, and when the database comes from a backup.
"""

from collections.abc import Iterable
from itertools import pairwise

import structlog
from solders.pubkey import Pubkey

from moorlog.anchoring.context import Context
from moorlog.anchoring.finalize import close_finalized, count_anchored
from moorlog.chain import reading
from moorlog.chain.errors import NoAnswerError
from moorlog.chain.reading import PastCommit
from moorlog.proof.tree import Span
from moorlog.store import batches, logs, sealing, tiles
from moorlog.store.batches import Batch

log = structlog.get_logger()

WAIT_FOR_FINALITY = 1.0
TRIES_FOR_HISTORY = 3
MOST_TRANSACTIONS = 25  # of one log's history, so that the other logs need not wait for it


def adopt(context: Context, batch: Batch) -> bool:
    """Replace a sealed batch by the finalized commits that overtook it. False if it is too soon.

    Their signatures come from the account's history. If that can't be read, the batch backs off,
    and in the end does without them.
    """
    owner, user_id = Pubkey.from_string(batch.owner), batch.user_id
    (account,) = reading.read_user_commits(context.gateway, context.program, [owner], "finalized")
    if account is None or account.memory_count <= batch.from_count:
        return False
    tip = reading.tip_of(account)
    try:
        commits = commits_since(context, batch, account.slot)
    except NoAnswerError as error:
        context.gateway.genesis_hash()  # raises if the trouble is the node's, and not this log's
        if batch.failures < TRIES_FOR_HISTORY:
            with context.engine.begin() as db:
                sealing.postpone(db, batch, f"its history can't be read: {error}")
            return True
        commits = []

    with context.begin_unless_moved() as db:
        logs.lock(db, [user_id])
        folded, _ = logs.lengths(db, user_id)
        if tip.size > folded or sealing.lost(db, [batch]) or not tiles.leads_to(db, user_id, tip):
            return False
        spans = cut_at_commits(Span(batch.from_count, tip.size), commits)
        stored = tiles.read(db, {user_id: [Span(0, span.end) for span in spans]})[user_id]
        # The account has the last commit's slot, even if the node has forgotten its transaction.
        landed = {past.commit.new_count: (past.signature, past.slot) for past in commits}
        signatures = [signature for count, (signature, _) in landed.items() if count <= tip.size]
        found = {tip.size: (None, account.slot)} | landed
        known = [
            (user_id, start, *stored.tip(end), "finalized", *found.get(end, (None, None)), False)
            for start, end in spans
        ]
        batches.unseal_from(db, user_id, batch.from_count)
        batches.add_known(db, known)
        count_anchored(db, {user_id: tip.size}, len(known), close_finalized(db, signatures))
    log.info("adopted", owner=batch.owner, from_count=batch.from_count, to_count=tip.size)
    return True


def commits_since(context: Context, batch: Batch, min_slot: int) -> list[PastCommit]:
    owner = Pubkey.from_string(batch.owner)
    gateway, program = context.gateway, context.program
    return reading.commits_since(
        gateway, program, owner, batch.from_count, min_slot, MOST_TRANSACTIONS
    )


def cut_at_commits(span: Span, commits: Iterable[PastCommit]) -> list[Span]:
    """Tile a span by the commits that are known. A stretch that is forgotten becomes one batch."""
    counts = {count for past in commits for count in (past.commit.old_count, past.commit.new_count)}
    cuts = sorted({span.start, span.end} | {n for n in counts if span.start < n < span.end})
    return [Span(*pair) for pair in pairwise(cuts)]
