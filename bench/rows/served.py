"""Writing over HTTP: batches, a tenant's many users, and keys."""

import asyncio
import random
import time
from collections.abc import Iterator
from itertools import cycle, islice
from statistics import median

import click
from msgspec.json import decode, encode

from bench import data
from bench.baselines import release
from bench.baselines.postgres import pgbench_ms
from bench.client import Request, connect, send_all
from bench.lab import Lab, Stack
from bench.results import Count, Figure, Findings, Target
from moorlog.auth import tenants
from moorlog.memory import writing
from moorlog.protocol.fields import MAX_BATCH, NewMemory, check_batch
from tests.support.api import Api, Caller

_BATCH = 100
_CLIENTS = 64
_SMALL_LOG = 100
_CALLS = 50
# One owner makes all the requests of some rows, and would be over the default.
_RATE_LIMIT = 1_000_000


def _new(**fields: str) -> dict[str, object]:
    content, metadata = data.memory()
    return {"content": content, "metadata": metadata, **fields}


def _stored(stack: Stack) -> int:
    return int(stack.value("SELECT count(*) FROM memories"))


def batch(lab: Lab) -> Findings:
    duration, ours, theirs, acknowledged = lab.scale.seconds // 4, [], [], 0
    with lab.stack() as stack:
        url, token, _ = Api(stack, rate_limit=_RATE_LIMIT).ready().caller()
        bodies = (encode({"memories": [_new() for _ in range(_BATCH)]}) for _ in range(20))
        requests = cycle([Request("/v1/memories/batch", token, body) for body in bodies])
        acknowledged += _BATCH * send_all(url, islice(requests, 20), 1)[0]
        for _ in lab.repeats:
            stack.rest()
            sent, elapsed = send_all(url, requests, 1, duration)
            acknowledged += _BATCH * sent
            ours.append(1000 * elapsed / (_BATCH * sent))
            stack.rest()
            theirs.append(pgbench_ms(stack, duration))
        wrong = abs(_stored(stack) - acknowledged)
    work = f"batches of {_BATCH} over HTTP, one client, for each memory"
    yield Figure("batch", work, "ms", ours, "pgbench", theirs, Target("faster", 2))
    yield Count("memories of batches that were lost or stored twice", wrong, 0)


def tenant(lab: Lab) -> Findings:
    if not release.is_in_history():
        click.echo(f"Skipped: this shallow clone lacks {release.NAME}.", err=True)
        return
    users, duration = lab.scale.changed_users, lab.scale.seconds / 3
    bodies = [encode(_new()) for _ in range(users)]
    with lab.stack() as stack, release.released_api(lab, data.owners(users)) as released:
        url, service_key = Api(stack).ready().url, tenants.create(stack.vault, "bench").key
        named = [Request("/v1/memories", service_key, it, f"u_{n}") for n, it in enumerate(bodies)]
        keyed = [Request("/v1/memories", *it) for it in zip(released.api_keys, bodies, strict=True)]
        sides = [(stack, url, named), (released.stack, released.url, keyed)]
        # Each user's first write makes their log, and fills the process's caches.
        acknowledged = [send_all(at, iter(requests), _CLIENTS)[0] for _, at, requests in sides]
        times: list[list[float]] = [[], []]
        for _ in lab.repeats:
            for side, (deployment, at, requests) in enumerate(sides):
                deployment.rest()
                sent, elapsed = send_all(at, _at_random(requests), _CLIENTS, duration)
                acknowledged[side] += sent
                times[side].append(1000 * elapsed / sent)
        wrong = abs(_stored(stack) - acknowledged[0])
    work = f"{_CLIENTS} clients write over HTTP to {users:,} users of a tenant, for each memory"
    beside = f"{release.NAME}, with a key for each user"
    yield Figure("tenant", work, "ms", times[0], beside, times[1], Target("faster", 2))
    yield Count("memories of grouped writes that were lost or stored twice", wrong, 0)


def _at_random(requests: list[Request]) -> Iterator[Request]:
    draw = random.Random(1)
    while True:
        yield draw.choice(requests)


def _keyed_log(api: Api, size: int) -> Caller:
    """Each of its memories has a key of its own."""
    (owner,) = data.owners(1)
    for start in range(0, size, MAX_BATCH):
        numbers = range(start, size)[:MAX_BATCH]
        memories = check_batch([NewMemory(*data.memory(), key=f"fact-{n}") for n in numbers])
        writing.store(api.stack.vault, writing.Request(owner, memories))
    caller: Caller = api.caller(owner)
    return caller


async def _put_and_get(caller: Caller, size: int) -> tuple[float, float, int]:
    """The median milliseconds of each, and how many gets did not give just what was put."""
    puts, gets, wrong, token = [], [], 0, str(caller.token)
    async with connect(caller.url) as send:
        for number in random.Random(1).sample(range(size), _CALLS):
            put = Request("/v1/memories", token, encode(_new(key=f"fact-{number}")))
            began = time.perf_counter()
            receipt = await send(put)
            between = time.perf_counter()
            page = await send(Request(f"/v1/memories?key=fact-{number}&live=true", token))
            gets.append(time.perf_counter() - between)
            puts.append(between - began)
            wrong += [view["id"] for view in decode(page)["memories"]] != [decode(receipt)["id"]]
    return 1000 * median(puts), 1000 * median(gets), wrong


def key(lab: Lab) -> Findings:
    size, long, short = lab.scale.leaves // 10, [], []
    with lab.stack() as one, lab.stack() as other:
        apis = [Api(stack, rate_limit=_RATE_LIMIT).ready() for stack in (one, other)]
        long_log = _keyed_log(apis[0], size)
        for _ in range(lab.scale.close_repeats):
            short_log = _keyed_log(apis[1], _SMALL_LOG)
            one.rest()
            other.rest()
            long.append(asyncio.run(_put_and_get(long_log, size)))
            short.append(asyncio.run(_put_and_get(short_log, _SMALL_LOG)))
    for place, call in enumerate(["put", "get"]):
        work, beside = f"{call} by key over HTTP, on a log of {size:,}", f"on a log of {_SMALL_LOG}"
        ours, theirs = ([float(run[place]) for run in runs] for runs in (long, short))
        yield Figure(f"key.{call}", work, "ms", ours, beside, theirs, Target("within", 2))
    yield Count("wrong answers to a get by key", sum(wrong for *_, wrong in long + short), 0)
