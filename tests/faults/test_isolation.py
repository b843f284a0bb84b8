"""One part's trouble stays its own: the chain's, the archive's, the payer's, another task's."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sqlalchemy import event

from moorlog.anchoring.seal import seal
from moorlog.anchoring.submit import submit
from moorlog.anchoring.sweep import sweep
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import ArchiveError
from tests.support import proxy as faults
from tests.support.archives import segments_of
from tests.support.logs import context_of, query
from tests.support.scene import set_the_scene


def test_memories_are_archived_while_the_chain_is_down(rig, proxy, stack):
    proxy.inject(faults.unheard)
    for _ in range(3):  # the last finds the worker backing off
        rig.write(count=2)
        rig.sweep()
    runs = [run for each in segments_of(stack) for run in each.runs]
    archived = {row.memory.leaf_hash for run in runs for row in run.rows}
    assert archived == set(rig.column("SELECT leaf_hash FROM memories")) and len(archived) == 6


@pytest.mark.parametrize("happens", [False, True], ids=["unwritten", "written"])
def test_nothing_is_submitted_while_the_archive_is_down(rig, proxy, monkeypatch, happens):
    def failing_put(*arguments, **options):
        if happens:
            put(*arguments, **options)
        raise ArchiveError("the archive can't be used: no space left on device")

    put, owner = rig.context.bucket.put, rig.write()
    with monkeypatch.context() as outage:
        outage.setattr(rig.context.bucket, "put", failing_put)
        for _ in range(2):
            assert rig.sweep() is False
            assert rig.alarms() == ["archive_unavailable"]
    assert rig.batches(owner) == [] and proxy.heard("sendTransaction") == []
    rig.drain()


def test_no_row_lock_is_held_across_an_rpc_call(rig, proxy):
    def look(call):
        # Locking a row takes a transaction id.
        sql = "SELECT query FROM pg_stat_activity WHERE datname = :name AND backend_xid IS NOT NULL"
        held.extend(
            rig.column(sql + " AND backend_type = 'client backend'", name=rig.stack.database)
        )
        methods.add(call.method)

    held, methods = [], set()
    set_the_scene(rig)
    proxy.on_call = look
    rig.drain()
    assert held == [] and {"sendTransaction", "getTransaction", "getEpochInfo"} <= methods


def test_a_sweep_never_blocks_a_write(rig, stack):
    """Just before each commit, when the sweep holds all its locks, every user writes."""

    def write_to_every_log(_):
        for owner in (*owners, None):
            rig.write(owner)

    owners = set_the_scene(rig)
    query(stack, f"ALTER DATABASE {stack.database} SET lock_timeout = '1s'")
    stack.engine.dispose()
    event.listen(rig.context.engine, "commit", write_to_every_log)
    rig.sweep()
    event.remove(rig.context.engine, "commit", write_to_every_log)
    assert rig.column("SELECT max(leaf_count) FROM users")[0] > 10
    rig.drain()


@pytest.mark.accounts
def test_a_task_that_is_delivered_twice_sends_nothing_twice(rig, proxy, stack):
    def deliver(context):
        together.wait()
        sweep(context)

    owners, together = [rig.write() for _ in range(8)], Barrier(2)
    with context_of(stack, page_size=3) as one, context_of(stack, page_size=3) as other:
        for _ in range(6):
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(deliver, [one, other]))
            rig.checker.check()
            rig.confirm()
            for owner in owners:
                rig.write(owner)
    rig.drain()
    assert set(rig.outcomes()) == {"finalized"} and rig.lamports_wasted() == 0
    carried = rig.column("SELECT DISTINCT signature, unnest(batch_ids) FROM attempts")
    assert len(carried) == rig.column("SELECT count(*) FROM batches")[0]


def test_a_task_that_outlives_its_claim_sends_nothing(rig, proxy, stack):
    def overtaken(call):
        rig.wait()
        with context_of(stack) as other:
            submit(other, seal(other, None))
        rig.confirm()  # so that the slow task signs another transaction, and not the same one
        return faults.faithful(call)

    proxy.inject(overtaken, "getLatestBlockhash", times=1)
    rig.submit()
    assert len(proxy.heard("sendTransaction")) == 1
    rig.drain()
    assert rig.outcomes() == ["finalized"]


@pytest.mark.accounts
def test_a_payer_too_poor_for_rent_still_pays_for_commits_and_the_alarm_stays(rig):
    known = rig.submit()
    rig.drain()
    rig.set_balance(rig.context.rent(0) + 100_000)
    new = rig.submit()
    assert rig.alarms() == ["payer_empty"]
    rig.submit(known)
    rig.finalize()
    rig.settle()
    assert rig.states(known) == ["finalized"] * 2 and rig.states(new) == ["sealed"]
    assert rig.alarms() == ["payer_empty"]
    rig.set_balance(10**9)
    rig.drain()
    assert rig.lamports_wasted() == 0


def test_a_payer_emptied_at_the_last_moment_is_no_users_failure(rig):
    def emptied(call):
        rig.set_balance(0)
        return faults.faithful(call)

    owner = rig.submit(fault=emptied)
    assert rig.alarms() == ["payer_empty"] and rig.batches(owner)[0].failures == 0
    assert rig.sweep() is False and rig.outcomes() == ["refused"]
    rig.set_balance(10**9)
    rig.drain()


def test_the_payers_alarm_does_not_outlast_a_batch_that_has_stalled(rig):
    rig.set_balance(0)
    owner = rig.submit()
    rig.set_balance(10**9)
    query(rig.stack, "UPDATE logs SET stall = 'damaged' WHERE user_id = :id", id=user_id_of(owner))
    sweep(rig.context)
    assert rig.alarms() == []
