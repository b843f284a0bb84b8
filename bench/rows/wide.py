"""Sweeps of many small logs, by real Celery workers."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence

from solders.keypair import Keypair
from solders.pubkey import Pubkey

from bench import data
from bench.baselines.plain import PlainDesign
from bench.lab import Lab, Stack
from bench.meters import cpu_seconds
from bench.results import Count, Figure, Findings, Target
from moorlog.chain.reading import read_user_commits, tip_of
from moorlog.dev.process import Process
from tests.support.waiting import wait_for

LONGEST_LOG = 100
_PAYERS = 4
_CPU_METERS = {"worker": "workers", "postgres": "Postgres", "redis": "Redis", "chain": "the chain"}


def many_logs(lab: Lab) -> tuple[Stack, list[Pubkey]]:
    stack = lab.cleanup.enter_context(lab.stack())
    return stack, data.anchored_logs(stack, lab.scale.changed_users, LONGEST_LOG)


def one_sweep(
    stack: Stack,
    commits: int,
    workers: Sequence[Process],
    wake: Callable[[], None],
    drain: Callable[[], None],
) -> dict[str, float]:
    """The clock stops at the last landing. All else is counted until the books are closed."""
    services, payer = stack.services, stack.keys.authority.pubkey()

    def read_meters() -> dict[str, float]:
        return dict(
            worker=cpu_seconds(*workers),
            postgres=cpu_seconds(services.postgres.process),
            redis=cpu_seconds(services.redis.process),
            chain=cpu_seconds(services.chain.process),
            **stack.rpc("local_activity"),
        )

    stack.rest()
    funds = stack.rpc("getBalance", payer)["value"]
    before = read_meters()
    landed = stack.time_to_land(wake, commits)
    drain()
    used = {meter: now - before[meter] for meter, now in read_meters().items()}
    return used | {"landed": landed, "paid": funds - stack.rpc("getBalance", payer)["value"]}


def _wrong_tips(stack: Stack, anchored_by: Stack) -> int:
    logs = stack.sql.execute(
        "SELECT owner_pubkey, leaf_count, merkle_root FROM logs JOIN users ON id = user_id"
    ).fetchall()
    owners = [Pubkey.from_string(owner) for owner, _, _ in logs]
    accounts = read_user_commits(stack.context.gateway, anchored_by.program, owners, "finalized")
    return sum(tip_of(account) != log[1:] for account, log in zip(accounts, logs, strict=True))


def sweep(lab: Lab) -> Findings:
    stack, owners = lab.shared(many_logs)
    users, ours, theirs = len(owners), [], []
    with lab.stack() as second_registry:
        plain = PlainDesign(stack, second_registry)
        with stack.workers() as workers, plain.worker() as plain_worker:
            for _ in range(lab.scale.close_repeats):
                data.grow(stack, data.one_to_four(owners))
                ours.append(one_sweep(stack, users, workers, stack.wake, stack.drain))
                theirs.append(one_sweep(stack, users, [plain_worker], plain.wake, plain.drain))
        wrong_tips = _wrong_tips(stack, stack) + _wrong_tips(stack, second_registry)

    def figure(
        meter: str, work: str, unit: str, target: Target | None = None, per: float = 1
    ) -> Figure:
        mine, other = ([each[meter] / per for each in side] for side in (ours, theirs))
        return Figure(f"sweep.{meter}", work, unit, mine, "the plain design", other, target)

    work = f"sweep of {users:,} changed users, trigger to all landed"
    yield figure("landed", work, "s", Target("faster", 10))
    for meter, name in _CPU_METERS.items():
        yield figure(meter, f"wide sweep: CPU of {name} for each user", "ms", per=users / 1000)
    work = "RPC requests for each user anchored, wide sweep"
    yield (requests := figure("requests", work, "", Target("at_most", 0.15), per=users))
    yield Count(work, min(requests.ours), 0.15)
    yield Count("tips on the chain that differ from Postgres, in either design", wrong_tips, 0)
    work = f"sweep of {users:,} changed users, while beat has the worker settle twice a second"
    yield Figure("sweep.settling", work, "s", _sweeps_under_beat(lab))


def _sweeps_under_beat(lab: Lab) -> list[float]:
    (stack, owners), times = lab.shared(many_logs), []
    beat = stack.spawn("beat", env={"MOORLOG_SWEEP_INTERVAL": 3_600})
    wait_for(beat.output)
    with stack.workers() as workers:
        for _ in lab.repeats:
            data.grow(stack, data.one_to_four(owners))
            times.append(one_sweep(stack, len(owners), workers, stack.wake, stack.drain)["landed"])
    beat.stop()
    return times


def _logged(worker: Process, event: str, field: str) -> int:
    lines = (json.loads(line) for line in worker.output().splitlines() if line.startswith("{"))
    return sum(line[field] for line in lines if line["event"] == event)


def workers(lab: Lab) -> Findings:
    stack, owners = lab.shared(many_logs)
    payers = [Keypair() for _ in range(_PAYERS)]
    stack.rpc.fund([payer.pubkey() for payer in payers], 10**12)
    files = [stack.folder / f"payer-{number}.json" for number in range(_PAYERS)]
    for file, payer in zip(files, payers, strict=True):
        file.write_text(payer.to_json())
    began, times = stack.value("SELECT now()"), defaultdict(list)

    for count in (1, 2, 4):
        written, repeated = 0, 0.0
        settings = {"payer_keypairs": ",".join(map(str, files))}
        with stack.workers(count, concurrency=1, **settings) as started:
            for _ in lab.repeats:
                data.grow(stack, new := data.one_to_four(owners))
                written += sum(new.values())
                used = one_sweep(stack, len(owners), started, stack.wake, stack.drain)
                times[count].append(used["landed"])
                repeated += used["instructions"] - len(owners)
        shares = [_logged(worker, "submitted", "batches") for worker in started]
        repeated += abs(sum(shares) - len(owners) * lab.scale.repeats)
        repeated += abs(sum(_logged(w, "archived", "leaves") for w in started) - written)
        name = f"{count} one-process worker{'s' * (count > 1)}"
        work = f"sweep of {len(owners):,} by {name}, {_PAYERS} payers"
        yield Figure(f"workers.{count}", work, "s", times[count])
        work = "the same: the busiest worker's share of the commits"
        if count > 1:
            yield Figure(f"workers.{count}.share", work, "%", [100 * max(shares) / sum(shares)])
        yield Count(f"leaves archived twice, or commits signed twice, by {name}", repeated, 0)

    paid = stack.sql.execute(
        "SELECT count(*) FROM attempts WHERE signed_at > %s GROUP BY payer", (began,)
    ).fetchall()
    busiest = 100 * max(paid)[0] / sum(count for (count,) in paid)
    yield Count(f"% of transactions paid by the busiest of {_PAYERS} payers", busiest, 30)
    yield Count("tips on the chain that differ from Postgres", _wrong_tips(stack, stack), 0)
