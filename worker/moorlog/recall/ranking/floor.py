"""How relevant a memory must be to count as a hit, which depends on the kind of message.

"What's my editor?" is no closer to "Uses Neovim." than a question about volcanoes is to some fact
or other, so no one floor parts the two. But the first is plainly about the user. A model can tell
that in any language that it knows, from examples in one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from moorlog.recall.ranking.converting import Floats
from moorlog.recall.ranking.examples import GENERAL, PERSONAL, SMALL_TALK
from moorlog.recall.ranking.passages import asks

# A memory must be nearly as like a message as any small talk is.
_SMALL_TALK_MARGIN = 0.25
_KEYWORDS = 2


class Calibration(NamedTuple):
    """What is known of one model."""

    # The cosine that counts as no likeness at all. It brings all models to about one scale.
    zero: float = 0
    # The floors for a question of general knowledge, and for one about the user.
    general: float | None = None
    personal: float | None = None
    # Whether it takes any two texts that speak of "the user" to be alike.
    dwells_on_user: bool = False

    def likeness(self, cosines: Floats) -> Floats:
        return ((cosines - self.zero) / (1 - self.zero)).clip(-1).astype(np.float32, copy=False)


class Floor:
    """The same for every message."""

    # Once a memory has reached the floor, the message is known to be related, and others need less.
    slack = 0.08

    def __init__(self, usual: float) -> None:
        self.usual = usual

    def of(self, text: str, message: Floats) -> float:
        return self.usual

    def for_others(self, floor: float, best: float) -> float:
        """Where the best got in by a lowered floor, only those that come close to it follow."""
        return min(best, max(floor, self.usual)) - self.slack


class FloorByKind(Floor):
    slack = 0.1

    def __init__(self, known: Calibration, embed: Callable[[Sequence[str]], Floats]) -> None:
        assert known.general is not None and known.personal is not None
        super().__init__(known.general)
        self._known, self._floors = known, [known.general, known.personal]
        self._small_talk = embed(SMALL_TALK)
        general = np.concat([embed(GENERAL), self._small_talk]).mean(axis=0)
        personal = embed(PERSONAL).mean(axis=0)
        self._axis = personal - general
        self._ends = [general @ self._axis, personal @ self._axis]

    def of(self, text: str, message: Floats) -> float:
        """By where its vector lies on the line from the general examples to the personal ones."""
        if not message.any():
            return self.usual
        by_kind = np.interp(message @ self._axis, self._ends, self._floors)
        if len(text.split()) <= _KEYWORDS and not asks(text):
            # A few keywords are far from every sentence, and seldom say whose subject they are.
            by_kind = min(by_kind, np.mean(self._floors))
        like_small_talk = self._known.likeness(np.vecdot(self._small_talk, message)).max()
        return float(max(by_kind, like_small_talk - _SMALL_TALK_MARGIN))
