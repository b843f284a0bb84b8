"""The quick ways in which a block is searched, held to the plain ones."""

import random
from datetime import UTC, datetime

import numpy as np
import pytest

from moorlog.memory.reading import Plain
from moorlog.recall.ranking import copies
from moorlog.recall.ranking.blocks import Block
from moorlog.recall.ranking.terms import holds_phrase


def block_of(start, texts):
    now = datetime.now(UTC)
    memories = [Plain(bytes(32), bytes(16), text, b"{}", now, bool(text)) for text in texts]
    return Block.of(start, memories, {}, width=4)


@pytest.mark.parametrize("seed", range(5))
def test_a_phrase_is_found_within_one_memory_and_never_across_two(seed):
    draw = random.Random(seed)
    texts = ["".join(draw.choices("aя 花", k=draw.randrange(7))) for _ in range(60)]
    whole = block_of(0, texts[:25]).followed_by(block_of(25, texts[25:]))
    for block in whole, whole.before(draw.randrange(1, 60)):
        for phrase in "a", "я", "a я", "花a", "aa", "花 花", "\ud800":
            holders = [row for row in range(block.end) if holds_phrase(texts[row], phrase)]
            assert list(block.holders_of(phrase)) == holders


@pytest.mark.parametrize("count", [0, 1, 2, 300])
def test_the_best_of_each_text_leads(count):
    draw = np.random.default_rng(count)
    rows, gists = draw.permutation(count), draw.integers(-20, 20, count)
    best = {}
    for row in rows:
        best.setdefault(gists[row], row)
    leading, repeats = copies.put_last(rows, gists, np.zeros(count, np.int64))
    assert list(leading) == list(best.values()) and not len(repeats)
