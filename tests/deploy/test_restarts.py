import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2

from moorlog.ops.waiting import wait_until_anchored
from moorlog.proof.tree import root_of
from tests.support.api import Api
from tests.support.logs import anchor, chain_tip, export, new_owner, query, write
from tests.support.processes import alive_among, descendants
from tests.support.proxy import Proxy, hang
from tests.support.waiting import wait_for


def terminate(*daemons):
    """SIGTERM, as a supervisor sends it: to the main process, with 30 s before it would kill."""
    children = {pid for daemon in daemons for pid in descendants(daemon.pid)}
    deadline = time.monotonic() + 30
    for daemon in daemons:
        os.kill(daemon.pid, signal.SIGTERM)
    for daemon in daemons:
        # uvicorn shuts down, and then raises the signal again.
        clean = (0, -signal.SIGTERM) if daemon.name == "moorlog api" else (0,)
        assert daemon.wait(deadline - time.monotonic()) in clean
        assert "Traceback" not in daemon.output()
    # Each leaves one process behind: the watcher that `spawn` gave it.
    wait_for(lambda: len(alive_among(children)) <= len(daemons), deadline - time.monotonic())


def test_a_rolling_restart_under_writes_loses_nothing(stack):
    worker, beat, apis = stack.spawn("worker"), stack.spawn("beat"), [Api(stack)]
    callers = [apis[0].ready().caller() for _ in range(3)]
    done = threading.Event()

    def keep_writing(caller):
        """As a client behind a load balancer: a write is retried until some process takes it."""
        receipts = []
        while not done.wait(0.02):
            headers, body = {"Idempotency-Key": str(len(receipts))}, {"content": "a memory"}
            try:
                answer = caller.at(random.choice(apis)).request(
                    "POST", "/v1/memories", headers, json=body
                )
            except httpx2.TransportError:
                continue
            assert answer.status_code == 201, answer.text
            receipts.append(answer.json()["id"])
        return receipts

    def wait_for_progress():
        finalized = "SELECT count(*) FROM batches WHERE state = 'finalized'"
        ((before,),) = query(stack, finalized)
        wait_for(lambda: query(stack, finalized)[0][0] >= before + len(callers))

    with ThreadPoolExecutor(len(callers)) as pool:
        writers = [pool.submit(keep_writing, caller) for caller in callers]
        try:
            wait_for_progress()
            successors = stack.spawn("worker"), stack.spawn("beat")
            apis.append(Api(stack).ready())
            terminate(apis[0].process, beat, worker)
            wait_for_progress()
        finally:
            done.set()
    wait_until_anchored(stack.engine)

    for caller, writer in zip(callers, writers, strict=True):
        ids = [view.id for view in export(stack, caller.owner)]
        assert ids == writer.result()
        assert chain_tip(stack, caller.owner) == (len(ids), root_of(list(map(bytes.fromhex, ids))))
    assert "tasks_abandoned" not in worker.output()
    assert all(daemon.running for daemon in successors)


def test_sigterm_ends_workers_that_wait_for_a_hung_node_and_another_finishes_their_work(stack):
    write(stack, owner := new_owner(), 3)
    with Proxy(stack.rpc.url) as busy_node, Proxy(stack.rpc.url) as dead_node:
        patient = {"MOORLOG_RPC_TIMEOUT": 600, "MOORLOG_CLAIM_TIMEOUT": 5}
        sending, asking = busy_node.inject(hang, "sendTransaction"), dead_node.inject(hang)
        stack.spawn("beat")
        busy = stack.spawn("worker", env=patient | {"MOORLOG_RPC_URL": busy_node.url})
        starting = stack.spawn("worker", env=patient | {"MOORLOG_RPC_URL": dead_node.url})
        wait_for(lambda: sending.fired and asking.fired)
        terminate(busy, starting)
    assert "tasks_abandoned" in busy.output()
    assert chain_tip(stack, owner).size == 0

    anchor(stack)
    assert chain_tip(stack, owner).size == 3


def test_no_daemon_starts_on_another_releases_schema(stack):
    query(stack, "UPDATE alembic_version SET version_num = '9999'")
    for daemon in [stack.spawn(name) for name in ("worker", "beat", "api")]:
        assert daemon.wait(120) == 1
        assert daemon.output().endswith("is newer than this release: upgrade Moorlog\n")
