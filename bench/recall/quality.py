"""How much ranked recall finds, and how often it answers a message that concerns no memory."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from statistics import mean

from solders.pubkey import Pubkey

from bench.recall import data
from bench.recall.data import Trial
from bench.recall.report import Row, Setting
from moorlog.memory import reading
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.memory.selecting import Selection
from moorlog.proof.leaf import draft
from moorlog.recall.ranking.floor import Floor
from moorlog.recall.ranking.models import Models
from moorlog.recall.ranking.ranker import Ranker

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
# The weights of the ranking were fitted to this many conversations, and checked on the rest.
FITTED = 3
_QUICK_SIZE = 12


class _Asker:
    def __init__(self, setting: Setting, models: Models) -> None:
        self._vault, self._size = setting.stack.vault, _QUICK_SIZE if setting.is_quick else None
        self._ranker = Ranker(self._vault, setting.settings, models)
        self.close = self._ranker.close

    def found(self, trial: Trial, limit: int) -> list[float]:
        """For each question, the percentage of its answers that are among the first hits."""
        owner = self._log_of(trial)
        return [
            100 * len(answers & self._labels(owner, query, limit)) / len(answers)
            for query, answers in trial.questions[: self._size]
        ]

    def strays(self, trials: Sequence[Trial]) -> float:
        """The percentage of unrelated messages that get a hit."""
        logs = [(self._log_of(trial), trial.unrelated[: self._size]) for trial in trials]
        return 100 * mean(bool(self._labels(log, it, 1)) for log, asked in logs for it in asked)

    def everyday(self, name: str, trials: Sequence[Trial]) -> Row:
        found = [share for trial in trials for share in self.found(trial, 3)]
        strays = self.strays(trials)
        result = f"{mean(found):.0f}, with {strays:.0f}%"
        is_met = mean(found) >= 75 and strays <= 20
        return Row(f"{name} ({len(found)} facts)", result, "75, with at most 20%", is_met)

    def _log_of(self, trial: Trial) -> Pubkey:
        """The same owner for the same memories, so that the parts of a run embed them once."""
        owner = Pubkey(sha256(repr(trial.memories).encode()).digest())
        if not reading.count(self._vault, owner):
            memories = list(trial.memories.items())[: self._size]
            drafts = (draft(content, {"label": label}) for label, content in memories)
            import_records(self._vault, [Record(owner, each) for each in drafts])
        return owner

    def _labels(self, owner: Pubkey, query: str, limit: int) -> set[str]:
        page = self._ranker.recall(owner, query, limit, Selection())
        assert not page.unembedded
        return {hit.metadata["label"] for hit in page.hits}


def measure(setting: Setting) -> Iterator[Row]:
    with closing(_Asker(setting, Models.load(setting.settings))) as asker:
        conversations = data.conversations(setting.folder)
        yield _conversations(asker, conversations, "LoCoMo recall@10", 79)
        strays = asker.strays(conversations)
        yield Row("Unrelated questions that get a hit in a LoCoMo log", f"{strays:.0f}%")

        name = "Everyday hit@3, with unrelated messages that hit: the first set"
        yield asker.everyday(name, data.everyday(False)[:1])
        for is_later, use in (False, "all that set the floors"), (True, "later sets"):
            trials = data.everyday(is_later)
            english = [trial for trial in trials if trial.language == "en"]
            others = [trial for trial in trials if trial.language != "en"]
            yield asker.everyday(f"The same, {use}: en", english)
            languages = ", ".join(trial.language for trial in others)
            yield asker.everyday(f"The same, {use}: {languages}", others)

        paragraphs = data.paragraphs(setting.folder)
        within = {name: mean(asker.found(trial, 3)) for name, trial in paragraphs.items()}
        result = _by_language(within)
        yield Row("XQuAD hit@3, in each language", result, "90", min(within.values()) >= 90)
        across = {
            name: mean(asker.found(trial._replace(memories=paragraphs["en"].memories), 3))
            for name, trial in paragraphs.items()
            if name != "en"
        }
        result = _by_language(across)
        yield Row("XQuAD hit@3, asked of the English log", result, "85", min(across.values()) >= 85)


def measure_reranked(setting: Setting) -> Iterator[Row]:
    name = setting.settings.reranker_model or RERANKER
    models = Models.load(setting.settings.model_copy(update={"reranker_model": name}))
    with closing(_Asker(setting, models)) as asker:
        trials = data.conversations(setting.folder)
        for trial in trials:  # so that embedding is not timed
            asker.found(trial._replace(questions=trial.questions[:1]), 1)
        started, count = time.process_time(), sum(len(trial.questions) for trial in trials)
        yield _conversations(asker, trials, f"LoCoMo recall@10, with `{name}`", 83)
        if not setting.is_quick:
            seconds = (time.process_time() - started) / count
            yield Row("CPU time of such a question", f"{1000 * seconds:.0f} ms")


def try_floors(setting: Setting) -> Iterator[Row]:
    """For choosing MOORLOG_RECALL_FLOOR for a model of one's own."""
    models = Models.load(setting.settings.model_copy(update={"recall_floor": 0}))
    trials = [trial for trial in data.everyday(False) if trial.language == "en"]
    for hundredths in range(10, 95, 40 if setting.is_quick else 4):
        floor = hundredths / 100
        with closing(_Asker(setting, replace(models, floor=Floor(floor)))) as asker:
            row = asker.everyday(f"Hit@3, with unrelated hits, at {floor:.2f}", trials)
        yield Row(row.work, row.found)


def _conversations(asker: _Asker, trials: list[Trial], work: str, target: int) -> Row:
    shares = [asker.found(trial, 10) for trial in trials]
    whole, rest = (
        mean(share for log in logs for share in log) for logs in (shares, shares[FITTED:] or shares)
    )
    each = ", ".join(f"{mean(log):.1f}" for log in shares)
    result = f"{whole:.1f} (by conversation: {each}; without the first {FITTED}: {rest:.1f})"
    return Row(work, result, str(target), whole >= target)


def _by_language(results: dict[str, float]) -> str:
    return ", ".join(f"{name} {each:.0f}" for name, each in results.items())
