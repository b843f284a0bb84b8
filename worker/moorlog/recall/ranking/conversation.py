"""What a turn of a conversation gains from the turns around it. A fact in a list gains nothing.

Every array has one row for each memory of the space, in the order of the log.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moorlog.recall.ranking.blocks import Integers, Mask
from moorlog.recall.ranking.terms import Terms

Scores = NDArray[np.float64]

# A turn is about what the two on each side of it are about.
_NEAR = 2
# A word still counts for this much one turn further from where it was said, for seven turns.
_FADING = 0.85
_STEPS = 1, 2, 4
# How far from a question a conversation is taken to go on.
_REACH = 12
# How much of what its neighbours have, and it lacks, a turn gains.
_SHARED = 0.6
_REPLY = 0.25
_OTHER_SPEAKER = 0.1
# A turn with fewer terms than this, such as "Wow, thanks!", is less likely to hold an answer.
_FULL_LENGTH = 20
_BREVITY = 0.1


class Matches(NamedTuple):
    """How well each memory matches a question by itself."""

    own: Scores
    meaning: Scores
    words: Scores
    # What each of the question's terms adds to `words`.
    by_term: Iterable[Scores]


class Turns:
    def __init__(self, asks: Mask, speakers: Terms, lengths: Integers, is_eligible: Mask) -> None:
        """Lists of facts ask nothing, so a conversation is known by its questions.

        A turn is a question, one of the two memories after it, a memory between two questions, or
        one near a question that has a speaker's label.
        """
        rows = np.arange(len(asks))
        since = rows - np.maximum.accumulate(np.where(asks, rows, -np.inf))
        until = np.minimum.accumulate(np.where(asks, rows, np.inf)[::-1])[::-1] - rows
        follows, precedes = since <= _REACH, until <= _REACH
        is_turn = (since <= _NEAR) | follows & precedes | (speakers != 0) & (follows | precedes)
        self.is_turn: Mask = is_turn & is_eligible
        self._asks, self._speakers = asks, speakers
        self._brevity = np.log((_FULL_LENGTH + 1) / (lengths.clip(max=_FULL_LENGTH) + 1))

    def best_nearby(self, scores: Scores) -> Scores:
        """Each turn's best among itself and the turns near it. Other memories keep their own."""
        heard = np.where(self.is_turn, scores, -np.inf)
        for _ in range(_NEAR):
            heard = _spread(heard, 1)
        return np.where(self.is_turn, heard, scores)

    def shared(self, scores: Scores) -> Scores:
        return scores + _SHARED * (self.best_nearby(scores) - scores)

    def gain(self, matches: Matches, terms: Terms) -> Scores:
        is_turn = self.is_turn
        if not is_turn.any():
            return np.zeros(len(is_turn))
        covered = np.zeros(len(is_turn))
        for weights in matches.by_term:
            heard = weights * is_turn
            for step in _STEPS:
                heard = _spread(heard, step, _FADING**step)
            covered += heard
        asked = np.concat([[0], (matches.own * (self._asks & is_turn))[:-1]])
        gain = self.shared(matches.meaning) - matches.meaning
        gain += _SHARED * (covered - matches.words).clip(0)
        gain += _REPLY * (asked - matches.own).clip(0) - _BREVITY * self._brevity
        if (is_named := np.isin(self._speakers, terms) & is_turn).any():
            gain -= _OTHER_SPEAKER * ~is_named
        return np.where(is_turn, gain, 0)


def _spread(scores: Scores, step: int, fading: float = 1) -> Scores:
    spread, faded = scores.copy(), fading * scores
    np.maximum(spread[step:], faded[:-step], out=spread[step:])
    np.maximum(spread[:-step], faded[step:], out=spread[:-step])
    return spread
