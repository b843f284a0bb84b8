"""Rebuilding one page of logs, in one transaction: lock, read, plan, write."""

from collections.abc import Mapping
from uuid import UUID

from psycopg.errors import DeadlockDetected
from solders.pubkey import Pubkey
from sqlalchemy import Connection
from tenacity import retry, retry_if_exception, stop_after_attempt

from moorlog.audit.rows import keyring_of
from moorlog.crypto.keys import MasterKeys, RootSecret
from moorlog.crypto.labels import Labeller
from moorlog.proof.tree import Frontier, in_rows
from moorlog.restore.erasures import erase_again
from moorlog.restore.evidence import OnChain
from moorlog.restore.keys import mend_data_keys, set_aside_data_keys, writing_keys
from moorlog.restore.labels import relabel
from moorlog.restore.plan import Plan, plan_restore
from moorlog.restore.reading import read_evidence
from moorlog.store import batches, keys, logs, memories, tiles, users
from moorlog.store.database import per_log
from moorlog.store.erasing import Eraser
from moorlog.store.scratch import access, rebuilding, reerasing

retry_deadlocks = retry(
    retry=retry_if_exception(lambda e: isinstance(getattr(e, "orig", e), DeadlockDetected)),
    stop=stop_after_attempt(5),
    reraise=True,
)


@retry_deadlocks
def rebuild(
    db: Connection,
    owners: Mapping[UUID, Pubkey],
    chain: Mapping[UUID, OnChain],
    master_keys: MasterKeys,
    secret: RootSecret,
    labeller: Labeller,
    set_aside: bool,
) -> int:
    """Returns how many memories were written."""
    page = list(owners)
    with db.begin():
        rebuilding.begin(db)
        access.restore_users(db, page)
        logs.keep_from_archiving(db, page)
        logs.lock(db, page)  # the workers' locks first, so that no writer waits for a sweep
        lengths = users.lock(db, page)

        mend_data_keys(db, page, master_keys)
        in_use, wrapped = writing_keys(db, owners, master_keys), keys.by_user(db, page)
        keyrings = {each: keyring_of(owners[each], wrapped[each], master_keys) for each in page}
        evidence = read_evidence(db, lengths, keyrings, chain)
        plans = {user_id: plan_restore(log, set_aside=set_aside) for user_id, log in evidence}

        written = _write_memories(db, plans)
        reerasing.note_places(db, page)
        erasers = {each: Eraser(db, each, in_use[each], secret, labeller) for each in page}
        # Only a memory with a key of its own can be erased.
        relabel(
            db,
            keyrings,
            erasers,
            set(reerasing.logs_with_records(db, page)),
            keys.retired_ids(db, page),
        )
        erase_again(db, plans, erasers)
        memories.recount_sizes(db, page)
        _write_trees(db, plans)
        for user_id, plan in plans.items():
            if plan.stall:
                logs.stall(db, user_id, *plan.stall)
        if set_aside:
            set_aside_data_keys(db, [each for each in page if not plans[each].stall], master_keys)
        keys.drop_retired(db, page, unless=access.KEY_HAS_COPY)
    return written


def _write_memories(db: Connection, plans: Mapping[UUID, Plan]) -> int:
    losses = [(each, *loss[:3]) for each, plan in plans.items() for loss in plan.set_aside]
    rebuilding.set_aside(db, losses)  # first, while their rows are still there
    placements = [(each, *placed) for each, plan in plans.items() for placed in plan.placements]
    written = rebuilding.place(db, list(plans), placements)
    rebuilding.set_lengths(db, {each: plan.length for each, plan in plans.items()})
    return written


def _write_trees(db: Connection, plans: Mapping[UUID, Plan]) -> None:
    """Each log is folded as far as it is committed. The sweep takes the rest as new writes."""
    sizes = {each: plan.committed for each, plan in plans.items() if plan.committed is not None}
    page = sorted(sizes)
    rebuilding.clear_trees(db, page)
    frontiers, growth = dict.fromkeys(page, Frontier()), list[tiles.Growth]()
    for each, leaves in zip(page, per_log(rebuilding.scan_leaves(db, sizes), page), strict=True):
        for row in in_rows(leaf for (leaf,) in leaves):
            if frontiers[each].size:  # one statement can't add to the same tile twice
                tiles.add(db, growth)
                growth = []
            frontiers[each], completed = tiles.fold(each, frontiers[each], row)
            growth += completed
    tiles.add(db, growth)
    logs.advance(db, frontiers)
    batches.add_known(db, [(each, *batch) for each in page for batch in plans[each].batches])
    rebuilding.queue_unanchored(db, page)
