"""Single writes: what one costs, and how long it waits to be anchored."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles
from uuid import UUID

from solders.pubkey import Pubkey

from bench import data
from bench.baselines.postgres import pgbench_ms
from bench.lab import Lab, Stack
from bench.meters import statements
from bench.results import Count, Figure, Findings, Target
from moorlog.crypto.hashes import user_id_of
from moorlog.memory import writing
from tests.support.waiting import wait_for

_RATE = 200
_USERS = 1_000
_SWEEP_INTERVAL = 5


def remember(lab: Lab) -> Findings:
    (owner,), duration, ours, theirs = data.owners(1), lab.scale.seconds // 4, [], []
    with lab.stack() as stack:
        writing.remember(stack.vault, owner, *data.memory())
        for _ in range(lab.scale.close_repeats):
            stack.rest()
            began, written = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - began) < duration:
                writing.remember(stack.vault, owner, *data.memory())
                written += 1
            ours.append(1000 * elapsed / written)
            stack.rest()
            theirs.append(pgbench_ms(stack, duration))
        writing.remember(stack.vault, owner, *data.memory())  # an idle connection is pinged first
        with statements() as queries:
            writing.remember(stack.vault, owner, *data.memory())
    work = "`remember`, in process, one client"
    yield Figure("remember", work, "ms", ours, "pgbench", theirs, Target("share", 0.4))
    yield Count("queries for `remember`", len(queries), 1)


def _latencies(stack: Stack, owners: list[Pubkey], duration: int) -> list[float]:
    """Each write's wait, from when it was due until it is seen gone from the backlog."""
    waiting: dict[tuple[UUID, int], float] = {}

    def write() -> None:
        began, draw = time.monotonic(), random.Random(1)
        for number in range(_RATE * duration):
            due, owner = began + number / _RATE, draw.choice(owners)
            time.sleep(max(0, due - time.monotonic()))
            receipt = writing.remember(stack.vault, owner, *data.memory())
            waiting[user_id_of(owner), receipt.leaf_index] = due

    waits, deadline = [], time.monotonic() + duration + 120
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        while not writer.done() or waiting:
            assert time.monotonic() < deadline, "some writes were never anchored"
            written = set(waiting)
            backlog = stack.sql.execute("SELECT user_id, from_count FROM appends", binary=True)
            waits += [time.monotonic() - waiting.pop(each) for each in written - set(backlog)]
            time.sleep(0.1)
        writer.result()
    return waits


def latency(lab: Lab) -> Findings:
    with lab.stack() as stack:
        owners = data.anchored_logs(stack, _USERS, 100)
        stack.rest()
        with stack.workers():
            beat = stack.spawn("beat", env={"MOORLOG_SWEEP_INTERVAL": _SWEEP_INTERVAL})
            wait_for(beat.output)
            runs = [_latencies(stack, owners, lab.scale.seconds) for _ in lab.repeats]
    chain = stack.chain.options
    floor = [_SWEEP_INTERVAL + chain.finality_depth * chain.slot_seconds]
    work = f"write to finalized, p99, {_RATE} writes a second over {_USERS:,} users"
    p99 = [quantiles(waits, n=100)[-1] for waits in runs]
    yield Figure("latency", work, "s", p99, "sweep interval + finality", floor, Target("over", 2))
