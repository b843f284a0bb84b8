"""A question, in the form that is searched with."""

from typing import NamedTuple

import numpy as np

from moorlog.memory.selecting import Selection
from moorlog.recall.ranking.converting import Floats
from moorlog.recall.ranking.floor import Floor
from moorlog.recall.ranking.models import Models
from moorlog.recall.ranking.passages import parts_of
from moorlog.recall.ranking.terms import Terms, terms_asked, terms_of
from moorlog.recall.substring import fold


class Part(NamedTuple):
    text: str
    terms: Terms
    # The relevance that some memory must reach, for this part to count as related to the log.
    floor: float


class Question:
    def __init__(self, models: Models, query: str, selection: Selection, floor: Floor) -> None:
        self.selection = selection
        self.likeness = models.calibration.likeness
        self.floor = floor
        texts = parts_of(query)
        whole, ignored = models.embedder.embed(texts), models.ignored
        asked = np.vstack([whole, models.typical])
        # One for each part, and last that of a typical question.
        self.vectors: Floats = asked - np.outer(np.vecdot(asked, ignored), ignored)
        self.parts = [
            Part(text, terms_asked(fold(text)), floor.of(text, vector))
            for text, vector in zip(texts, whole, strict=True)
        ]
        self.terms: Terms = np.unique(np.concat([part.terms for part in self.parts]))
        # What a literal match must hold. A lone stop word, such as "no", matches nothing.
        phrase = fold(query).strip()
        self.phrase = None if phrase.isalpha() and not terms_of(phrase) else phrase
