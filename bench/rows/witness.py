"""A new witness, catching up with the ledger of a crowd through the real API."""

import json
import resource
from typing import NamedTuple

from bench import crowd
from bench.crowd import Crowd
from bench.lab import Lab
from bench.meters import follow
from bench.results import Count, Figure, Findings, Target
from bench.rows.huge import MAX_MEGABYTES
from tests.support.api import Api


class _Replay(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    unchecked: int


def _children_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _replay(lab: Lab, users: Crowd) -> _Replay:
    api = Api(users.stack).ready()
    try:
        options = ["--url", api.url, "--dir", lab.folder(), "--once", "--json"]
        used, process = _children_cpu_seconds(), users.stack.spawn("witness", *options)
        seconds, megabytes = follow(process)
        used = _children_cpu_seconds() - used
    finally:
        api.process.stop()
    report = json.loads(process.output().splitlines()[-1])
    unchecked = max(report["ledgerSize"], users.users) - report["replayed"]
    return _Replay(seconds, used, megabytes, unchecked)


def witness(lab: Lab) -> Findings:
    """The large ledger also holds the wide sweeps' entries, which count against the witness."""
    tenth, large = lab.shared(crowd.tenth), lab.shared(crowd.large)
    small, ours = _replay(lab, tenth), _replay(lab, large)
    work, no_slower = f"the witness's replay of {large.users:,} users", Target("faster", 1)
    worker = "the worker, anchoring them"
    yield Figure("shared.witness", work, "s", [ours.seconds], worker, [large.seconds], no_slower)
    yield Figure(
        "shared.witness.cpu",
        f"{work}, in CPU time",
        "s",
        [ours.cpu_seconds],
        worker,
        [large.cpu_seconds],
        no_slower,
    )
    work, flat = f"peak memory of the witness at {large.users:,} users", Target("within", 1.5)
    peaks = [ours.megabytes], "at a tenth", [small.megabytes]
    yield Figure("shared.witness.memory", work, "MB", *peaks, flat)
    yield Count(f"{work}, in MB", ours.megabytes, MAX_MEGABYTES)
    yield Count("entries that the witness left unchecked", small.unchecked + ours.unchecked, 0)
