"""What can happen to a transaction between signing and finality."""

import pytest

from moorlog.anchoring.seal import seal
from moorlog.anchoring.submit import submit
from moorlog.chain.admin import execute
from moorlog.chain.gateway import Gateway
from moorlog.crypto.hashes import user_id_of
from tests.support import proxy as faults
from tests.support.logs import new_owner, prove, query, verify
from tests.support.rig import TRIES

NO_HISTORY = faults.error(-32011, "Transaction history is not available from this node")


def price_of(call):
    """In micro-lamports for each compute unit."""
    config = call.transaction.message.config
    return config.priority_fee * 10**6 / config.compute_unit_limit


def test_a_send_that_timed_out_but_had_landed_is_not_signed_again(rig, proxy):
    proxy.inject(faults.after(faults.unheard), "sendTransaction", times=TRIES)
    rig.submit()
    assert rig.alarms() == ["rpc_unavailable"]
    rig.drain()
    assert rig.outcomes() == ["finalized"] and rig.lamports_wasted() == 0


def test_a_dropped_transaction_is_sent_again_byte_for_byte(rig, proxy):
    rig.submit(fault=faults.dropped)
    rig.drain()
    first, second = proxy.heard("sendTransaction")
    assert first.params[0] == second.params[0]
    assert rig.outcomes() == ["finalized"]


@pytest.mark.both_kinds
def test_a_batch_is_signed_anew_only_once_its_blockhash_has_expired_for_good(rig, proxy, stack):
    lost = proxy.inject(faults.dropped, "sendTransaction")
    owner = rig.submit()
    stack.rpc("local_holdFinality")
    rig.expire()
    rig.wait()
    rig.sweep()
    assert rig.outcomes() == ["pending"], "a fork could still bring it in"

    stack.rpc("local_releaseFinality")
    proxy.heal(lost)
    rig.drain()
    assert rig.outcomes() == ["expired", "finalized"] and rig.lamports_wasted() == 0
    assert verify(stack, prove(stack, owner, 0)).batch_count == 1


@pytest.mark.parametrize(
    ("floor", "prices"), [(10_000, [10, 20, 40, 50, 50]), (0, [0, 2, 4, 8, 16])]
)
def test_the_priority_fee_rises_within_its_cap_after_each_expiry(rig, proxy, floor, prices):
    rig.restart(min_priority_fee=floor, max_priority_fee=50_000)
    proxy.inject(faults.dropped, "sendTransaction", times=len(prices) - 1)
    owner = rig.submit()
    for _ in prices[1:]:
        rig.expire()
        rig.sweep()
    rig.drain()
    rig.submit(owner)
    *raised, next_batch = (round(price_of(call) / 1000) for call in proxy.heard("sendTransaction"))
    assert raised == prices and next_batch == prices[0]


@pytest.mark.both_kinds
def test_a_confirmed_transaction_that_a_fork_removes_is_sent_again(rig):
    owner = rig.submit()
    rig.confirm()
    rig.settle()
    (confirmed,) = rig.batches(owner)
    assert confirmed.state == "confirmed"
    rig.fork()
    rig.drain()
    (final,) = rig.batches(owner)
    assert final.tx_signature == confirmed.tx_signature and final.slot > confirmed.slot


@pytest.mark.accounts
def test_a_fork_that_outlasts_the_blockhash_sends_a_batch_and_its_successors_back(rig):
    owner = new_owner()
    for _ in range(2):
        rig.submit(owner)
        rig.confirm()
        rig.settle()
    rig.submit(owner)
    assert rig.states(owner) == ["confirmed", "confirmed", "submitted"]
    rig.fork()
    rig.expire()
    rig.settle()
    assert rig.states(owner) == ["sealed"]
    rig.drain()
    assert rig.lamports_wasted() == 0


@pytest.mark.accounts
def test_batches_that_follow_a_forked_one_wait_and_neither_diverge_nor_spin(rig, proxy):
    rig.restart(page_size=1)
    owner = rig.submit()
    rig.confirm()
    rig.settle()
    rig.fork()
    proxy.inject(faults.dropped, "sendTransaction", times=1)
    rig.submit(owner)
    rig.wait()
    assert rig.sweep() is False, "there is nothing to hurry back for"
    assert rig.states(owner) == ["confirmed", "sealed"]
    rig.drain()
    assert rig.lamports_wasted() == 0


@pytest.mark.accounts
def test_a_batch_is_not_finalized_ahead_of_one_that_a_fork_moved(rig, proxy):
    owner = rig.submit()
    rig.confirm()
    rig.settle()
    rig.fork()
    rig.wait()
    rig.settle()  # sends it again, into a later slot
    forgetful = proxy.inject(faults.forgetting(rig.signatures()), "getSignatureStatuses")
    rig.confirm()
    rig.submit(owner)
    rig.finalize()
    rig.settle()
    assert rig.states(owner) == ["confirmed", "confirmed"]
    proxy.heal(forgetful)
    rig.drain()


@pytest.mark.parametrize("history", [faults.faithful, NO_HISTORY], ids=["history", "no history"])
@pytest.mark.both_kinds
def test_a_signature_that_the_node_has_forgotten_is_judged_by_the_account(rig, proxy, history):
    proxy.inject(faults.forgetting(), "getSignatureStatuses")
    proxy.inject(history, "getSignaturesForAddress")
    owner = rig.submit()
    rig.finalize()
    rig.settle()
    assert rig.states(owner) == ["submitted"]
    rig.expire()
    rig.drain()
    assert rig.outcomes() == ["finalized"] and rig.lamports_wasted() == 0


@pytest.mark.accounts
def test_forgotten_signatures_are_kept_for_batches_that_the_log_has_grown_past(rig, proxy):
    owner = rig.submit()
    rig.confirm()
    rig.settle()
    rig.submit(owner)
    proxy.inject(faults.forgetting(), "getSignatureStatuses")
    proxy.inject(NO_HISTORY, "getSignaturesForAddress")
    rig.expire()
    rig.drain()
    assert [batch.tx_signature for batch in rig.batches(owner)] == rig.signatures()


@pytest.mark.both_kinds
def test_a_commit_that_landed_but_was_reported_as_refused_is_adopted_and_paid_for_once(rig):
    owner = rig.submit(fault=faults.misreported)
    assert rig.outcomes() == ["refused"] and rig.states(owner) == ["sealed"]
    rig.drain()
    assert rig.outcomes() == ["finalized"] and rig.lamports_wasted() == 0


@pytest.mark.accounts
def test_a_node_without_history_holds_up_no_adoption_and_no_other_log(rig, proxy, stack):
    rig.checker.may_lack_signatures = True
    proxy.inject(NO_HISTORY, "getSignaturesForAddress")
    owner = rig.submit(fault=faults.misreported)
    rig.write()
    rig.drain()
    (batch,) = rig.batches(owner)
    assert batch.tx_signature is None and batch.slot is not None
    assert verify(stack, prove(stack, owner, 0)).link == "tip"


@pytest.mark.parametrize("has_history", [True, False])
@pytest.mark.both_kinds
def test_a_batch_never_gets_the_signature_of_a_rival_that_did_not_land(rig, proxy, has_history):
    rig.checker.may_lack_signatures = not has_history
    if not has_history:
        proxy.inject(NO_HISTORY, "getSignaturesForAddress")
    owner = rig.submit(fault=faults.misreported)
    rig.confirm()
    rig.wait()
    lagging = proxy.inject(faults.stale, "getMultipleAccounts")
    proxy.inject(faults.dropped, "sendTransaction")
    rig.sweep()
    landed, _ = rig.signatures()
    proxy.heal(lagging)
    rig.expire()
    rig.drain()
    (batch,) = rig.batches(owner)
    assert batch.tx_signature == (landed if has_history else None)


@pytest.mark.accounts
def test_a_transaction_that_lands_and_fails_is_paid_for_once_and_then_backs_off(rig, proxy):
    def without_preflight(call):
        call.params[1]["skipPreflight"] = True
        return faults.faithful(call)

    (owner,), lie = doom(rig, 1)
    rig.submit(owner, fault=without_preflight)
    rig.confirm()
    rig.sweep()
    (batch,) = rig.batches(owner)
    assert batch.failures >= 1 and rig.outcomes()[0] == "failed"
    proxy.heal(lie)
    rig.drain()
    assert [rig.lamports_wasted()] == rig.column("SELECT fee FROM attempts WHERE state = 'failed'")


@pytest.mark.accounts
def test_no_fee_is_burnt_on_retrying_what_cannot_succeed(rig):
    (owner,), _ = doom(rig, 1)
    rig.write(owner)
    for failures in range(1, 6):
        rig.wait()
        rig.finalize()
        (began,) = rig.column("SELECT now()")
        rig.sweep()
        (batch,) = rig.batches(owner)
        assert batch.failures == failures
        assert (batch.not_before - began).total_seconds() >= 2 ** (failures - 1) / 2
    assert submit(rig.context, seal(rig.context, None)) is False
    assert rig.outcomes() == ["refused"] * 5 and rig.lamports_wasted() == 0


@pytest.mark.parametrize("errors", [faults.faithful, faults.without_data])
@pytest.mark.accounts
def test_one_failing_user_never_holds_back_those_packed_beside_them(rig, proxy, errors):
    failing, _ = doom(rig, 2)
    others = [rig.write() for _ in range(6)]
    for owner in failing:
        rig.write(owner)
    proxy.inject(errors, "sendTransaction")
    for _ in range(8):  # no slot passes, and no back-off is skipped
        if not rig.sweep():
            break
    rig.finalize()
    rig.settle()
    assert all(rig.states(owner) == ["finalized"] for owner in others)
    blamed = query(rig.stack, "SELECT user_id FROM batches WHERE failures > 0")
    assert {row.user_id for row in blamed} == set(map(user_id_of, failing))
    assert rig.lamports_wasted() == 0


@pytest.mark.accounts
def test_a_failure_that_names_no_instruction_is_narrowed_down_to_its_user(rig, proxy, stack):
    failing, *others = (rig.write() for _ in range(4))

    def refuse_one(call):
        if stack.program.address(failing) not in call.transaction.message.account_keys:
            return faults.faithful(call)
        return faults.error(-32002, data={"err": "MaxLoadedAccountsDataSizeExceeded"})(call)

    proxy.inject(refuse_one, "sendTransaction")
    for _ in range(4):
        rig.wait()
        rig.finalize()
        rig.sweep()
    assert all(rig.states(owner) == ["finalized"] for owner in others)
    assert rig.states(failing) == ["sealed"]


def doom(rig, count):
    """Owners whose commits really fail: their accounts are open, and the worker can't see that."""
    stack, owners = rig.stack, [new_owner() for _ in range(count)]
    admin, authority = stack.keys.admin, stack.keys.authority
    opens = [stack.program.open(authority.pubkey(), admin.pubkey(), owner) for owner in owners]
    stack.rpc("local_resumeSlots")
    with Gateway.at(stack.rpc.url) as gateway:
        execute(gateway, opens, [admin, authority])
    stack.rpc("local_pauseSlots")
    lie = faults.hiding(*map(stack.program.address, owners))
    return owners, rig.proxy.inject(lie, "getMultipleAccounts")
