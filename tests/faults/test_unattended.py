"""Real worker and beat processes come through each fault with nobody's help."""

import json
import shutil

import pytest

from moorlog.daemon.app import QUEUE
from moorlog.daemon.presence import MOST_WAKE_UPS
from tests.support import proxy as faults
from tests.support.daemons import Daemons
from tests.support.invariants import Checker
from tests.support.logs import new_owner, query, write
from tests.support.metrics import scrape
from tests.support.waiting import wait_for


@pytest.fixture
def daemons(stack, proxy):
    return Daemons(stack)


def anchors_more(daemons):
    write(daemons.stack, new_owner())
    daemons.drain()
    Checker(daemons.stack).check()


def test_celery_workers_killed_in_the_middle_of_a_send(daemons, proxy, stack):
    kill = proxy.inject(faults.after(lambda call: daemons.kill_pool()), "sendTransaction", times=1)
    anchors_more(daemons)
    assert kill.fired

    proxy.inject(faults.after(lambda call: daemons.worker.kill()), "sendTransaction", times=1)
    write(stack, new_owner())
    wait_for(lambda: not daemons.worker.running)
    daemons.start_worker()
    anchors_more(daemons)
    assert {row.state for row in query(stack, "SELECT state FROM attempts")} == {"finalized"}


def test_redis_is_flushed_and_restarted(daemons, stack):
    anchors_more(daemons)
    daemons.flush_redis()
    anchors_more(daemons)
    stack.redis.kill()
    write(stack, new_owner())
    wait_for(lambda: "Connection to broker lost" in daemons.worker.output())
    stack.redis.start()
    anchors_more(daemons)
    assert stack.redis._password not in daemons.output()


def test_postgres_is_restarted_in_the_middle_of_a_send(daemons, proxy, stack):
    for end in (stack.postgres.stop, stack.postgres.kill):
        failures = daemons.worker.output().count("database_unavailable")
        proxy.inject(faults.after(lambda call, end=end: end()), "sendTransaction", times=1)
        write(stack, new_owner())
        wait_for(lambda n=failures: daemons.worker.output().count("database_unavailable") > n)
        wait_for(lambda: stack.postgres.process is None)
        assert scrape(stack.env["MOORLOG_METRICS_URL"]) == {"moorlog_database_up": 0}
        stack.postgres.start()
        anchors_more(daemons)
    assert "Traceback" not in daemons.output()


def test_with_an_empty_payer_writes_go_on_the_cause_is_named_and_a_top_up_drains(stack, proxy):
    payer = stack.keys.authority.pubkey()
    stack.rpc("local_setLamports", payer, 0)
    daemons = Daemons(stack)
    for _ in range(3):
        write(stack, new_owner(), 2)
    wait_for(lambda: daemons.alarms() == ["payer_empty"])

    status = stack.run("status", "--json")
    (problem,) = json.loads(status.stdout)["problems"]
    assert status.returncode == 1
    assert problem["cause"] == "payer_empty" and str(payer) in problem["detail"]
    metrics = scrape(stack.env["MOORLOG_METRICS_URL"])
    assert metrics["moorlog_alarm[payer_empty]"] == 1 and metrics["moorlog_unanchored_leaves"] == 6
    assert metrics[f"moorlog_payer_balance_lamports[{payer}]"] == 0
    assert proxy.heard("sendTransaction") == []

    stack.rpc("local_setLamports", payer, 10**9)
    anchors_more(daemons)
    assert scrape(stack.env["MOORLOG_METRICS_URL"])["moorlog_alarm[payer_empty]"] == 0
    assert daemons.output().count("alarm_raised") == 1


def test_the_api_key_in_an_rpc_address_stays_out_of_logs_and_errors(daemons, proxy, stack):
    def details():
        return str(query(stack, "SELECT detail FROM alarms"))

    seen = []
    for fault, sign in [
        (faults.html_page(401), "HTTP 401"),
        (faults.unheard, "can't be reached"),
        (faults.error(-32052, f"{proxy.url} is blocked: key {proxy.api_key} expired"), "blocked"),
    ]:
        proxy.inject(fault)
        wait_for(lambda sign=sign: sign in details())
        seen.append(details())
    status = stack.run("status")
    assert "blocked" in status.stdout and "alarm_raised" in daemons.output()
    metrics = scrape(stack.env["MOORLOG_METRICS_URL"])
    for text in (*seen, status.stdout, status.stderr, daemons.output(), str(metrics)):
        assert proxy.api_key not in text


def test_on_a_cluster_that_was_reset_the_worker_stops_and_says_so(daemons, proxy, stack):
    anchors_more(daemons)
    stack.chain.stop()
    wait_for(lambda: daemons.alarms() == ["rpc_unavailable"])
    shutil.rmtree(stack.services.folder.path / "chain")
    stack.chain.start()
    latecomer = stack.spawn("worker")

    wait_for(lambda: daemons.alarms() == ["wrong_cluster"])
    write(stack, new_owner())
    wait_for(lambda: query(stack, "SELECT FROM batches WHERE state = 'sealed'"))
    heard = len(proxy.calls)
    wait_for(lambda: len(proxy.calls) > heard + 2)
    assert not query(stack, "SELECT FROM appends WHERE NOT archived")
    assert len(query(stack, "SELECT FROM attempts")) == len(proxy.heard("sendTransaction")) == 1
    assert latecomer.wait(90) == 1
    for worker in (daemons.worker, latecomer):
        assert "another cluster, or one that was reset" in worker.output()


def test_with_no_worker_beat_keeps_the_queue_short(stack):
    with stack.redis.connect(stack.redis_database) as redis:
        redis.lpush(QUEUE, *["an old wake-up"] * 3 * MOST_WAKE_UPS)
        stack.spawn("beat")
        wait_for(lambda: redis.llen(QUEUE) == MOST_WAKE_UPS)
        assert b"moorlog.s" in redis.lindex(QUEUE, 0), "the newest are the ones kept"
