"""What other logs cost a sweep: a great many idle ones, or one with a huge backlog."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from solders.pubkey import Pubkey

from bench import data
from bench.lab import Lab, Stack
from bench.meters import median_ms, seconds, statements
from bench.results import Count, Figure, Findings, Target
from moorlog.anchoring.sweep import sweep
from moorlog.crypto.hashes import user_id_of
from moorlog.ops import metrics
from moorlog.ops.status import read_status
from tests.support.waiting import wait_for

_CHANGED = 100
_FEW = 1_000
# psycopg prepares a query at its sixth use, and Postgres may fix its plan five uses later.
_SWEEPS = 16  # half as many are enough for every statement to be prepared


def _rows_read(stack: Stack) -> int:
    """From the tables that grow. Backends report their share as they leave."""
    stack.context.engine.dispose()
    stack.engine.dispose()
    others = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND application_name = %s"
    wait_for(lambda: not stack.value(others, stack.database, "moorlog"))
    rows: int = stack.value(
        """
        SELECT CAST(sum(seq_tup_read + idx_tup_fetch) AS bigint) FROM pg_stat_user_tables
        WHERE relname IN ('users', 'data_keys', 'memories', 'logs', 'batches', 'appends')
        """
    )
    return rows


def _count_work(
    stack: Stack, owners: list[Pubkey], state: str, halfway: Callable[[], None] = lambda: None
) -> Findings:
    before = _rows_read(stack)
    for number in range(_SWEEPS):
        if number == _SWEEPS // 2:
            halfway()
        data.grow(stack, data.one_to_four(owners))
        with statements() as queries:
            sweep(stack.context)
        stack.rpc("local_advanceSlots", stack.chain.options.finality_depth)
    stack.anchor()
    _scrape(stack)
    rows = (_rows_read(stack) - before) / _SWEEPS / _CHANGED
    yield Count(f"rows read to write and anchor a user among idle ones, {state}", rows, 100)
    # Fewer than the users, so a query for each user can't pass.
    yield Count(f"queries in a sweep of {_CHANGED} users, {state}", len(queries), 85)


def _scrape(stack: Stack) -> None:
    with stack.engine.connect() as db:
        list(metrics.measure(db))


def _status(stack: Stack) -> None:
    read_status(stack.engine, stack.context.gateway, stack.program)


def idle(lab: Lab) -> Findings:
    with lab.stack() as crowded, lab.stack() as small, ExitStack() as running:
        owners = {stack: data.anchored_logs(stack, _CHANGED, 100) for stack in (crowded, small)}
        crowded.rest()
        data.add_idle_users(small, _FEW)
        crowd = partial(data.add_idle_users, crowded, lab.scale.idle_users)
        yield from _count_work(crowded, owners[crowded], "plans stale", halfway=crowd)
        crowded.rest()
        yield from _count_work(crowded, owners[crowded], "plans fresh")

        times: dict[Stack, list[float]] = {stack: [] for stack in owners}
        for stack in owners:
            stack.rest()
            running.enter_context(stack.workers())
        for _ in range(1 + 3 * lab.scale.repeats):
            for stack in owners:
                data.grow(stack, data.one_to_four(owners[stack]))
                times[stack].append(1000 * stack.time_to_land(stack.wake, _CHANGED))
                stack.drain()

        many, few = f"among {lab.scale.idle_users:,} idle", f"among {_FEW:,}"
        ours, theirs = (times[stack][1:] for stack in owners)  # the first opens connections
        work = f"sweep of {_CHANGED} changed users {many}"
        yield Figure("idle.sweep", work, "ms", ours, few, theirs, Target("within", 1.5))
        for name, read in (("metrics", _scrape), ("status", _status)):
            ours, theirs = ([median_ms(read, [(s,)] * 5) for _ in lab.repeats] for s in owners)
            yield Figure(f"idle.{name}", f"reading the {name} {many}", "ms", ours, few, theirs)


def backlog(lab: Lab) -> Findings:
    leaves, (whale,), left_out = lab.scale.leaves // 5, data.owners(1), 0
    with lab.stack() as stack:
        owners = data.anchored_logs(stack, _CHANGED, 100)

        def first_sweeps() -> list[float]:
            nonlocal left_out
            times = []
            for _ in lab.repeats:
                data.grow(stack, data.one_to_four(owners))
                times.append(1000 * seconds(sweep, stack.context))
                left_out += stack.value(
                    """
                    SELECT count(*) FROM users WHERE id <> %s AND leaf_count > (
                        SELECT max(to_count) FROM batches WHERE user_id = users.id
                        AND state <> 'sealed')
                    """,
                    user_id_of(whale),
                )
                stack.rpc("local_advanceSlots", stack.chain.options.finality_depth)
            return times

        alone = first_sweeps()
        data.grow(stack, {whale: leaves})
        beside = first_sweeps()
    work = f"sweep of {_CHANGED} users beside one log's backlog of {leaves:,}, in process"
    yield Figure("backlog", work, "ms", beside, "with no backlog", alone)
    yield Count("small logs that the first sweep left unsent, beside a backlog", left_out, 0)
