"""Postgres's clock was a day ahead for a while, and has been set right."""

import pytest

from moorlog.anchoring.sweep import sweep
from moorlog.ops.status import read_status
from moorlog.store import deployment
from tests.support import proxy as faults
from tests.support.logs import anchor, query

TIMES = {
    "appends": ["written_at"],
    "batches": ["not_before", "sealed_at"],
    "ledger_batches": ["not_before"],
    "attempts": ["signed_at", "sent_at", "not_before"],
    "alarms": ["since", "seen_at", "retry_at"],
    "deployment": ["v1_refused_at"],
}


def date_everything_tomorrow(stack):
    for table, columns in TIMES.items():
        changes = ", ".join(f"{column} = {column} + interval '1 day'" for column in columns)
        query(stack, f"UPDATE {table} SET {changes}")
    query(
        stack,
        """
        INSERT INTO tallies
        SELECT unnest(ARRAY['last_audit', 'next_request']), '', date_part('epoch', now()) + 86400
        """,
    )


@pytest.mark.accounts
def test_the_next_sweep_takes_up_all_that_was_put_off_until_tomorrow(rig, stack):
    in_flight, sealed = rig.submit(), rig.submit(fault=faults.error(-32600))
    assert rig.alarms() == ["rpc_unavailable"]
    date_everything_tomorrow(stack)
    rig.restart(rpc_rate=10_000)

    for _ in range(2):
        rig.finalize()
        sweep(rig.context)

    assert rig.states(in_flight) == rig.states(sealed) == ["finalized"] and rig.alarms() == []
    (audited,) = rig.column("SELECT value FROM tallies WHERE name = 'last_audit'")
    assert audited <= rig.column("SELECT date_part('epoch', now())")[0]
    assert rig.column("SELECT min(value) >= 0 FROM tallies") == [True]


@pytest.mark.shared
def test_the_next_sweep_sends_a_ledgers_commit_that_was_put_off_until_tomorrow(rig, stack):
    sealed = rig.submit(fault=faults.error(-32600))
    date_everything_tomorrow(stack)
    rig.restart(rpc_rate=10_000)
    for _ in range(2):
        rig.finalize()
        sweep(rig.context)
    assert rig.states(sealed) == ["finalized"] and rig.alarms() == []


def test_v1_is_tried_again_within_the_hour(rig, stack):
    query(stack, "UPDATE deployment SET v1_refused_at = now() + interval '1 day'")
    rig.sweep()
    query(stack, "UPDATE deployment SET v1_refused_at = v1_refused_at - interval '61 minutes'")
    with stack.engine.connect() as db:
        assert deployment.may_take_v1(db)


def test_status_says_so_and_a_wait_does_not_end_early(rig, stack):
    owner = rig.write()
    date_everything_tomorrow(stack)
    status = read_status(stack.engine, rig.context.gateway, stack.program)
    assert [problem.cause for problem in status.problems] == ["clock_went_back"]

    stack.rpc("local_resumeSlots")
    anchor(stack)
    assert rig.states(owner) == ["finalized"]
