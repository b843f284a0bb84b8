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
from moorlog.recall.ranking.bert import MAX_CHARACTERS, Bert, fetch
from moorlog.recall.ranking.converting import Floats, Weights
from moorlog.recall.ranking.examples import PERSONAL, PREDICATES
from moorlog.recall.ranking.floor import Calibration, Floor, FloorByKind
from moorlog.settings import RecallSettings

T = TypeVar("T")

# docs/recall.md says how these were chosen. A folder with a model's name counts as that model.
CALIBRATIONS = {
    "granite-embedding-107m-multilingual": Calibration(
        zero=0.5, general=0.32, personal=0.05, dwells_on_user=True
    ),
    "all-MiniLM-L6-v2": Calibration(general=0.32, personal=0.16),
    "paraphrase-multilingual-MiniLM-L12-v2": Calibration(general=0.42, personal=0.21),
}

_BERT_HEAD = ["pooler.dense", "classifier"]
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
        for row, tokens in self._bert.run([heads[place] for place in readable]):
            mean = tokens[self._pooled].mean(axis=0)
            vectors[readable[row]] = mean / np.linalg.norm(mean)
        return vectors

    def _can_read(self, text: str) -> bool:
        """To an English model, all Chinese sentences mean much the same."""
        letters = sum(map(str.isalpha, text))
        return letters > 0 and (self._is_multilingual or 2 * len(_LATIN.findall(text)) >= letters)


class Reranker:
    # Cross-encoders' logits span about -12 to 12, which a sigmoid would flatten to 0 or 1.
    _SPAN = 24

    def __init__(self, name: str) -> None:
        self._bert = Bert(name)
        weights = Weights(fetch(name, "model.safetensors"))
        is_roberta = "classifier.out_proj.bias" in weights
        names = ["classifier.dense", "classifier.out_proj"] if is_roberta else _BERT_HEAD
        self._head = [(weights[f"{each}.weight"], weights[f"{each}.bias"]) for each in names]
        if len(self._head[-1][1]) != 1:
            raise ValueError("it is not a cross-encoder with one output")

    def judge(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """How well each text answers its query, from 0 to 1."""
        (hidden, hidden_bias), (weight, bias) = self._head
        logits = np.zeros(len(pairs), np.float32)
        for place, tokens in self._bert.run([(_head(query), _head(text)) for query, text in pairs]):
            pooled = np.tanh(np.vecdot(hidden, tokens[0]) + hidden_bias)
            logits[place] = weight[0] @ pooled + bias[0]
        verdicts: Floats = (0.5 + logits / self._SPAN).clip(0, 1)
        return verdicts


@dataclass(frozen=True)
class Models:
    embedder: Embedder
    reranker: Reranker | None
    calibration: Calibration
    floor: Floor
    # The direction that is taken out of a question's vector, and the mean vector of questions about
    # the user. Both are zero unless the model dwells on the user.
    ignored: Floats
    typical: Floats

    @classmethod
    def load(cls, settings: RecallSettings) -> Self:
        name, reranker_name = settings.embedding_model, settings.reranker_model
        embedder = _load(Embedder, name, "MOORLOG_EMBEDDING_MODEL")
        known = CALIBRATIONS.get(Path(name).name, Calibration())
        if settings.recall_floor is not None:
            floor = Floor(settings.recall_floor)
        elif known.general is not None:
            floor = FloorByKind(known, embedder.embed)
        else:
            raise UnavailableError(
                "ranked recall knows no relevance floor for this MOORLOG_EMBEDDING_MODEL: "
                "set MOORLOG_RECALL_FLOOR"
            )
        reranker = None
        if reranker_name is not None:
            reranker = _load(Reranker, reranker_name, "MOORLOG_RERANKER_MODEL")
        ignored = typical = np.zeros(embedder.width, np.float32)
        if known.dwells_on_user:
            ignored, typical = _the_user(embedder), embedder.embed(PERSONAL).mean(axis=0)
        return cls(embedder, reranker, known, floor, ignored, typical)


def _the_user(embedder: Embedder) -> Floats:
    """The unit vector along which a sentence moves when "The user" is put before it."""
    named = embedder.embed([f"The user {each}" for each in PREDICATES])
    moved = (named - embedder.embed([each.capitalize() for each in PREDICATES])).mean(axis=0)
    direction: Floats = moved / np.linalg.norm(moved)
    return direction


def _head(text: str) -> str:
    """A question may hold a lone surrogate, which the tokenizer would refuse."""
    return text[:MAX_CHARACTERS].encode(errors="ignore").decode()


def _load(kind: Callable[[str], T], name: str, setting: str) -> T:
    try:
        return kind(name)
    except Exception as error:  # the hub, the disk and three file formats each fail in their way
        raise UnavailableError(
            f"ranked recall can't load its model ({type(error).__name__}): set {setting} to a BERT "
            "or an XLM-RoBERTa in safetensors, by its name on a hub that the server can reach, or "
            "its absolute path"
        ) from error
