import json
import random
from base64 import b64decode
from hashlib import sha256

import pytest

from moorlog.proof import tree
from moorlog.proof.tree import Frontier, ProofError, Tip
from tests.support import rfc9162
from tests.support.shared import SHARED, needs_shared

VECTORS = SHARED / "vectors" / "rfc6962"
LEAVES = [sha256(bytes([n])).digest() for n in range(256)]


def hashes(spans, leaves=LEAVES):
    return [tree.root_of(leaves[start:end]) for start, end in spans]


def tip(size):
    return Tip(size, rfc9162.root(LEAVES[:size]))


def spoiled(proof):
    """The proof with each hash changed in turn, then cut, then padded."""
    for at, each in enumerate(proof):
        yield [*proof[:at], sha256(each).digest(), *proof[at + 1 :]]
    if proof:
        yield proof[:-1]
        yield proof[1:]
    yield [*proof, LEAVES[0]]


def test_every_leaf_at_every_size_has_the_rfcs_path_and_no_other():
    for size in range(1, 41):
        root = tip(size)
        for index in range(size):
            path = hashes(tree.inclusion_spans(index, size))
            assert path == rfc9162.inclusion_path(index, LEAVES[:size])
            tree.check_inclusion(LEAVES[index], index, path, root)
            for bad in spoiled(path):
                with pytest.raises(ProofError):
                    tree.check_inclusion(LEAVES[index], index, bad, root)


def test_every_pair_of_sizes_has_the_rfcs_proof_and_no_other():
    tips = [tip(size) for size in range(41)]
    for new in tips[1:]:
        for old in tips[1 : new.size + 1]:
            proof = hashes(tree.consistency_spans(old.size, new.size))
            assert proof == rfc9162.consistency_proof(old.size, LEAVES[: new.size])
            tree.check_consistency(old, new, proof)
            for bad in spoiled(proof):
                with pytest.raises(ProofError):
                    tree.check_consistency(old, new, bad)


@pytest.mark.parametrize("seed", range(20))
def test_a_log_with_one_old_leaf_changed_is_not_consistent(seed):
    draw = random.Random(seed)
    old_size = draw.randrange(1, 200)
    forged = LEAVES[: draw.randrange(old_size, 257)]
    forged[draw.randrange(old_size)] = draw.randbytes(32)
    proof = hashes(tree.consistency_spans(old_size, len(forged)), forged)
    with pytest.raises(ProofError):
        tree.check_consistency(tip(old_size), Tip(len(forged), tree.root_of(forged)), proof)


@pytest.mark.parametrize("seed", range(20))
def test_folding_in_any_steps_gives_the_rfcs_root_and_each_subtree_once(seed):
    draw, frontier, reported = random.Random(seed), Frontier(), []
    while frontier.size < len(LEAVES):
        before = frontier.size
        frontier, levels = frontier.fold(b"".join(LEAVES[before:][: draw.randrange(0, 70)]))
        assert frontier.tip == tip(frontier.size)
        for level, row in enumerate(map(tree.split_hashes, levels)):
            reported += [(level, at, node) for at, node in enumerate(row, before >> level)]
    assert sorted(reported) == [
        (level, at, rfc9162.root(LEAVES[at << level : at + 1 << level]))
        for level in range(9)
        for at in range(256 >> level)
    ]


@needs_shared
def test_roots_agree_with_the_published_ones():
    published = json.loads((VECTORS / "roots.json").read_text())
    leaves = [sha256(b"\0" + bytes.fromhex(each)).digest() for each in published["leaf_inputs_hex"]]
    levels = map(tree.split_hashes, Frontier().fold(b"".join(leaves))[1])
    assert [[node.hex() for node in row] for row in levels] == published["node_hashes_by_level"]


def disagreements(kind, check):
    cases = {path: json.loads(path.read_text()) for path in (VECTORS / kind).rglob("*.json")}
    assert len(cases) > 50
    wrong = []
    for path, case in cases.items():
        try:
            check(case, [b64decode(each) for each in case["proof"] or []])
        except ProofError:
            refused = True
        else:
            refused = False
        if refused != case["wantErr"]:
            wrong.append(path.relative_to(VECTORS))
    return wrong


@needs_shared
def test_inclusion_agrees_with_the_published_vectors():
    def check(case, proof):
        root = Tip(case["treeSize"], b64decode(case["root"]))
        tree.check_inclusion(b64decode(case["leafHash"]), case["leafIdx"], proof, root)

    assert disagreements("inclusion", check) == []


@needs_shared
def test_consistency_agrees_with_the_published_vectors():
    def check(case, proof):
        old, new = (Tip(case[f"size{n}"], b64decode(case[f"root{n}"])) for n in (1, 2))
        tree.check_consistency(old, new, proof)

    assert disagreements("consistency", check) == []
