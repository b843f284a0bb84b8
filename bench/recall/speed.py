"""The time that a question takes: warm, beside local Mem0, and cold, beside release 0.1."""

import copy
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from statistics import median
from typing import Any

import msgspec
import numpy as np
import psutil
from solders.pubkey import Pubkey

from bench.baselines import release
from bench.data import owners
from bench.lab import Stack
from bench.recall import data
from bench.recall.mem0_process import local_mem0
from bench.recall.report import Row, Setting
from moorlog.auth import api_keys
from moorlog.dev.environment import inherited_env
from moorlog.recall.ranking.entries import Entries
from moorlog.recall.ranking.models import Embedder
from moorlog.recall.search import Search
from tests.support.api import Api, Caller
from tests.support.waiting import wait_for

ROUNDS, QUESTIONS_A_ROUND = 10, 20

# `_embed`, in the words of release 0.1.
_EMBED_RELEASED = """
import sys
from functools import cache
import numpy as np
from solders.pubkey import Pubkey
from moorlog.cli.opening import open_vault
from moorlog.memory.ranking.models import Embedder
from moorlog.memory.ranking.vectors import Vectors
from moorlog.settings import RecallSettings, VaultSettings

embedder = Embedder(RecallSettings.of({}).embedding_model)
once = cache(lambda text, embed=embedder.embed: embed([text])[0])
embedder.embed = lambda texts: np.array(list(map(once, texts)))
vectors = Vectors(open_vault(VaultSettings.load()), embedder)
vectors.make(Pubkey.from_string(sys.argv[1]), range(int(sys.argv[2])))
"""


def measure(setting: Setting) -> Iterator[Row]:
    stack, settings = setting.stack, setting.settings
    trials = data.conversations(setting.folder)
    turns = [content for trial in trials for content in trial.memories.values()]
    asked = [each.query for trial in trials for each in trial.questions]
    asked = asked[:: max(len(asked) // (ROUNDS * QUESTIONS_A_ROUND), 1)]
    small, large = 5_000, 50_000
    if setting.is_quick:
        small, large, turns, asked = 200, 5_000, turns[:200], asked[:ROUNDS]

    logs = dict(zip((small, large), owners(2), strict=True))
    for size, owner in logs.items():
        _import(stack, owner, turns, size)
    rate = _embed(stack, settings.embedding_model, logs)
    stack.rest()

    api = Api(stack).ready()
    idle = psutil.Process(api.process.pid).memory_info().rss
    loading = _timed(_load_model, [api.caller()])
    added = psutil.Process(api.process.pid).memory_info().rss - idle
    with (
        closing(Search(stack.vault, settings)) as search,
        local_mem0(
            stack.folder / "mem0", settings.embedding_model, list(islice(cycle(turns), small))
        ) as mem0,
    ):
        sides: list[Callable[[list[str]], float]] = [
            mem0,
            partial(_timed, partial(search.recall, logs[small])),
            *(partial(_timed, api.caller(owner).recall) for owner in logs.values()),
        ]
        for side in sides:
            side(asked[-10:])
        # The sides take turns, so that they meet the same load.
        rounds = [asked[start::ROUNDS][:QUESTIONS_A_ROUND] for start in range(ROUNDS)]
        seconds = [[side(each) / len(each) for side in sides] for each in rounds]
    api.process.stop()
    theirs, ours, served, served_large = np.median(seconds, axis=0)
    yield _beside(f"A warm question, {small:,} memories, in process", ours, "Mem0", theirs, 7)
    yield _beside("The same, over HTTP with an API key", served, "Mem0", theirs)
    yield Row(f"A warm question, {large:,} memories, over HTTP", _time(served_large))
    yield _cold(setting, logs[large], turns, large, asked[0])
    yield Row("Loading the model, in each API process", f"{_time(loading)}, {added / 1e6:.0f} MB")
    yield Row("Embedding, on one core", f"{rate:.0f} passages a second")


def _cold(setting: Setting, owner: Pubkey, turns: list[str], size: int, query: str) -> Row:
    """Each question goes to a new API process, which has loaded its model and read no log."""

    def first_question(stack: Stack, key: str, others_key: str) -> float:
        api = Api(stack).ready()
        _load_model(Caller(api.url, others_key))
        started = time.perf_counter()
        answer = Caller(api.url, key).post("/v1/recall", query=query).json()
        seconds = time.perf_counter() - started
        api.process.stop()
        assert answer["hits"] and not answer.get("unembedded"), answer
        return seconds

    work, lab = f"The first question about {size:,} memories, embedded before", setting.lab
    both = [owner, *owners(1)]
    keys = [api_keys.create(setting.stack.vault, each).key for each in both]
    ours = partial(first_question, setting.stack, *keys)
    if not release.is_in_history():
        return Row(work, _time(median(ours() for _ in lab.repeats)))
    with release.released_api(lab, both) as old:
        _import(old.stack, owner, turns, size)
        command = [sys.executable, "-P", "-c", _EMBED_RELEASED, str(owner), str(size)]
        subprocess.run(command, env=inherited_env() | old.stack.env, check=True)
        old.stack.rest()
        seconds = [(ours(), first_question(old.stack, *old.api_keys)) for _ in lab.repeats]
    now, before = np.median(seconds, axis=0)
    return _beside(work, now, release.NAME, before, 4)


def _import(stack: Stack, owner: Pubkey, turns: list[str], size: int) -> None:
    """The conversations' turns, repeated as often as it takes."""
    lines = (
        msgspec.json.encode({"owner": str(owner), "content": content, "metadata": {"turn": number}})
        for number, content in enumerate(islice(cycle(turns), size))
    )
    (file := stack.folder / f"{size}.jsonl").write_bytes(b"\n".join(lines))
    stack.spawn("import", file).finish()


def _embed(stack: Stack, model: str, logs: dict[int, Pubkey]) -> float:
    """Store every entry, running the model once for each distinct text. Gives texts a second."""
    embedder, seconds = Embedder(model), []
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
            Entries(stack.vault, thrifty).make(owner, range(start, min(start + 1_000, size)))
    return len(known) / sum(seconds)


def _load_model(caller: Caller) -> None:
    wait_for(lambda: caller.post("/v1/recall", query="loaded?").is_success, 200, "the model")


def _timed(work: Callable[[Any], object], inputs: Iterable[object]) -> float:
    started = time.perf_counter()
    for each in inputs:
        work(each)
    return time.perf_counter() - started


def _beside(work: str, ours: float, name: str, theirs: float, target: int = 0) -> Row:
    result = f"{_time(ours)}: {theirs / ours:.1f}× as fast as {name}, at {_time(theirs)}"
    return Row(work, result, f"{target}×" if target else "", theirs / ours >= target)


def _time(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
