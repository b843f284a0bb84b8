"""One sweep through every path, spoiled at its first step, then at its second, and so on."""

import signal
from itertools import count, cycle

import pytest

from tests.support import forked, warm
from tests.support import proxy as faults
from tests.support.rig import TRIES
from tests.support.scene import set_the_scene

pytestmark = pytest.mark.timeout(900)  # dozens of trials each, which a loaded machine drags out

METHODS = {
    "getEpochInfo",
    "getGenesisHash",
    "getLatestBlockhash",
    "getMinimumBalanceForRentExemption",
    "getMultipleAccounts",
    "getRecentPrioritizationFees",
    "getSignatureStatuses",
    "getSignaturesForAddress",
    "getTransaction",
    "sendTransaction",
}


def both_ways():
    """Of a request's tries, one does not happen, and the next happens but loses its answer."""
    ways = cycle([faults.unheard, faults.after(faults.unheard)])
    return lambda call: next(ways)(call)


def test_every_rpc_call_fails_both_ways(rig, proxy):
    assert fail_each_call(rig, proxy, both_ways()) == METHODS


def test_every_send_fails_without_ever_having_happened(rig, proxy):
    assert fail_each_call(rig, proxy, faults.unheard, "sendTransaction") == {"sendTransaction"}


def fail_each_call(rig, proxy, fault, method=None):
    """Returns the methods at which an outage began."""
    owners, failed = None, set()
    for step in count():
        owners = set_the_scene(rig, owners)
        rig.restart()
        proxy.calls.clear()
        outage = proxy.inject(fault, method, skip=step)
        rig.sweep()
        proxy.heal(outage)
        if not outage.fired:
            break
        failed.add(method or proxy.calls[step].method)
        assert rig.alarms() == ["rpc_unavailable"] and outage.fired >= TRIES
        rig.drain()
        assert rig.lamports_wasted() == 0
    return failed


@pytest.mark.both_kinds
def test_sigkill_between_every_two_steps(rig, stack):
    owners, last_steps, note = None, set(), stack.folder / "last-step"
    for step in count():
        owners = set_the_scene(rig, owners)
        exit_code = warm.finish(warm.start(forked.sweep_and_die, stack.env, step, note))
        rig.checker.check()
        if exit_code == 0:
            break
        assert exit_code == -signal.SIGKILL
        last_steps.add(note.read_text())
        rig.drain()
        assert rig.lamports_wasted() == 0
    assert last_steps == {"commit", "put", "request"}
    assert step > (25 if stack.is_shared else 30)
