"""The embedding model and the reranker."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
import regex

from moorlog.errors import UnavailableError
from moorlog.recall.ranking.bert import MAX_CHARACTERS, Bert, Floats, fetch
from moorlog.settings import RecallSettings

T = TypeVar("T")

# What `python -m bench.recall floor` gives for each model. A folder of that name counts as it.
FLOORS = {"all-MiniLM-L6-v2": 0.32, "paraphrase-multilingual-MiniLM-L12-v2": 0.35}

_LATIN = regex.compile(r"\p{Latin}")


class Embedder:
    def __init__(self, name: str) -> None:
        pooling = json.loads(fetch(name, "1_Pooling/config.json").read_bytes())
        modes = [key for key, value in pooling.items() if value is True and "_mode_" in key]
        if modes not in (["pooling_mode_mean_tokens"], ["pooling_mode_cls_token"]):
            raise ValueError("it pools by neither the mean nor the first token")
        self._pooled = slice(1 if "cls" in modes[0] else None)
        self._bert = Bert(name)
        self._is_multilingual = self._bert.knows("署")
        self.width = self._bert.width
        # From the files, not the name, so that new weights under an old name are a new model.
        self.id = sha256(self._bert.digest + modes[0].encode()).digest()[:16]

    def embed(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each text, or zeros for one that the model can't read."""
        heads = list(map(_head, texts))
        readable = [place for place, head in enumerate(heads) if self._can_read(head)]
        vectors = np.zeros((len(texts), self.width), np.float32)
        for row, output in self._bert.run([heads[place] for place in readable]):
            mean = output.tokens[self._pooled].mean(axis=0)
            vectors[readable[row]] = mean / np.linalg.norm(mean)
        return vectors

    def _can_read(self, text: str) -> bool:
        """To an English model, all Chinese sentences mean much the same."""
        letters = sum(map(str.isalpha, text))
        return letters > 0 and (self._is_multilingual or 2 * len(_LATIN.findall(text)) >= letters)


class Reranker:
    # Cross-encoders' logits span about -12 to 12, which a plain sigmoid would flatten to 0 or 1.
    _TEMPERATURE = 4

    def __init__(self, name: str) -> None:
        self._bert = Bert(name)
        if len(self._bert.head.get("classifier.bias", ())) != 1:
            raise ValueError("it is not a cross-encoder with one output")

    def judge(self, query: str, texts: Sequence[str]) -> Floats:
        """How well each text answers the query, from 0 to 1."""
        weight, bias = self._bert.head["classifier.weight"], self._bert.head["classifier.bias"]
        logits = np.zeros(len(texts), np.float32)
        pairs = [(_head(query), _head(text)) for text in texts]
        for place, output in self._bert.run(pairs):
            logits[place] = weight[0] @ output.pooled + bias[0]
        verdicts: Floats = 1 / (1 + np.exp(-logits / self._TEMPERATURE))
        return verdicts


@dataclass(frozen=True)
class Models:
    embedder: Embedder
    reranker: Reranker | None
    floor: float

    @classmethod
    def load(cls, settings: RecallSettings) -> Self:
        name, reranker_name = settings.embedding_model, settings.reranker_model
        embedder = _load(Embedder, name, "MOORLOG_EMBEDDING_MODEL")
        floor = settings.recall_floor
        if floor is None and (floor := FLOORS.get(Path(name).name)) is None:
            raise UnavailableError(
                "ranked recall knows no relevance floor for this MOORLOG_EMBEDDING_MODEL: "
                "set MOORLOG_RECALL_FLOOR"
            )
        if reranker_name is None:
            return cls(embedder, None, floor)
        return cls(embedder, _load(Reranker, reranker_name, "MOORLOG_RERANKER_MODEL"), floor)


def _head(text: str) -> str:
    """A question may hold a lone surrogate, which the tokenizer would refuse."""
    return text[:MAX_CHARACTERS].encode(errors="ignore").decode()


def _load(kind: Callable[[str], T], name: str, setting: str) -> T:
    try:
        return kind(name)
    except Exception as error:  # the hub, the disk and three file formats each fail in their way
        raise UnavailableError(
            f"ranked recall can't load its model ({type(error).__name__}): set {setting} to a BERT "
            "in safetensors, by its name on a hub that the server can reach, or its absolute path"
        ) from error
