"""The time that a question takes, beside local Mem0. It reads CPU times from Linux's /proc."""

import copy
import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from solders.pubkey import Pubkey

from bench.recall.locomo import UNRELATED_HELD_OUT, Corpus
from bench.recall.mem0_process import local_mem0
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.proof.leaf import Draft
from moorlog.recall.ranking.models import Embedder
from moorlog.recall.ranking.vectors import Vectors
from moorlog.recall.search import Search
from moorlog.settings import RecallSettings
from tests.support.api import Api
from tests.support.deployment import Deployment
from tests.support.logs import new_owner, query, vault_of

SMALL, LARGE = 5_000, 50_000
ROUNDS, QUESTIONS_A_ROUND = 10, 20


def measure(stack: Deployment, settings: RecallSettings, corpus: Corpus) -> bool:
    drafts = [record.draft for record in corpus.records]
    logs = {size: _write_log(stack, drafts, size) for size in (SMALL, LARGE)}
    _embed(stack, settings, logs)
    contents = [draft.content for draft in islice(cycle(drafts), SMALL)]
    asked = [each.query for each in corpus.questions]
    asked = asked[:: max(len(asked) // (ROUNDS * QUESTIONS_A_ROUND), 1)]

    api = Api(stack, embedding_model=settings.embedding_model).ready()
    callers = {size: api.caller(owner) for size, owner in logs.items()}
    timed = partial(_timed, stack, api.process.pid)
    _report("cold, loading the model", timed(api.caller().recall, asked[:1]))
    for size, caller in callers.items():
        _report(f"cold, reading {size:,} memories", timed(caller.recall, asked[:1]))

    with (
        closing(Search(vault_of(stack), settings)) as search,
        local_mem0(stack.folder / "mem0", settings.embedding_model, contents) as mem0,
    ):
        sides: dict[str, Callable[[list[str]], Sequence[float]]] = {
            f"Mem0, {SMALL:,}": mem0,
            f"in process, {SMALL:,}": partial(timed, partial(search.recall, logs[SMALL])),
            f"over HTTP, {SMALL:,}": partial(timed, callers[SMALL].recall),
            f"over HTTP, {LARGE:,}": partial(timed, callers[LARGE].recall),
        }
        for side in sides.values():
            side(asked[-10:])
        # The sides take turns, so that they meet the same load.
        rounds = [asked[start::ROUNDS][:QUESTIONS_A_ROUND] for start in range(ROUNDS)]
        seconds = [[np.divide(side(each), len(each)) for side in sides.values()] for each in rounds]
    medians: np.ndarray = np.median(seconds, axis=0)
    for name, each in zip(sides, medians, strict=True):
        _report(f"warm, {name}", each)
    ratios = medians[0] / medians[1:3]
    for name, (wall, cpu) in zip(["in process", "over HTTP"], ratios, strict=True):
        print(f"faster than Mem0, {name}: {wall:.1f}× by the clock, {cpu:.1f}× in CPU time")
    stray = np.mean([bool(callers[LARGE].recall(each)) for each in UNRELATED_HELD_OUT])
    print(f"unrelated questions with a hit, all conversations in one log: {stray:.1%}")
    return bool((ratios[0] >= 4).all())


def _write_log(stack: Deployment, drafts: Sequence[Draft], size: int) -> Pubkey:
    """The conversations' turns, repeated as often as it takes."""
    owner: Pubkey = new_owner()
    import_records(vault_of(stack), (Record(owner, each) for each in islice(cycle(drafts), size)))
    return owner


def _embed(stack: Deployment, settings: RecallSettings, logs: dict[int, Pubkey]) -> None:
    """Store every vector, running the model once for each distinct text."""
    embedder, seconds = Embedder(settings.embedding_model), []
    known: dict[str, np.ndarray] = {}

    def embed_once(texts: Sequence[str]) -> np.ndarray:
        started, new = time.process_time(), list(set(texts) - known.keys())
        known.update(zip(new, embedder.embed(new), strict=True))
        seconds.append(time.process_time() - started)
        return np.array([known[text] for text in texts])

    thrifty = copy.copy(embedder)
    thrifty.embed = embed_once  # type: ignore[method-assign]
    for size, owner in logs.items():
        for start in range(0, size, 1_000):
            Vectors(vault_of(stack), thrifty).make(owner, range(start, start + 1_000))
    query(stack, "ANALYZE")
    print(f"embedding: {len(known) / sum(seconds):.0f} memories a second of CPU time")


def _timed(
    stack: Deployment, api_pid: int, recall: Callable[[str], object], questions: Iterable[str]
) -> tuple[float, float]:
    """Wall and CPU seconds. The CPU time is that of this process, the API and Postgres."""
    backends = query(stack, "SELECT pid FROM pg_stat_activity WHERE application_name = 'moorlog'")
    pids = [os.getpid(), api_pid, *(row.pid for row in backends)]
    wall, cpu = time.perf_counter(), _cpu_seconds(pids)
    for each in questions:
        recall(each)
    return time.perf_counter() - wall, _cpu_seconds(pids) - cpu


def _cpu_seconds(pids: Iterable[int]) -> float:
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def _report(label: str, seconds: Iterable[float]) -> None:
    wall, cpu = (f"{1000 * each:,.1f} ms" for each in seconds)
    print(f"{label}: {wall} by the clock, {cpu} of CPU")
