"""Scoring every memory of a space against a question. docs/recall.md gives the reasons."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from moorlog.memory import priority
from moorlog.recall.ranking.blocks import Integers, Mask
from moorlog.recall.ranking.conversation import Matches, Scores, Turns
from moorlog.recall.ranking.converting import Floats
from moorlog.recall.ranking.floor import Floor
from moorlog.recall.ranking.question import Question
from moorlog.recall.ranking.scanning import Scan
from moorlog.recall.ranking.terms import Terms

# BM25's parameters, at Anserini's defaults.
K1, B = 0.9, 0.4
_WORDS_IN_SCORE = 0.75
_WORDS_IN_RELEVANCE = 0.25
_LITERAL_BONUS = 0.25
# Some facts are close to any question about the user. This much of that is not counted.
_BLANDNESS = 0.5
_VERDICT_IN_SCORE = 0.7
# The most terms of a question that are looked for in the turns around a turn.
_CONTEXT_TERMS = 16


class Postings(NamedTuple):
    """Row by row: `passages[n]` holds `terms[n]`, `frequencies[n]` times."""

    terms: Terms
    passages: Integers
    frequencies: Integers


class Weights(NamedTuple):
    """Row by row: the question's term number `terms[n]` adds `weights[n]` to `passages[n]`."""

    terms: Integers
    passages: Integers
    weights: Scores


class Scored:
    """A row is a memory of the space. Other spaces have no say, not even in how rare a word is."""

    def __init__(self, question: Question, log: Scan) -> None:
        self.log = log
        self.indices = space = np.flatnonzero(log.is_in_space)
        self.is_embedded = log.is_embedded[space]
        self.gists, self.metadata = log.gists[space], log.metadata_hashes[space]
        self.passage_counts = log.passage_counts[space]
        self._firsts = np.cumsum(self.passage_counts) - self.passage_counts
        self._rows = np.repeat(np.arange(len(space)), self.passage_counts)
        is_kept = np.repeat(log.is_in_space, log.passage_counts)
        self._lengths, self._cosines = log.lengths[is_kept], log.cosines[is_kept]
        found = np.repeat(is_kept, log.found_counts)
        holders = np.repeat(np.arange(len(self._rows)), log.found_counts[is_kept])
        self._postings = Postings(log.found[found], holders, log.frequencies[found])
        self._is_eligible, self._is_literal = log.is_eligible[space], log.is_literal[space]
        lengths = self._best(self._lengths)
        self._turns = Turns(log.asks[space], log.speakers[space], lengths, self._is_eligible)
        self._blandness = self._blandness_of(question)

        by_part = [self._score(question, number) for number in range(len(question.parts))]
        self._own, scores, is_hit = map(np.array, zip(*by_part, strict=True))
        self.is_hit: Mask = np.logical_or.reduce(is_hit)
        # A memory is scored by the best of the question's parts that it is a hit for, if any is.
        counted = np.where(is_hit | ~self.is_hit, scores, -np.inf)
        self.parts: Integers = counted.argmax(axis=0)
        self.scores: Scores = counted.max(axis=0)

    def ranked(self, is_wanted: Mask) -> Integers:
        """Rows, best first, and among equals newest first."""
        rows = np.flatnonzero(is_wanted)
        return rows[np.argsort(self.scores[rows], kind="stable")[::-1]]

    def best_passage(self, row: int) -> int:
        own = self._own[self.parts[row], self._firsts[row] :]
        return int(own[: self.passage_counts[row]].argmax())

    def rescore(self, rows: list[int], verdicts: Floats) -> None:
        """Take in a reranker's verdicts. It read each turn alone, so turns share theirs."""
        own = np.zeros(len(self.scores))
        own[rows] = verdicts
        shared = self._turns.shared(own)[rows]
        self.scores *= 1 - _VERDICT_IN_SCORE
        self.scores[rows] += _VERDICT_IN_SCORE * shared

    def _score(self, question: Question, number: int) -> tuple[Scores, Scores, Mask]:
        """For one part of the question: each passage's score, each memory's, and the hits."""
        priority.give_way()
        part, cosines = question.parts[number], self._cosines[:, number]
        weights = bm25(part.terms, self._postings, self._lengths)
        words = np.bincount(weights.passages, weights.weights, len(cosines)).astype(np.float64)
        # Where either side has no vector, the cosine is exactly zero, and words must do alone.
        meaning = np.where(cosines == 0, 0, question.likeness(cosines)).astype(np.float64)
        relevance = np.where(cosines == 0, np.sqrt(words), meaning + _WORDS_IN_RELEVANCE * words)
        own = meaning + _WORDS_IN_SCORE * words - _BLANDNESS * self._blandness * (cosines != 0)

        matches = Matches(
            self._best(own), self._best(meaning), self._best(words), self._by_term(weights)
        )
        scores = matches.own + self._turns.gain(matches, part.terms)
        is_hit = self._passing(self._best(relevance), question.floor, part.floor)
        return own, scores + _LITERAL_BONUS * self._is_literal, is_hit

    def _blandness_of(self, question: Question) -> Scores:
        """How much closer than the others each passage is to a typical question. None for turns."""
        typical = self._cosines[:, -1]
        is_counted = (typical != 0) & ~self._turns.is_turn[self._rows]
        blandness = np.zeros(len(typical))
        if is_counted.any():
            likeness = question.likeness(typical[is_counted])
            blandness[is_counted] = likeness - likeness.mean()
        return blandness

    def _passing(self, relevance: Scores, rule: Floor, floor: float) -> Mask:
        is_hit = self._is_literal
        if (best := relevance[self._is_eligible].max(initial=-np.inf)) >= floor:
            enough = rule.for_others(floor, best)
            is_hit = is_hit | (self._turns.best_nearby(relevance) >= enough)
        return is_hit & self._is_eligible

    def _best(self, of_passages: np.ndarray) -> np.ndarray:
        """Each memory counts for as much as its best passage."""
        if len(of_passages) == len(self._firsts):
            return of_passages
        return np.maximum.reduceat(of_passages, self._firsts)

    def _by_term(self, found: Weights) -> Iterator[Scores]:
        terms, holders = np.unique(found.terms, return_counts=True)
        for term in terms[np.argsort(holders, kind="stable")[:_CONTEXT_TERMS]]:
            weights, where = np.zeros(len(self._firsts)), found.terms == term
            np.maximum.at(weights, self._rows[found.passages[where]], found.weights[where])
            yield weights


def bm25(terms: Terms, postings: Postings, lengths: Integers) -> Weights:
    """Scaled so that a passage of average length that holds each of the terms once scores 1.

    BM25 libraries build the corpus's statistics into their index, so each write would rebuild it.
    """
    is_asked = np.isin(postings.terms, terms)
    passages, counts = postings.passages[is_asked], postings.frequencies[is_asked]
    which = np.searchsorted(terms, postings.terms[is_asked])
    if not len(which):
        return Weights(which, passages, np.zeros(0))
    holding = np.bincount(which, minlength=len(terms))
    rarity = np.log1p((len(lengths) - holding + 0.5) / (holding + 0.5))
    damping = K1 * (1 - B + B * lengths[passages] / lengths.mean())
    saturated = counts * (K1 + 1) / (counts + damping)
    return Weights(which, passages, saturated * rarity[which] / rarity.sum())
