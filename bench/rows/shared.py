"""The shared ledger: a wide sweep, what idle users cost it, and a path in its map."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from solders.pubkey import Pubkey

from bench import crowd, data
from bench.baselines.plain import PlainDesign
from bench.crowd import Crowd, Sweep
from bench.lab import Lab, Stack
from bench.meters import follow, median_ms
from bench.results import Count, Figure, Findings, Target
from bench.rows.huge import MAX_MEGABYTES
from bench.rows.wide import one_sweep
from moorlog.chain.reading import read_ledger, tip_of
from moorlog.memory.ledger import prove_tip
from moorlog.proof.ledger import tag_of
from moorlog.store.ledger import maps

_CHANGED = 100
_FEW = 1_000
_PATHS = 500


def _each(sweeps: Sequence[Sweep], meter: str, per: float = 1) -> list[float]:
    return [each[meter] / per for each in sweeps]


def _wrong_tips(stack: Stack, owners: Sequence[Pubkey]) -> int:
    """By each one's path in the map, checked against the ledger on the chain."""
    ledger = tip_of(read_ledger(stack.context.gateway, stack.program, "finalized"))
    sql = "SELECT leaf_count, merkle_root FROM logs JOIN users ON id = user_id"
    wrong = 0
    with stack.vault.connect() as db:
        for owner in owners:
            tag = tag_of(stack.program.registry, owner)
            proof = prove_tip(db, tag, ledger.size)
            ours = stack.sql.execute(f"{sql} WHERE owner_pubkey = %s", [str(owner)]).fetchone()
            wrong += proof is None or proof.check(tag, ledger) != ours
    return wrong


def sweep(lab: Lab) -> Findings:
    busy = lab.shared(crowd.busy)
    stack, users = busy.stack, len(busy.owners)
    with lab.stack() as second_registry:
        plain = PlainDesign(stack, second_registry)
        with plain.worker() as worker:
            data.grow(stack, data.one_to_four(busy.owners))
            theirs = [one_sweep(stack, users, [worker], plain.wake, plain.drain)]
    stack.anchor()

    work = f"shared sweep of {users:,} changed users, trigger to landed"
    times = _each(busy.alone, "landed"), "the plain design", _each(theirs, "landed")
    yield Figure("shared.landed", work, "s", *times, Target("faster", 20))
    for meter, name in (("worker", "workers"), ("postgres", "Postgres")):
        work = f"shared sweep: CPU of {name} for each user"
        yield Figure(f"shared.{meter}", work, "ms", _each(busy.alone, meter, users / 1000))

    work, requests = "RPC requests for a shared sweep", _each(busy.alone, "requests")
    yield Figure("shared.requests", work, "", requests, target=Target("at_most", 20))
    yield Count(work, max(requests), 20)
    work, paid = "fee and rent for each user in a shared sweep", _each(busy.alone, "paid", users)
    # The limit is for a sweep of 10,000 users, who share one transaction's fee.
    limit = 10_000 / users
    yield Figure("shared.fee", work, "lamports", paid, target=Target("at_most", limit))
    yield Count(f"{work}, in lamports", max(paid), limit)
    yield Count("transactions in a shared sweep", max(_each(busy.alone, "instructions")), 1)
    wrong = _wrong_tips(stack, busy.owners)
    yield Count("tips in the ledger's map that differ from Postgres", wrong, 0)


def _few(lab: Lab) -> Crowd:
    return crowd.gather(lab.cleanup.enter_context(lab.stack("shared")), _FEW)


def idle(lab: Lab) -> Findings:
    busy, large, few = lab.shared(crowd.busy), lab.shared(crowd.large), lab.shared(_few)
    many = f"among {large.users:,} idle"
    among = crowd.sweeps(large.stack, busy.owners, lab.scale.repeats)
    work = f"shared sweep of {len(busy.owners):,} changed users {many}"
    times = _each(among, "landed"), "among none", _each(busy.alone, "landed")
    yield Figure("shared.idle.wide", work, "s", *times, Target("within", 2))
    yield Count(f"RPC requests for a {work}", max(_each(among, "requests")), 20)

    owners = {each.stack: data.anchored_logs(each.stack, _CHANGED, 100) for each in (large, few)}
    landed: dict[Stack, list[float]] = {stack: [] for stack in owners}
    with ExitStack() as running:
        for stack in owners:
            stack.rest()
            running.enter_context(stack.workers())
        for _ in range(1 + 3 * lab.scale.repeats):
            for stack in owners:
                data.grow(stack, data.one_to_four(owners[stack]))
                landed[stack].append(1000 * stack.time_to_land(stack.wake, 1))
                stack.drain()
    ours, theirs = (each[1:] for each in landed.values())  # the first opens connections
    work, beside = f"shared sweep of {_CHANGED} changed users {many}", f"among {_FEW:,}"
    yield Figure("shared.idle.narrow", work, "ms", ours, beside, theirs, Target("within", 1.5))

    wrong = _wrong_tips(large.stack, owners[large.stack])
    yield Count(f"tips in the map that differ from Postgres, {many}", wrong, 0)
    versions = large.stack.value("SELECT count(*) FROM ledger_map WHERE name = ''")
    yield Count("versions of the map that are kept", versions, maps.KEPT_VERSIONS)


def _path_ms(stack: Stack) -> float:
    owners = stack.sql.execute(
        """
        SELECT (SELECT owner_pubkey FROM users WHERE id > pivot ORDER BY id LIMIT 1)
        FROM (SELECT gen_random_uuid() AS pivot FROM generate_series(1, %s)) pivots
        """,
        [_PATHS],
    )
    tags = [tag_of(stack.program.registry, Pubkey.from_string(key)) for (key,) in owners if key]
    with stack.context.engine.connect() as db:
        return median_ms(prove_tip, [(db, tag, None) for tag in tags])


def path(lab: Lab) -> Findings:
    large, few = lab.shared(crowd.large), lab.shared(_few)
    pairs = [(_path_ms(large.stack), _path_ms(few.stack)) for _ in range(lab.scale.close_repeats)]
    ours, theirs = map(list, zip(*pairs, strict=True))
    work, beside = f"a path in a map of {large.users:,}", f"in a map of {_FEW:,}"
    yield Figure("shared.path", work, "ms", ours, beside, theirs, Target("within", 2))


def _flat(name: str, users: int, peak: float, at_a_tenth: float) -> Findings:
    work = f"peak memory of `{name}`, {users:,} users of a shared ledger"
    flat = Target("within", 1.5)
    yield Figure(f"shared.memory.{name}", work, "MB", [peak], "at a tenth", [at_a_tenth], flat)
    yield Count(f"{work}, in MB", peak, MAX_MEGABYTES)


def memory(lab: Lab) -> Findings:
    large, tenth = lab.shared(crowd.large), lab.shared(crowd.tenth)
    yield from _flat("worker", large.users, large.megabytes, tenth.megabytes)


def _recovery_peaks(lab: Lab, built: Crowd) -> dict[str, float]:
    """The two commands run side by side, since only their memory is measured."""
    with lab.empty_database() as url, ThreadPoolExecutor() as pool:
        commands = [
            built.stack.spawn("audit"),
            built.stack.spawn("restore", env={"MOORLOG_DATABASE_URL": url}),
        ]
        (_, audit), (_, restore) = pool.map(follow, commands)
    return {"audit": audit, "restore": restore}


def recovery(lab: Lab) -> Findings:
    large, tenth = lab.shared(crowd.large), lab.shared(crowd.tenth)
    at_a_tenth = _recovery_peaks(lab, tenth)
    for name, peak in _recovery_peaks(lab, large).items():
        yield from _flat(name, large.users, peak, at_a_tenth[name])
