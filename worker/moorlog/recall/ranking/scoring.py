"""Scoring every memory of a log against a question. docs/recall.md gives the reasons."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import regex
from numpy.typing import NDArray

from moorlog.memory import priority
from moorlog.memory.selecting import Selection
from moorlog.recall.ranking.bert import MAX_CHARACTERS, Floats
from moorlog.recall.ranking.blocks import Block, Mask, microseconds
from moorlog.recall.ranking.models import Embedder
from moorlog.recall.ranking.terms import Hashes, Postings, distinct, labels_of, terms_of
from moorlog.recall.substring import fold

Scores = NDArray[np.float64]

# BM25's parameters, at Anserini's defaults.
K1, B = 0.9, 0.4
# A word in this share of a log, such as its owner's name, says little about any one memory.
_COMMON_SHARE = 0.25
_FEWEST_TO_BE_COMMON = 16
_WORDS_IN_RELEVANCE = 0.25
# Once a memory has reached the floor, the question is known to be related, and others need less.
_SLACK = 0.08
_LITERAL_BONUS = 0.25
_NEIGHBOURS = 2
_WORD = regex.compile(r"\w+(?:['’]s\b)?")


class Question:
    def __init__(self, embedder: Embedder, query: str, selection: Selection) -> None:
        self.selection = selection
        self.folded = fold(query)
        self.terms = distinct(terms_of(self.folded))
        self.labels = distinct(labels_of(selection.metadata))
        self._head = query[:MAX_CHARACTERS]
        self._embed = lru_cache(lambda *texts: embedder.embed(texts))

    def vectors(self, sample: Block) -> Floats:
        """Two vectors: the whole question's, and its topic's, which leaves out common words."""
        terms, holders = np.unique(sample.terms.among(self.terms).hashes, return_counts=True)
        enough = max(_COMMON_SHARE * len(sample.texts), _FEWEST_TO_BE_COMMON)
        common = set(terms[holders >= enough].tolist())
        if not common or len(common) == len(self.terms):
            return self._embed(self._head)[[0, 0]]

        def unless_common(word: Any) -> str:
            terms = set(terms_of(fold(word[0])))
            return "" if terms and terms <= common else str(word[0])

        return self._embed(self._head, _WORD.sub(unless_common, self._head))


class _Part(NamedTuple):
    """What scoring needs of a block, which is small enough to hold for all of any log."""

    ids: Hashes
    lengths: NDArray[np.int64]
    cosines: Floats
    is_literal: Mask
    is_embedded: Mask
    is_in_space: Mask
    is_selected: Mask
    keys: Hashes
    superseded: Hashes


@dataclass(frozen=True)
class Scored:
    """One entry for each memory of the log, by its index."""

    ids: Hashes
    # True as well outside the space that is searched, where no embedding is needed.
    is_embedded: Mask
    # Selected, and not superseded.
    is_eligible: Mask
    is_literal: Mask
    relevance: Scores
    scores: Scores

    def best(self, floor: float, limit: int) -> list[int]:
        """Indices, best first, and among equals newest first."""
        if (self.relevance[self.is_eligible] >= floor).any():
            floor -= _SLACK
        passing = self.is_eligible & (self.is_literal | (self.relevance >= floor))
        return top(np.flatnonzero(passing), self.scores, limit)


def top(indices: NDArray[np.int64], scores: Scores, limit: int) -> list[int]:
    order = np.argsort(scores[indices], kind="stable")[::-1]
    return list(map(int, indices[order[:limit]]))


def score(question: Question, blocks: Iterable[Block]) -> Scored | None:
    """None for an empty log."""
    parts, postings, vectors = [], [], None
    for block in _as_of(blocks, question.selection.as_of):
        priority.give_way()
        vectors = question.vectors(block) if vectors is None else vectors
        parts.append(_look_at(block, question, vectors))
        postings.append(block.terms.among(question.terms))
    if not parts:
        return None
    log = _Part(*map(np.concatenate, zip(*parts, strict=True)))

    is_eligible = log.is_selected & ~np.isin(log.ids, log.superseded) & ~_is_replaced(log.keys)
    # Other spaces have no say in how rare a word is, or in which memories are neighbours.
    space = np.flatnonzero(log.is_in_space)
    words, nearby = np.zeros((2, len(log.ids)))
    within = _within(Postings.join(postings), log.is_in_space)
    words[space] = share_of_words(question.terms, within, log.lengths[space])
    whole, topic = log.cosines.T
    # Where either side has no vector, the cosine is exactly zero, and words must do alone.
    relevance = np.where(whole == 0, np.sqrt(words), whole + _WORDS_IN_RELEVANCE * words)
    own = is_eligible * (topic.clip(0) + words + _LITERAL_BONUS * log.is_literal)
    nearby[space] = _best_nearby(own[space])
    is_embedded, scores = log.is_embedded | ~log.is_in_space, (own + nearby) / 2
    return Scored(log.ids, is_embedded, is_eligible, log.is_literal, relevance, scores)


def share_of_words(terms: Hashes, postings: Postings, lengths: NDArray[np.int64]) -> Scores:
    """BM25, scaled so that a memory of average length that holds each term once scores 1.

    BM25 libraries build the corpus's statistics into their index, so each write would rebuild it.
    """
    if not len(postings.hashes):
        return np.zeros(len(lengths))
    which = np.searchsorted(terms, postings.hashes)
    holders = np.bincount(which, minlength=len(terms))
    rarity = np.log1p((len(lengths) - holders + 0.5) / (holders + 0.5))
    damping = K1 * (1 - B + B * lengths[postings.indices] / lengths.mean())
    weights = rarity[which] * postings.counts * (K1 + 1) / (postings.counts + damping)
    return np.bincount(postings.indices, weights / rarity.sum(), len(lengths)).astype(np.float64)


def _look_at(block: Block, question: Question, vectors: Floats) -> _Part:
    # Copied before the vectors are read, since another question may be filling them in.
    is_embedded, wanted = block.is_embedded.copy(), question.folded
    is_in_space = block.spaces == hash(question.selection.space)
    return _Part(
        ids=block.ids,
        lengths=block.lengths,
        # Not a matrix product, for which BLAS would wake a thread on every core.
        cosines=np.vecdot(block.vectors[:, None], vectors),
        is_literal=np.array([wanted in text for text in block.texts]),
        is_embedded=is_embedded,
        is_in_space=is_in_space,
        is_selected=_selected(block, question, is_in_space),
        keys=block.keys,
        superseded=block.superseded.hashes,
    )


def _selected(block: Block, question: Question, is_in_space: Mask) -> Mask:
    """`Selection.passes`, for a whole block."""
    selection, labelled = question.selection, block.labels.among(question.labels).indices
    labels = np.bincount(labelled - block.start, minlength=len(block.ids))
    passing: Mask = is_in_space & (labels == len(question.labels))
    if selection.since:
        passing &= block.times >= microseconds(selection.since)
    if selection.until:
        passing &= block.times < microseconds(selection.until)
    if selection.where:
        for row in np.flatnonzero(passing).tolist():
            priority.give_way()
            passing[row] = selection.where.passes(msgspec.json.decode(block.metadata[row]))
    return passing


def _as_of(blocks: Iterable[Block], length: int | None) -> Iterator[Block]:
    for block in blocks:
        if length is None or block.end <= length:
            yield block
        elif block.start < length:
            yield block.before(length)
        if length is not None and block.end >= length:
            return


def _is_replaced(keys: Hashes) -> Mask:
    """Whether a later memory has the same key."""
    is_replaced: Mask = keys != 0
    newest_first = np.flatnonzero(is_replaced)[::-1]
    _, firsts = np.unique(keys[newest_first], return_index=True)
    is_replaced[newest_first[firsts]] = False
    return is_replaced


def _within(postings: Postings, is_kept: Mask) -> Postings:
    """The postings of the memories that are kept, numbered as if there were no others."""
    rows, renumbered = is_kept[postings.indices], np.cumsum(is_kept) - 1
    indices = renumbered[postings.indices[rows]]
    return Postings(postings.hashes[rows], indices, postings.counts[rows])


def _best_nearby(scores: Scores) -> Scores:
    padded = np.pad(scores, _NEIGHBOURS)
    shifted = [padded[shift : shift + len(scores)] for shift in range(2 * _NEIGHBOURS + 1)]
    best: Scores = np.max(shifted, axis=0)
    return best
