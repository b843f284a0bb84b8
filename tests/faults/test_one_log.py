"""One log's trouble holds up no other log."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from moorlog.anchoring.archive import archive
from moorlog.anchoring.sweep import sweep
from moorlog.crypto.hashes import user_id_of
from moorlog.ops.status import read_status
from tests.support import proxy as faults
from tests.support.archives import segments_of
from tests.support.logs import chain_tip, context_of, new_owner, query, tamper

BROKEN_HISTORY = faults.error(-32019, "Failed to query long-term storage; please try again")


@pytest.mark.accounts
def test_a_log_whose_history_cannot_be_read_backs_off_alone_and_is_adopted_later(rig, proxy):
    overtaken = rig.submit(fault=faults.misreported)
    broken = proxy.inject(BROKEN_HISTORY, "getSignaturesForAddress")
    other = rig.write()
    rig.finalize()
    rig.wait()
    rig.sweep()
    assert rig.alarms() == [] and rig.states(other) == ["submitted"]
    assert "history can't be read" in rig.batches(overtaken)[0].last_error

    proxy.heal(broken)
    rig.drain()
    assert rig.batches(overtaken)[0].tx_signature == rig.signatures()[0]


@pytest.mark.accounts
def test_a_history_that_never_comes_back_is_done_without(rig, proxy):
    rig.checker.may_lack_signatures = True
    proxy.inject(BROKEN_HISTORY, "getSignaturesForAddress")
    overtaken = rig.submit(fault=faults.misreported)
    forgotten = rig.submit()
    proxy.inject(faults.forgetting(), "getSignatureStatuses")
    rig.expire()
    rig.drain()
    assert rig.states(overtaken) == rig.states(forgotten) == ["finalized"]


@pytest.mark.shared
def test_a_ledger_whose_history_never_comes_back_goes_on_without_it(rig, proxy):
    rig.checker.may_lack_signatures = True
    proxy.inject(BROKEN_HISTORY, "getSignaturesForAddress")
    overtaken, later = rig.submit(fault=faults.misreported), rig.write()
    rig.drain()
    assert rig.states(overtaken) == rig.states(later) == ["finalized"]
    assert rig.batches(overtaken)[0].tx_signature is None


def test_a_history_that_strangers_have_flooded_is_read_only_so_far(rig, proxy):
    def endless(call):
        record = {"signature": rig.signatures()[0], "slot": 1, "err": None}
        return call.reply(result=[record] * call.params[1]["limit"])

    rig.checker.may_lack_signatures = True
    owner = rig.submit(fault=faults.misreported)
    proxy.inject(endless, "getSignaturesForAddress")
    proxy.inject(lambda call: call.reply(result=None), "getTransaction")
    rig.drain()
    assert rig.states(owner) == ["finalized"] and len(proxy.heard("getTransaction")) == 25


def test_a_hung_archive_keeps_no_batch_from_settling_and_only_one_task_waiting(rig, stack):
    def hanging_put(*arguments, **options):
        is_hanging.set()
        assert may_go_on.wait(60)
        put(*arguments, **options)

    owner, is_hanging, may_go_on = rig.submit(), Event(), Event()
    rig.write(owner)
    rig.context.sound("archive_unavailable", "it timed out")
    with context_of(stack) as hung, ThreadPoolExecutor(1) as pool:
        put, hung.bucket.put = hung.bucket.put, hanging_put
        archiving = pool.submit(archive, hung, None)
        try:
            assert is_hanging.wait(60)
            later = rig.write()
            rig.finalize()
            sweep(rig.context)
            assert rig.states(owner) == ["finalized"] and rig.states(later) == []
        finally:
            may_go_on.set()
        archiving.result()
    rig.drain()


@pytest.mark.parametrize("is_base58", [True, False])
@pytest.mark.parametrize("when", ["written", "sealed", "submitted"])
@pytest.mark.accounts
def test_a_changed_owner_stalls_its_log_and_reaches_neither_archive_nor_chain(
    rig, proxy, stack, when, is_base58
):
    stranger = new_owner()
    wrong = str(stranger) if is_base58 else "not a key"
    if when == "written":
        owner = rig.write()
    else:
        owner = rig.submit(fault=faults.dropped if when == "submitted" else faults.error(-32600))
    other = rig.write()
    tamper(
        stack, "UPDATE users SET owner_pubkey = :o WHERE id = :id", o=wrong, id=user_id_of(owner)
    )

    rig.expire()
    for _ in range(3):
        rig.wait()
        sweep(rig.context)
        rig.finalize()

    assert rig.states(other) == ["finalized"] and chain_tip(stack, stranger).size == 0
    assert query(stack, "SELECT user_id FROM logs WHERE stall = 'damaged'") == [
        (user_id_of(owner),)
    ]
    assert wrong not in [run.owner for each in segments_of(stack) for run in each.runs]
    status = read_status(stack.engine, rig.context.gateway, stack.program)
    assert not status.is_healthy and "owner's key" in status.logs[0].reason
