"""One pass over a log's blocks, which keeps only what is needed to score one question."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from moorlog.memory import priority
from moorlog.memory.selecting import Selection
from moorlog.proof.leaf import canonical
from moorlog.recall.ranking.blocks import Block, Integers, Mask, microseconds
from moorlog.recall.ranking.converting import Floats
from moorlog.recall.ranking.question import Question
from moorlog.recall.ranking.terms import Terms

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Scan(NamedTuple):
    """It is small enough to hold for all of any log. Its names are those of `Block`."""

    ids: Integers
    keys: Integers
    gists: Integers
    metadata_hashes: Integers
    speakers: Terms
    asks: Mask
    passage_counts: Integers
    is_embedded: Mask
    is_in_space: Mask
    is_selected: Mask
    is_literal: Mask
    superseded: Integers

    # One row for each passage: its length, its cosine with each part of the question, and how many
    # of the question's terms it holds.
    lengths: Integers
    cosines: Floats
    found_counts: Integers
    # Those terms, end to end, and how often the passage holds each.
    found: Terms
    frequencies: Integers

    @property
    def is_eligible(self) -> Mask:
        """Selected, and neither superseded nor replaced by a later memory with its key."""
        is_live: Mask = self.keys == 0
        newest_first = np.flatnonzero(self.keys)[::-1]
        _, firsts = np.unique(self.keys[newest_first], return_index=True)
        is_live[newest_first[firsts]] = True
        return self.is_selected & is_live & ~np.isin(self.ids, self.superseded)


def scan(question: Question, blocks: Iterable[Block]) -> Scan | None:
    """None for an empty log."""
    scans = [_scan(block, question) for block in _as_of(blocks, question.selection.as_of)]
    return Scan(*map(np.concat, zip(*scans, strict=True))) if scans else None


def _scan(block: Block, question: Question) -> Scan:
    priority.give_way()
    # Copied before the vectors are read, since another question may be filling them in.
    is_embedded = block.is_embedded.copy()
    is_in_space = block.spaces == hash(question.selection.space)
    is_literal = np.zeros(len(block.ids), np.bool_)
    if question.phrase:
        is_literal[list(block.holders_of(question.phrase))] = True
    places = np.flatnonzero(np.isin(block.terms, question.terms))
    holders = np.searchsorted(np.cumsum(block.lengths), places, side="right")
    pairs, frequencies = np.unique(holders << 32 | block.terms[places], return_counts=True)
    return Scan(
        ids=block.ids,
        keys=block.keys,
        gists=block.gists,
        metadata_hashes=block.metadata_hashes,
        speakers=block.speakers,
        asks=block.asks,
        passage_counts=block.passage_counts,
        is_embedded=is_embedded,
        is_in_space=is_in_space,
        is_selected=_selected(block, question.selection, is_in_space),
        is_literal=is_literal,
        superseded=block.superseded,
        lengths=block.lengths,
        cosines=block.cosines(question.vectors),
        found_counts=np.bincount(pairs >> 32, minlength=len(block.lengths)),
        found=pairs.astype(np.uint32),
        frequencies=frequencies,
    )


def _selected(block: Block, selection: Selection, is_in_space: Mask) -> Mask:
    """`Selection.passes`, for a whole block."""
    passing = is_in_space.copy()
    if selection.since:
        passing &= block.times >= microseconds(selection.since)
    if selection.until:
        passing &= block.times < microseconds(selection.until)
    if selection.metadata:
        # Both sides are canonical JSON, so equal values have equal bytes.
        for name, value in _members(canonical(selection.metadata)).items():
            spelled = bytes(value)
            passing &= [spelled in it and _members(it).get(name) == value for it in block.metadata]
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
