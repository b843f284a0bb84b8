"""One huge log: importing it, folding it, and the memory that this takes."""

import shutil
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import cycle, islice, repeat
from uuid import UUID

from solders.pubkey import Pubkey

from bench import data
from bench.baselines.postgres import copy_seconds
from bench.lab import Lab, Stack
from bench.meters import follow, peak_megabytes, seconds
from bench.results import Count, Figure, Findings, Target
from moorlog.crypto.hashes import user_id_of

MAX_MEGABYTES = 300


@dataclass
class Log:
    """A log that `moorlog import` wrote and a worker anchored, and what each build of it took."""

    owner: Pubkey
    size: int
    stack: Stack = field(init=False)
    import_seconds: list[float] = field(default_factory=list)
    copy_seconds: list[float] = field(default_factory=list)
    fold_seconds: list[float] = field(default_factory=list)
    megabytes: dict[str, list[float]] = field(default_factory=lambda: {"worker": [], "import": []})

    @property
    def user_id(self) -> UUID:
        return user_id_of(self.owner)


def _build(lab: Lab, size: int, times: int) -> Log:
    log = Log(data.owners(1)[0], size)
    file = data.write_file(lab.folder() / "log.jsonl", repeat(log.owner, size))
    last = lab.cleanup.enter_context(ExitStack())
    for _ in range(times):
        last.close()
        log.stack = stack = last.enter_context(lab.stack())
        last.callback(shutil.rmtree, stack.archive)
        stack.rest()
        elapsed, peak = follow(stack.spawn("import", file))
        log.import_seconds.append(elapsed)
        log.megabytes["import"].append(peak)
        stack.rest()
        log.copy_seconds.append(copy_seconds(stack))
        stack.rest()
        with stack.workers() as (worker,):
            log.fold_seconds.append(seconds(_fold, stack, size))
            stack.drain()
            log.megabytes["worker"].append(peak_megabytes(worker))
    file.unlink()
    log.stack.rest()
    return log


def _fold(stack: Stack, size: int) -> None:
    for look in range(12_000):
        if stack.value("SELECT folded_count FROM logs") == size:
            return
        if look % 20 == 0:
            stack.wake()
        time.sleep(0.05)
    raise stack.processes[-1].failure("did not fold the log")


def huge_log(lab: Lab) -> Log:
    return _build(lab, lab.scale.leaves, lab.scale.repeats)


def import_(lab: Lab) -> Findings:
    log, share = lab.shared(huge_log), Target("share", 0.15)
    work = f"`import` of {log.size:,} memories"
    yield Figure("import", work, "s", log.import_seconds, "binary COPY", log.copy_seconds, share)

    size, owners, ours, theirs = log.size // 10, data.owners(log.size // 200), [], []
    file = data.write_file(lab.folder() / "mixed.jsonl", islice(cycle(owners), size))
    for _ in lab.repeats:
        with lab.stack() as stack:
            stack.rest()
            ours.append(follow(stack.spawn("import", file))[0])
            theirs.append(copy_seconds(stack))
    work = f"`import` of {size:,} memories of {len(owners):,} new owners, who take turns"
    yield Figure("import.mixed", work, "s", ours, "binary COPY", theirs, share)


def fold(lab: Lab) -> Findings:
    log = lab.shared(huge_log)
    yield Figure("fold", f"check, archive and fold {log.size:,} new leaves", "s", log.fold_seconds)
    stored = log.stack.value("SELECT count(*) FROM tiles")
    yield Count("rows of stored hashes for each 1,000 leaves", 1000 * stored / log.size, 4.5)


def _peaks(lab: Lab, log: Log) -> dict[str, list[float]]:
    _, audit = follow(log.stack.spawn("audit"))
    with lab.empty_database() as url:
        _, restore = follow(log.stack.spawn("restore", env={"MOORLOG_DATABASE_URL": url}))
    return log.megabytes | {"audit": [audit], "restore": [restore]}


def memory(lab: Lab) -> Findings:
    log = lab.shared(huge_log)
    tenth = _peaks(lab, _build(lab, log.size // 10, times=1))
    for name, peaks in _peaks(lab, log).items():
        work = f"peak memory of `{name}`, {log.size:,} memories"
        flat = Target("within", 1.5)
        yield Figure(f"memory.{name}", work, "MB", peaks, "at a tenth", tenth[name], flat)
        yield Count(f"{work}, in MB", max(peaks), MAX_MEGABYTES)
