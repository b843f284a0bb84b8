"""Compute units and log bytes. The VM counts both exactly, so these are not timings."""

import random
from functools import cache

import pytest
from solders.keypair import Keypair

from moorlog.chain.program import Commit
from tests.support.rfc9162 import node_hash, split

MILLION = 1_000_000


@cache
def uniform_root(count):
    """The root of a log whose leaves are all alike, which takes no time at any size."""
    if count == 1:
        return bytes(32)
    return node_hash(uniform_root(split(count)), uniform_root(count - split(count)))


def uniform_proof(old_count, count, is_old_tree=True):
    if old_count == count:
        return [] if is_old_tree else [uniform_root(count)]
    k = split(count)
    if old_count <= k:
        return [*uniform_proof(old_count, k, is_old_tree), uniform_root(count - k)]
    return [*uniform_proof(old_count - k, count - k, False), uniform_root(k)]


def uniform_commit(old_count, new_count):
    return Commit(
        old_count, new_count, uniform_root(new_count), uniform_proof(old_count, new_count)
    )


def cost(chain, commit):
    owner = chain.open_at(commit.old_count, uniform_root(commit.old_count))
    return chain.commit(owner, commit).compute_units_consumed()


def test_no_commit_up_to_a_million_leaves_costs_over_10_000_units(chain):
    # A level costs two hashes where the old count has a 1 bit and at most one elsewhere, so the
    # dearest old counts are those with a single 0 among twenty bits.
    dearest = [count for bit in range(20) if (count := 2**20 - 1 - 2**bit) < MILLION]
    edges = [2**bit + step for bit in range(1, 20) for step in (-1, 0, 1)]
    rng = random.Random(1)
    old_counts = [*dearest, *edges, MILLION - 1, *(rng.randrange(1, MILLION) for _ in range(200))]

    for old_count in old_counts:
        for new_count in {old_count + 1, rng.randint(old_count + 1, MILLION), MILLION}:
            commit = uniform_commit(old_count, new_count)
            assert cost(chain, commit) <= min(10_000, 3_000 + 350 * len(commit.proof)), commit


def test_a_first_commit_costs_under_3_000_units_at_any_size(chain):
    commit = Commit(0, MILLION, uniform_root(MILLION), [])
    assert chain.commit(chain.open(), commit).compute_units_consumed() <= 3_000


def test_counts_work_up_to_the_last_u64(chain):
    owner = chain.open_at(2**64 - 2**60, uniform_root(2**64 - 2**60))
    chain.commit(owner, uniform_commit(2**64 - 2**60, 2**64 - 2))
    chain.commit(owner, uniform_commit(2**64 - 2, 2**64 - 1))
    assert chain.tip(owner) == (2**64 - 1, uniform_root(2**64 - 1))


@pytest.mark.parametrize(("gift", "base"), [(0, 6_700), (1_000_000, 6_850)])
def test_open_costs_1_500_units_more_for_each_bump_it_tries(chain, gift, base):
    for seed in range(40):
        owner = Keypair.from_seed(bytes([seed]) * 32).pubkey()
        address, bump = chain.program.find_address(owner)
        if gift:
            chain.svm.airdrop(address, gift)
        result = chain.send([chain.open_instruction(owner)], chain.authority)
        assert result.compute_units_consumed() <= base + 1_500 * (255 - bump)


def test_the_logs_of_25_commits_fit_a_transactions_10_000_bytes(chain):
    commits = [
        chain.commit_instruction(chain.open(), Commit(0, 1, bytes(32), [])) for _ in range(25)
    ]

    logs = chain.send(commits, chain.authority).logs()

    assert sum(line.startswith("Program data: ") for line in logs) == 25
    assert logs[-1].endswith(" success")
    assert sum(map(len, logs)) <= 10_000
