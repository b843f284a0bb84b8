"""The terms of a text, and which memories hold which.

A term is kept as its `hash`, which has 64 bits and a random key, and never leaves the process.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import regex
from bm25s.stopwords import STOPWORDS_EN_PLUS
from numpy.typing import NDArray
from Stemmer import Stemmer

from moorlog.proof.leaf import Metadata, canonical
from moorlog.recall.substring import pieces_of

Hashes = NDArray[np.int64]

_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS)
# Scripts that put no space between words, or none before their particles.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"({_UNSPACED}+)|([[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+)", regex.V1)


def terms_of(folded: str) -> Iterator[int]:
    """English stems without stop words, and pairs of characters where spaces mark no words."""
    # A stemmer must not be shared between threads, and is cheap to make without its cache.
    stemmer = Stemmer("english", 0)
    for piece in pieces_of(folded):
        # With `concurrent`, it would release the GIL at each word and wait to get it back.
        found = _WORD.findall(piece, concurrent=False)
        stems = stemmer.stemWords([word for _, word in found if word and word not in _STOP_WORDS])
        yield from map(hash, chain(stems, *(_pairs(run) for run, _ in found if run)))


def labels_of(metadata: Metadata) -> list[int]:
    """Each key with its value, as JSON, since to Python `True` equals 1."""
    return [hash(canonical({key: value})) for key, value in metadata.items()]


def distinct(hashes: Iterable[int]) -> Hashes:
    return np.array(sorted(set(hashes)), np.int64)


def _pairs(run: str) -> Iterator[str]:
    return (run[start : start + 2] for start in range(max(len(run) - 1, 1)))


class Postings(NamedTuple):
    """Row by row: the memory at `indices[n]` holds `hashes[n]`, `counts[n]` times."""

    hashes: Hashes
    indices: NDArray[np.int64]
    counts: NDArray[np.int32]

    @classmethod
    def of(cls, memories: Iterable[Iterable[int]], start: int) -> Self:
        # Only one memory's terms are Python objects at a time.
        hashes, counts, sizes = array("q"), array("i"), []
        for counted in map(Counter, memories):
            hashes.extend(counted)
            counts.extend(counted.values())
            sizes.append(len(counted))
        indices = np.repeat(np.arange(start, start + len(sizes)), sizes)
        return cls(np.array(hashes, np.int64), indices, np.array(counts, np.int32))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def before(self, end: int) -> Self:
        count = np.searchsorted(self.indices, end)
        return type(self)(self.hashes[:count], self.indices[:count], self.counts[:count])

    def among(self, wanted: Hashes) -> Self:
        rows = np.flatnonzero(np.isin(self.hashes, wanted))
        return type(self)(self.hashes[rows], self.indices[rows], self.counts[rows])
