"""Celery's own main process can crash or hang. The worker goes on all the same."""

import sys

from moorlog.daemon.app import QUEUE, SWEEP, create_app
from tests.support.daemons import Daemons
from tests.support.logs import new_owner, query, write
from tests.support.metrics import scrape
from tests.support.waiting import wait_for

WORKER_THAT_HANGS_ONCE = """
import os
from celery import signals
from moorlog.daemon import worker
from moorlog.cli import main

@signals.task_received.connect
def hang(sender, **_):
    signals.task_received.disconnect(hang)
    sender.hub.call_soon(os.read, os.pipe()[0], 1)

worker._LONGEST_TURN = 3
main()
"""


def test_after_a_message_that_is_not_one_it_starts_again_and_still_stops(stack):
    daemons = Daemons(stack)
    before = wait_for(daemons.pool)
    with stack.redis.connect(stack.redis_database) as redis:
        redis.lpush(QUEUE, "not a message")
    wait_for(lambda: "worker_restarting" in daemons.worker.output())
    write(stack, new_owner())
    daemons.drain()
    assert len(daemons.pool()) == 1 and daemons.pool() != before
    assert scrape(stack.env["MOORLOG_METRICS_URL"])["moorlog_database_up"] == 1
    daemons.worker.stop()
    assert daemons.worker.wait() == 0


def test_after_its_event_loop_hangs_it_starts_again(stack, monkeypatch):
    stack.env["MOORLOG_SWEEP_INTERVAL"] = "0.2"
    stack.spawn("beat")
    hanging = [sys.executable, "-c", WORKER_THAT_HANGS_ONCE]
    monkeypatch.setattr("tests.support.deployment.MOORLOG", hanging)
    worker = stack.spawn("worker", "--concurrency", 1)
    wait_for(lambda: "event loop has not turned for 3 s" in worker.output())
    write(stack, new_owner())
    wait_for(lambda: not query(stack, "SELECT FROM appends"))
    assert worker.output().count("worker_restarting") == 1


def test_redis_is_lost_while_a_wake_up_waits_for_a_free_process(stack):
    worker = stack.spawn("worker", "--concurrency", 2)
    blocked = "SELECT FROM pg_locks WHERE NOT granted AND relation = to_regclass('appends')"

    def losses():
        return worker.output().count("Connection to broker lost")

    for _ in range(3):
        with stack.engine.begin() as db, create_app(stack.settings) as app:
            db.exec_driver_sql("LOCK appends")
            for _wake_up in range(3):
                app.send_task(SWEEP)
            wait_for(lambda: len(query(stack, blocked)) == 2)
            before = losses()
            stack.redis.kill()
            wait_for(lambda n=before: losses() > n)
        stack.redis.start()
    assert "Unrecoverable" not in worker.output()
