"""The tiled map, held to the map in memory."""

import random

import pytest

from moorlog.errors import DamageError
from moorlog.proof.ledger import TAG, Checkpoint
from moorlog.proof.ledger_map import EMPTY_HASH, Map
from moorlog.proof.map_tiles import MapPart, check_all
from moorlog.proof.tree import Tip


def near(draw, tags):
    """A tag that shares any number of its first bits with another, so that tiles lie deep."""
    other = int.from_bytes(draw.choice(tags)) if tags else 0
    return (other ^ draw.getrandbits(draw.choice([256, draw.randint(0, 256)]))).to_bytes(32)


def grow(seed):
    draw, stored, root, plain, tags = random.Random(seed), {}, EMPTY_HASH, Map(), []
    for count in range(1, 7):
        changed = {near(draw, tags) for _ in range(draw.choice([1, 1, 20]))}
        checkpoints = [Checkpoint(tag, Tip(count, draw.randbytes(32))).encode() for tag in changed]
        part = MapPart(root, changed, lambda _, stored=stored: stored)
        for checkpoint in checkpoints:
            part.put(checkpoint)
            assert part.get(checkpoint[TAG]) == checkpoint
        root, tiles = part.finish()
        stored |= tiles
        plain.update(checkpoints)
        tags += sorted(changed)
        yield draw, stored, root, plain, tags


@pytest.mark.parametrize("seed", range(5))
def test_it_has_the_roots_and_the_paths_of_the_plain_map(seed):
    for draw, stored, root, plain, tags in grow(seed):
        assert root == plain.root
        asked = [tags[-1], draw.choice(tags), *(near(draw, tags) for _ in range(3))]
        part = MapPart(root, asked, lambda _, stored=stored: stored)
        for tag in asked:
            assert part.path(tag) == plain.path(tag)
            assert (part.get(tag) is None) == (tag not in tags)


def test_any_tile_that_is_lost_or_changed_is_noticed():
    *_, (draw, stored, root, _, _) = grow(1)
    check_all(root, lambda _: stored, at_once=3)
    for name in draw.sample(sorted(stored), 20):
        flipped = bytearray(stored[name])
        flipped[draw.randrange(len(flipped))] ^= 1 << draw.randrange(8)
        without = {other: tile for other, tile in stored.items() if other != name}
        for damaged in (without, stored | {name: bytes(flipped)}):
            with pytest.raises(DamageError):
                check_all(root, lambda _, damaged=damaged: damaged)
