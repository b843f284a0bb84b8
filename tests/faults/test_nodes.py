"""RPC nodes that fail, lag, throttle, leak or serve another cluster."""

import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from moorlog.chain.gateway import Gateway
from moorlog.chain.reading import read_upgrade_authority
from moorlog.cli.daemons import _check_before_starting
from moorlog.store import tallies
from tests.support import forked, warm
from tests.support import proxy as faults
from tests.support.logs import query
from tests.support.proxy import Proxy
from tests.support.rig import TRIES
from tests.support.waiting import wait_for

OUTAGES = [
    ("unreachable", faults.unheard),
    ("http_error", faults.html_page(502)),
    ("garbled", faults.html_page(200)),
    ("garbled", faults.cut_short),
    ("garbled", lambda call: call.reply(result={"surprise": []})),
    ("garbled", lambda call: call.reply(error="upstream error")),
    ("lagging", faults.error(-32005, "Node is unhealthy")),
    ("lagging", faults.error(-32016, "Minimum context slot has not been reached")),
    ("node_error", faults.error(-32603, "a NUL \0 that Postgres would refuse")),
    ("http_error", faults.with_status(401, faults.error(-32401, "Invalid API key"))),
    ("refused", faults.error(-32002, "Transaction simulation failed")),
]


def another_cluster(call):
    return call.reply(result="5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d")


def errors_of(rig, kind):
    with rig.stack.engine.connect() as db:
        return tallies.read(db)["rpc_errors"].get(kind, 0)


def pause_of(rig):
    return rig.column("SELECT date_part('epoch', retry_at - seen_at) FROM alarms")[0]


@pytest.fixture
def spare(stack):
    with Proxy(stack.rpc.url) as spare:
        yield spare


def test_html_pages_and_errors_without_data_are_counted_and_named_and_pass(rig, proxy):
    rig.write()
    for kind, fault in OUTAGES:
        before, outage = errors_of(rig, kind), proxy.inject(fault)
        rig.wait()
        rig.sweep()
        assert rig.alarms() == ["rpc_unavailable"]
        assert errors_of(rig, kind) - before == outage.fired == (1 if kind == "refused" else TRIES)
        proxy.heal()
    rig.drain()


def test_a_preflight_error_that_says_nothing_is_not_taken_for_a_failure(rig, proxy):
    rig.submit(fault=faults.after(faults.error(-32002, "Transaction simulation failed")))
    assert rig.outcomes() == ["pending"]
    rig.drain()
    assert rig.outcomes() == ["finalized"]


def test_a_hang_ends_in_a_timeout(rig, proxy):
    rig.restart(rpc_timeout=0.2)
    rig.write()
    proxy.inject(faults.hang)
    rig.sweep()
    assert rig.alarms() == ["rpc_unavailable"] and errors_of(rig, "timeout") == TRIES
    proxy.heal()
    rig.restart()
    rig.drain()


def test_a_lagging_node_makes_no_log_diverge_and_no_batch_go_twice(rig, proxy):
    owner = rig.submit()
    rig.settle()  # the answers that the cache will repeat: no account, and no status
    proxy.inject(faults.stale, "getSignatureStatuses", times=3)
    rig.drain()
    proxy.inject(faults.stale, "getMultipleAccounts")
    rig.submit(owner)
    rig.checker.check()
    assert rig.states(owner) == ["finalized", "sealed"] and errors_of(rig, "lagging") == TRIES
    proxy.heal()
    rig.drain()
    assert rig.outcomes() == ["finalized"] * 2 and rig.lamports_wasted() == 0


def test_a_lagging_node_is_passed_over_for_one_that_has_caught_up(rig, proxy, spare):
    rig.restart(rpc_url=f"{proxy.url},{spare.url}")
    owner = rig.submit()
    rig.drain()
    proxy.inject(faults.stale, "getMultipleAccounts")
    rig.submit(owner)
    assert rig.alarms() == [] and len(spare.heard("sendTransaction")) == 1


def test_429_with_retry_after_keeps_every_worker_away_for_that_long(rig, proxy):
    rig.write()
    in_ten_minutes = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    for retry_after in ("600", in_ten_minutes):
        throttle = proxy.inject(faults.too_many_requests(retry_after))
        rig.wait()
        rig.sweep()
        rig.restart()  # another process, which has not been told
        rig.sweep()
        assert throttle.fired == 1 and 500 < pause_of(rig) <= 600
        proxy.heal()
    rig.drain()


def test_a_worker_that_starts_on_a_good_node_ends_the_pause(rig, proxy, stack):
    proxy.inject(faults.too_many_requests("600"), times=1)
    rig.sweep()
    _check_before_starting(stack.settings)
    rig.restart()
    rig.sweep()
    assert rig.alarms() == []


def test_a_short_retry_after_is_waited_out(rig, proxy):
    proxy.inject(faults.too_many_requests("1"), times=1)
    rig.submit()
    throttled, retried = proxy.calls[:2]
    assert retried.at - throttled.at >= 1 and rig.alarms() == []


def test_it_backs_off_with_jitter(rig, proxy, pauses):
    proxy.inject(faults.unheard)
    between_sweeps = []
    for _ in range(10):
        rig.wait()
        rig.sweep()
        between_sweeps.append(pause_of(rig))
    for pause, most in zip(between_sweeps, [0, 0.5, 1, 2, 4, 8, 15, 15, 15, 15], strict=True):
        assert most / 2 <= pause <= most
    assert len(set(between_sweeps)) == 10
    assert len(set(pauses)) == 10 * (TRIES - 1) and max(pauses) <= 1

    query(rig.stack, "UPDATE alarms SET retry_at = now() + interval '1 hour'")
    heard = len(proxy.calls)
    rig.sweep()
    assert len(proxy.calls) == heard


@pytest.mark.parametrize("method", ["sendTransaction", "getSignatureStatuses"])
def test_the_alarm_holds_steady_while_only_one_method_fails(rig, proxy, method):
    proxy.inject(faults.unheard, method)
    rig.submit()
    rig.settle()
    since = rig.column("SELECT since FROM alarms")
    for _ in range(3):
        query(rig.stack, "UPDATE alarms SET retry_at = now(), failures = 0")
        rig.submit()
        rig.sweep()
        assert rig.column("SELECT since FROM alarms") == since != []
    proxy.heal()
    rig.drain()


def test_the_request_rate_is_shared_by_all_worker_processes(stack, proxy):
    env, together = stack.env | {"MOORLOG_RPC_RATE": "20"}, warm.WARM.Barrier(4)
    workers = [warm.start(forked.ask, env, 5, together) for _ in range(3)]
    wait_for(lambda: together.n_waiting == 3)
    began = time.monotonic()
    together.wait()
    assert list(map(warm.finish, workers)) == [0, 0, 0]
    assert len(proxy.calls) == 15
    for earlier, call in enumerate(proxy.calls):
        assert call.at - began >= earlier / 20 - 0.005


def test_it_fails_over_between_several_rpc_addresses_and_back(rig, proxy, spare):
    rig.restart(rpc_url=f"{proxy.url}, {spare.url}")
    for down, up in [(proxy, spare), (spare, proxy)]:
        up.heal()
        outage = down.inject(faults.html_page(503))
        rig.submit()
        assert rig.alarms() == []
        rig.drain()
        assert outage.fired == 1 and len(up.heard("sendTransaction")) == 1


def test_one_nodes_long_pause_does_not_keep_the_worker_from_another(rig, proxy, spare):
    rig.restart(rpc_url=f"{proxy.url},{spare.url}")
    proxy.inject(faults.unheard, times=2)
    spare.inject(faults.too_many_requests("3600"))
    spare.inject(faults.unheard, times=1)
    rig.sweep()
    assert rig.alarms() == []
    proxy.inject(faults.unheard)
    rig.sweep()
    assert rig.alarms() == ["rpc_unavailable"] and pause_of(rig) < 1


def test_a_spare_node_on_another_cluster_is_named_and_left_again(rig, proxy, spare):
    rig.restart(rpc_url=f"{proxy.url},{spare.url}")
    spare.inject(another_cluster, "getGenesisHash")
    proxy.inject(faults.unheard, times=1)
    rig.submit()
    assert rig.column("SELECT detail FROM alarms")[0].startswith("RPC node 2 serves another")
    rig.drain()
    assert {call.method for call in spare.calls} == {"getGenesisHash"}


def test_pointed_at_another_cluster_it_judges_no_transaction_by_what_it_sees_there(rig, proxy):
    rig.submit()
    rig.expire()
    proxy.inject(another_cluster, "getGenesisHash")
    proxy.inject(faults.forgetting(), "getSignatureStatuses")
    rig.submit()
    rig.sweep()
    assert rig.alarms() == ["wrong_cluster"] and rig.outcomes() == ["pending"]
    proxy.heal()
    rig.drain()


@pytest.mark.accounts
def test_a_node_that_fails_amid_a_page_is_not_sent_the_rest_and_none_is_signed_twice(rig, proxy):
    rig.context.page.size = 500  # as after a few quick pages
    for _ in range(120):
        rig.write()
    proxy.inject(faults.unheard, "sendTransaction", skip=2)
    rig.sweep()
    signed = rig.signatures()
    tried = {call.signature for call in proxy.heard("sendTransaction")}
    assert len(tried) <= 6 < len(signed)
    assert len(rig.column("SELECT 1 FROM attempts WHERE sent_at >= signed_at")) == 2
    assert rig.alarms() == ["rpc_unavailable"]
    proxy.heal()
    rig.drain()
    assert rig.outcomes() == ["finalized"] * len(signed) and rig.lamports_wasted() == 0


def test_a_program_whose_deployment_is_not_final_yet_is_not_taken_for_frozen(stack, proxy):
    def just_deployed(call):
        is_final = call.params[1]["commitment"] == "finalized"
        return faults.forgetting()(call) if is_final else faults.faithful(call)

    upgrader = stack.keys.admin.pubkey()
    stack.rpc("local_setUpgradeAuthority", upgrader)
    try:
        proxy.inject(just_deployed, "getMultipleAccounts")
        with Gateway.at(proxy.url) as gateway:
            assert read_upgrade_authority(gateway, stack.program.id) == upgrader
    finally:
        stack.rpc("local_setUpgradeAuthority", None)
