"""Shared registries with many users. All are real: imported, and anchored by a worker."""

import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

from solders.pubkey import Pubkey

from bench import data
from bench.lab import Lab, Stack
from bench.meters import cpu_seconds, peak_megabytes
from bench.rows.wide import LONGEST_LOG, one_sweep
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import Draft
from moorlog.settings import Settings
from moorlog.store.database import connect

_USERS_AT_ONCE = 20_000
_IMPORTERS = 2
_SECONDS_BETWEEN_SWEEPS = 2

Sweep = dict[str, float]  # what each meter read


@dataclass(frozen=True)
class Crowd:
    """What it took one Celery worker to anchor `users` new logs of one short memory each."""

    stack: Stack
    users: int
    seconds: float
    cpu_seconds: float
    megabytes: float


@dataclass(frozen=True)
class Busy:
    """The logs that a wide sweep changes, and their sweeps while they had the ledger alone."""

    stack: Stack
    owners: list[Pubkey]
    alone: list[Sweep]


def sweeps(stack: Stack, owners: list[Pubkey], times: int) -> list[Sweep]:
    with stack.workers() as workers:
        measured = []
        for _ in range(times):
            data.grow(stack, data.one_to_four(owners))
            measured.append(one_sweep(stack, 1, workers, stack.wake, stack.follow_beat))
        return measured


def busy(lab: Lab) -> Busy:
    stack = lab.cleanup.enter_context(lab.stack("shared"))
    owners = data.anchored_logs(stack, lab.scale.changed_users, LONGEST_LOG)
    return Busy(stack, owners, sweeps(stack, owners, lab.scale.close_repeats))


def large(lab: Lab) -> Crowd:
    """It joins the busy logs, since a second set of those would take a minute to write."""
    return gather(lab.shared(busy).stack, lab.scale.idle_users)


def tenth(lab: Lab) -> Crowd:
    return gather(lab.cleanup.enter_context(lab.stack("shared")), lab.scale.idle_users // 10)


def gather(stack: Stack, users: int) -> Crowd:
    owners = list(map(bytes, data.owners(users)))
    pages = (owners[at : at + _USERS_AT_ONCE] for at in range(0, users, _USERS_AT_ONCE))
    with ProcessPoolExecutor(_IMPORTERS, get_context("spawn")) as pool:
        list(pool.map(partial(_import, stack.env), pages))
    stack.sql.execute("ANALYZE")
    with stack.workers() as (worker,):
        began, used = time.perf_counter(), cpu_seconds(worker)
        # `drain` alone would count the whole backlog five times a second.
        while stack.value("SELECT EXISTS (SELECT FROM appends)"):
            if not worker.running:
                raise worker.failure()
            stack.wake()
            time.sleep(_SECONDS_BETWEEN_SWEEPS)
        stack.drain()
        seconds, used = time.perf_counter() - began, cpu_seconds(worker) - used
        return Crowd(stack, users, seconds, used, peak_megabytes(worker))


def _import(env: dict[str, str], owners: list[bytes]) -> None:
    settings = Settings.of(env)
    engine = connect(settings.database_url)
    records = (Record(Pubkey(owner), Draft("old", b"{}")) for owner in owners)
    import_records(Vault.open(engine, settings), records)
    engine.dispose()
