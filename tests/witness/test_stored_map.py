import random

import pytest

from moorlog.proof.evidence import update_map
from moorlog.proof.ledger import TAG, Checkpoint
from moorlog.proof.ledger_map import Map
from moorlog.proof.tree import Tip
from moorlog.store.witness_file import open_file
from moorlog.witness.stored_map import StoredMap


@pytest.mark.parametrize("shared_bytes", [0, 1, 31])
def test_it_follows_the_map_in_memory_and_keeps_no_old_version(tmp_path, shared_bytes):
    rng = random.Random(shared_bytes)
    tags = sorted({bytes(shared_bytes) + rng.randbytes(32 - shared_bytes) for _ in range(150)})
    reference, last = Map(), {}
    with open_file(tmp_path / "map") as file:
        stored, pages = StoredMap(file), []
        for index, width in enumerate([0, 1, 1, 2, 5, 40, 3, len(tags), 60, len(tags)]):
            tips = (Checkpoint(tag, Tip(index + 1, tag)) for tag in rng.sample(tags, width))
            new = sorted(each.encode() for each in tips)
            before, nodes = reference.root, stored.nodes_towards(new)
            replaced = stored.update(dict.fromkeys(new, index))
            assert replaced == [(it, index, *last[it[TAG]]) for it in new if it[TAG] in last]
            reference.update(new)
            last |= {each[TAG]: (each, index) for each in new}
            assert (before, stored.root) == update_map(nodes, new)
            assert stored.root == reference.root
            pages.append(sum(file.map_page(page) is not None for page in range(500)))
        assert pages[-3] == pages[-1]
