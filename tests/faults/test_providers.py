"""Providers whose plans cap requests, limit their rate, or leave methods out."""

from itertools import cycle

import pytest

from moorlog.anchoring.sweep import sweep
from moorlog.chain.errors import RefusedError
from moorlog.chain.gateway import Gateway
from tests.support import proxy as faults
from tests.support.logs import new_owner, query
from tests.support.proxy import Proxy, Reply

OVER_THE_PLAN = faults.error(-32615, "getMultipleAccounts is limited to a 5 range")
CAP_REFUSALS = {
    "413 and its own code": faults.with_status(413, OVER_THE_PLAN),
    "413 and a page": faults.html_page(413),
    "200 and its own code": OVER_THE_PLAN,
    "a node's own limit": faults.error(-32602, "Too many inputs provided; max 5"),
}
LEFT_OUT = [
    faults.with_status(404, faults.error(-32601, "Method not found")),
    faults.with_status(403, faults.error(-32052, "Not available on your plan")),
    faults.with_status(410, faults.error(410, "The RPC call or parameters have been disabled")),
]


def throttled(call):
    return Reply("Too many requests", 429, ())


def versions_sent(proxy):
    return [call.transaction.version() for call in proxy.heard("sendTransaction")]


def price_of(call):
    config = call.transaction.message.config
    return round(config.priority_fee * 10**6 / config.compute_unit_limit, -3)


@pytest.mark.parametrize("refusal", CAP_REFUSALS.values(), ids=CAP_REFUSALS)
@pytest.mark.accounts
def test_a_cap_on_the_keys_in_a_request_is_found_once_and_then_kept(rig, proxy, refusal):
    for method in ("getMultipleAccounts", "getSignatureStatuses"):
        proxy.inject(faults.capped(5, refusal), method)
    owners = [rig.write() for _ in range(23)]
    rig.sweep()
    assert rig.alarms() == []
    rig.drain()
    proxy.calls.clear()
    for owner in owners:
        rig.write(owner)
    rig.drain()
    assert max(len(call.params[0]) for call in proxy.heard("getMultipleAccounts")) == 5


def test_a_method_that_is_refused_at_any_size_is_reported_and_leaves_no_cap(proxy):
    addresses = [new_owner() for _ in range(300)]
    with Gateway.at(proxy.url) as gateway:
        denial = proxy.inject(LEFT_OUT[0], "getMultipleAccounts")
        with pytest.raises(RefusedError, match="Method not found"):
            gateway.accounts(addresses, "confirmed")
        assert denial.fired < 10
        proxy.heal()
        proxy.calls.clear()
        assert gateway.accounts(addresses, "confirmed") == [None] * 300
    assert len(proxy.calls) == 3


@pytest.mark.parametrize("denial", LEFT_OUT, ids=["404", "403", "410"])
def test_a_method_left_out_with_a_4xx_is_done_without(rig, proxy, denial):
    rig.checker.may_lack_signatures = True
    for method in ("getRecentPrioritizationFees", "getSignaturesForAddress"):
        proxy.inject(denial, method)
    owner = rig.submit(fault=faults.misreported)
    assert rig.alarms() == []
    rig.drain()
    assert rig.states(owner) == ["finalized"]


def test_a_preflight_failure_in_a_4xx_body_is_read_as_one(rig):
    failed = faults.error(-32002, data={"err": {"InstructionError": [1, {"Custom": 6006}]}})
    owner = rig.submit(fault=faults.with_status(400, failed))
    assert rig.alarms() == [] and "6006" in rig.batches(owner)[0].last_error


def test_what_one_provider_denies_is_asked_of_the_next(rig, proxy, stack):
    with Proxy(stack.rpc.url) as spare:
        rig.restart(rpc_url=f"{proxy.url},{spare.url}")
        proxy.inject(LEFT_OUT[1], "sendTransaction")
        rig.submit()
        assert rig.alarms() == [] and len(spare.heard("sendTransaction")) == 1


@pytest.mark.parametrize("limit", [throttled, faults.error(429, "Too many requests")])
def test_a_send_waits_its_turn_and_raises_no_alarm(rig, proxy, limit):
    answers = cycle([limit] * 4 + [faults.faithful])
    proxy.inject(lambda call: next(answers)(call), "sendTransaction")
    for _ in range(2):
        rig.submit()
    assert rig.alarms() == []
    rig.drain()
    assert rig.outcomes() == ["finalized"] * 2 and len(proxy.heard("sendTransaction")) == 10


def test_a_node_that_only_ever_answers_429_raises_the_alarm(rig, proxy):
    proxy.inject(throttled)
    rig.sweep()
    assert rig.alarms() == ["rpc_unavailable"]


@pytest.mark.accounts
def test_a_new_worker_signs_little_until_it_knows_how_fast_it_can_send(rig):
    for _ in range(130):
        rig.write()
    assert rig.sweep() is True
    assert rig.column("SELECT count(*) FROM batches WHERE state = 'submitted'") == [50]
    rig.drain()
    assert set(rig.outcomes()) == {"finalized"}


def test_a_transaction_that_expired_unsent_does_not_raise_the_price(rig, proxy):
    rig.restart(min_priority_fee=10_000)
    proxy.inject(throttled, "sendTransaction")
    rig.submit()
    proxy.heal()
    rig.expire()
    rig.drain()
    assert rig.outcomes() == ["expired", "finalized"]
    assert set(map(price_of, proxy.heard("sendTransaction"))) == {10_000}


def test_the_price_would_have_got_into_nine_blocks_in_ten(rig, proxy):
    lowest = [0] * 90 + [20_000] * 55 + [10**7] * 5
    fees = [{"slot": slot, "prioritizationFee": fee} for slot, fee in enumerate(lowest)]
    proxy.inject(lambda call: call.reply(result=fees), "getRecentPrioritizationFees")
    rig.submit()
    assert price_of(proxy.heard("sendTransaction")[0]) == 20_000
    assert proxy.heard("getRecentPrioritizationFees")[0].params == [[]], "not our own past bids"


@pytest.mark.parametrize(
    "refusal",
    [
        faults.error(-32600, "Invalid request"),
        faults.error(-32602, "Invalid params: upstream hiccup"),
        faults.error(-32003, "Transaction signature verification failure"),
        LEFT_OUT[1],
    ],
)
def test_a_refusal_that_is_not_about_the_format_keeps_v1_and_blames_no_log(rig, proxy, refusal):
    owner = rig.submit(fault=refusal)
    assert rig.alarms() == ["rpc_unavailable"] and rig.batches(owner)[0].failures == 0
    rig.drain()
    assert set(versions_sent(proxy)) == {1}


@pytest.mark.parametrize(
    ("refusal", "tries"),
    [
        (faults.html_page(413), 1),
        (faults.error(-32015, "Transaction version (1) is not supported"), 1),
        (faults.error(-32602, "We don't do those"), 5),
    ],
)
def test_a_provider_that_takes_no_v1_gets_v0(rig, proxy, refusal, tries):
    def only_v0(call):
        return refusal(call) if call.transaction.version() == 1 else faults.faithful(call)

    proxy.inject(only_v0, "sendTransaction")
    rig.write()
    rig.drain()
    assert versions_sent(proxy) == [1] * tries + [0]
    assert query(rig.stack, "SELECT v1_refused_at FROM deployment")[0].v1_refused_at


@pytest.mark.accounts
def test_a_provider_that_refuses_one_logs_commits_holds_back_no_other(rig, proxy, stack):
    def refuse_one(call):
        is_theirs = stack.program.address(shunned) in call.transaction.message.account_keys
        return faults.error(-32602, "Not allowed")(call) if is_theirs else faults.faithful(call)

    shunned, *others = (rig.write() for _ in range(20))
    proxy.inject(refuse_one, "sendTransaction")
    for _ in range(6):
        others += [rig.write() for _ in range(14)]
        rig.wait()
        rig.finalize()
        sweep(rig.context)
    assert all(rig.states(owner) == ["finalized"] for owner in others[:19])
    assert rig.states(shunned) == ["sealed"] and set(versions_sent(proxy)) == {1}
