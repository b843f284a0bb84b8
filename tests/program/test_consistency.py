"""The program's check of consistency proofs, against public vectors and the RFC read literally."""

import json
import random
from base64 import b64decode
from dataclasses import replace

import pytest

from moorlog.chain.program import Commit
from tests.support import rfc9162
from tests.support.program import Refused, honest_commit, leaves
from tests.support.shared import SHARED, needs_shared

BAD_PROOF = "^(WrongProofLength|InconsistentRoots)$"


def flip_a_bit(value, rng):
    return (int.from_bytes(value) ^ 1 << rng.randrange(256)).to_bytes(32)


def accepts(chain, old_root, commit):
    owner = chain.open_at(commit.old_count, old_root) if commit.old_count else chain.open()
    try:
        chain.commit(owner, commit)
    except Refused as refusal:
        assert str(refusal) in {"WrongProofLength", "InconsistentRoots", "CountNotGreater"}
        return False
    return chain.tip(owner) == (commit.new_count, commit.new_root)


@needs_shared
def test_the_rfc6962_vectors(chain):
    got, wanted = {}, {}
    for path in (SHARED / "vectors/rfc6962/consistency").glob("*/*.json"):
        case = json.loads(path.read_text())
        hashes = list(map(b64decode, [case["root1"], case["root2"], *(case["proof"] or [])]))
        if any(len(value) != 32 for value in hashes):
            continue  # an instruction can't say it
        old_root, new_root, *proof = hashes
        got[path] = accepts(chain, old_root, Commit(case["size1"], case["size2"], new_root, proof))
        # A tree is consistent with itself, but a commit must also add to it.
        wanted[path] = not case["wantErr"] and case["size1"] < case["size2"]
    assert got == wanted
    assert (len(got), sum(got.values())) == (71, 4)


def test_every_pair_of_counts_to_33_with_each_hash_spoiled_in_turn(chain):
    rng = random.Random(9162)
    for new_count in range(2, 34):
        for old_count in range(1, new_count):
            owner = chain.open_at(old_count, rfc9162.root(leaves(old_count)))
            commit = honest_commit(old_count, leaves(new_count))
            for spoiled in range(len(commit.proof) + 1):
                hashes = [commit.new_root, *commit.proof]
                hashes[spoiled] = flip_a_bit(hashes[spoiled], rng)
                with pytest.raises(Refused, match=r"^InconsistentRoots$"):
                    chain.commit(owner, Commit(old_count, new_count, hashes[0], hashes[1:]))
            chain.commit(owner, commit)
            assert chain.tip(owner) == (new_count, commit.new_root)


@pytest.mark.parametrize("seed", range(4))
def test_a_log_grows_by_random_steps_and_never_by_a_rewrite(chain, seed):
    rng = random.Random(seed)
    owner, log = chain.open(), []
    for _ in range(25):
        old_count = len(log)
        log += [rng.randbytes(32) for _ in range(rng.choice([1, 1, 2, 3, rng.randint(1, 400)]))]
        if old_count:
            rewritten = log.copy()
            index = rng.randrange(old_count)
            rewritten[index] = flip_a_bit(log[index], rng)
            with pytest.raises(Refused, match=r"^InconsistentRoots$"):
                chain.commit(owner, honest_commit(old_count, rewritten))
        chain.commit(owner, honest_commit(old_count, log))
        assert chain.tip(owner) == (len(log), rfc9162.root(log))


def test_a_proof_serves_only_the_old_count_it_was_made_for(chain):
    log = leaves(21)
    for old_count in range(1, 21):
        owner = chain.open_at(old_count, rfc9162.root(log[:old_count]))
        for other in set(range(1, 21)) - {old_count}:
            with pytest.raises(Refused, match=BAD_PROOF):
                chain.commit(owner, replace(honest_commit(other, log), old_count=old_count))
