"""The plan of a restore, on made-up histories of backups and losses. No database is involved."""

import random
import tracemalloc
from collections import defaultdict
from itertools import count

from moorlog.proof.tree import EMPTY_TIP, Tip, root_of, roots_at
from moorlog.restore.evidence import HELD, Batch, Copy, Evidence, OnChain, Run
from moorlog.restore.indices import Indices
from moorlog.restore.plan import plan_restore

SEEDS = range(300)


def tip_of(leaves):
    return Tip(len(leaves), root_of(leaves))


class History:
    """One log, whose database goes back to a backup now and then."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.postgres, self.chain, self.runs, self.batches = [], [], {}, []
        self.written_after, backups, archived, numbers = {}, [([], 0)], 0, count()
        for _ in range(dice.randint(1, 12)):
            for _ in range(dice.randint(1, 3)):
                leaf = dice.randbytes(32)
                self.written_after[leaf] = self.postgres[-1] if self.postgres else None
                self.postgres.append(leaf)
            if dice.random() < 0.8:
                self.runs[next(numbers)] = archived, list(self.postgres)
                archived = len(self.postgres)
                if dice.random() < 0.5 and self.postgres[: len(self.chain)] == self.chain:
                    self.batches.append(Batch(len(self.chain), *tip_of(self.postgres)))
                    self.chain = list(self.postgres)
            backups.append((list(self.postgres), archived))
            if dice.random() < 0.3:
                leaves, archived = dice.choice(backups)
                self.postgres = list(leaves)

    def stored(self):
        """The leaf at each run and index."""
        found = {(HELD, index): leaf for index, leaf in enumerate(self.postgres)}
        for run, (start, leaves) in self.runs.items():
            found |= {(run, index): leaves[index] for index in range(start, len(leaves))}
        return found

    def evidence(self, tip=None):
        stored = self.stored()
        claims = {leaf: (index, run) for (run, index), leaf in sorted(stored.items())}
        copies = [Copy(at, run, leaf, None, *claims[leaf]) for (run, at), leaf in stored.items()]
        runs = [Run(n, tip_of(log[:start]), tip_of(log)) for n, (start, log) in self.runs.items()]
        tip = tip or tip_of(self.chain)
        chain = OnChain(final=tip, confirmed=tip)
        return Evidence(sorted(copies), runs, self.batches, [], len(self.postgres), chain)

    def carry_out(self, plan):
        """The log that the plan gives, by index, and each memory's earlier index."""
        stored, log, came_from = self.stored(), {}, {}
        for run, start, end, to_index, from_index in plan.placements:
            for step in range(end - start):
                assert to_index + step not in log
                log[to_index + step] = leaf = stored[run, start + step]
                came_from[leaf] = from_index + step
        return log, came_from


def test_every_memory_comes_back_once_behind_the_committed_branch():
    moved = 0
    for seed in SEEDS:
        history = History(seed)
        plan = plan_restore(history.evidence())
        by_index, came_from = history.carry_out(plan)
        log = [by_index[index] for index in range(plan.length)]

        assert plan.stall is None and log[: plan.committed] == history.chain, seed
        assert sorted(log) == sorted(set(history.stored().values())), seed
        assert [batch.tip for batch in plan.batches] == [batch.tip for batch in history.batches]
        for index, leaf in enumerate(log):
            before = history.written_after[leaf]
            assert before is None or log.index(before) < index, f"{seed}: out of order"
        moved += any(came_from[leaf] != index for index, leaf in enumerate(log))
    assert len(SEEDS) / 10 < moved < len(SEEDS) * 9 / 10


def test_a_second_restore_moves_nothing():
    for seed in SEEDS:
        history = History(seed)
        log, _ = history.carry_out(plan_restore(history.evidence()))
        history.postgres = [log[index] for index in sorted(log)]
        again, came_from = history.carry_out(plan_restore(history.evidence()))
        assert again == log and came_from == {leaf: index for index, leaf in log.items()}, seed


def test_with_a_segment_lost_a_log_is_right_or_stalled_and_postgres_loses_nothing():
    outcomes = defaultdict(int)
    for seed in SEEDS:
        history = History(seed)
        if history.runs:
            del history.runs[history.dice.choice(list(history.runs))]
        plan = plan_restore(history.evidence(), set_aside=seed % 2)
        log, _ = history.carry_out(plan)
        if plan.stall:
            assert [log[index] for index in range(len(history.postgres))] == history.postgres, seed
            assert plan.stall[0] == "damaged" and not plan.set_aside
        else:
            assert [log[index] for index in range(len(history.chain))] == history.chain, seed
            assert sorted(log) == list(range(plan.length)) and {*history.postgres} <= {
                *log.values()
            }
        outcomes["stalled" if plan.stall else "set aside" if plan.set_aside else "whole"] += 1
    assert len(outcomes) == 3


def test_after_a_strangers_commit_what_was_anchored_keeps_its_batches():
    for seed in SEEDS:
        history = History(seed)
        plan = plan_restore(history.evidence(Tip(len(history.chain) + 2, bytes(32))))
        log, _ = history.carry_out(plan)
        assert plan.stall[0] == "diverged" and plan.committed == len(history.chain), seed
        assert [log[index] for index in range(plan.committed)] == history.chain
        assert [batch.tip for batch in plan.batches] == [batch.tip for batch in history.batches]


def test_two_damaged_rows_that_want_one_index_are_both_kept():
    copies = [Copy(0, run, bytes([run % 8]) * 32, None, 0, run) for run in (HELD + 1, HELD + 2)]
    plan = plan_restore(Evidence(copies, length=2))
    assert plan.stall and sorted(each.run for each in plan.placements) == [HELD + 1, HELD + 2]
    assert len({each.to_index for each in plan.placements}) == 2


def test_a_long_log_takes_no_more_memory_than_a_short_one():
    def peak(size):
        class Copies:
            def __iter__(self):
                """A stale database gave out every index a second time."""
                for index in range(size):
                    for run in (0, HELD):
                        yield Copy(index, run, (run + index).to_bytes(32), None, index, run)

        tip = Tip(size, roots_at((n.to_bytes(32) for n in range(size)), {size})[size])
        chain = OnChain(final=tip, confirmed=tip)
        tracemalloc.start()
        plan = plan_restore(Evidence(Copies(), [Run(0, EMPTY_TIP, tip)], length=size, chain=chain))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert plan.placements == [(0, 0, size, 0, 0), (HELD, 0, size, size, 0)]
        return used

    assert peak(27_000) < 1.1 * peak(9_000)


def test_indices_behave_as_a_set():
    for seed in SEEDS:
        dice, indices, plain = random.Random(seed), Indices(), set()
        for _ in range(6):
            start = dice.randrange(30)
            indices.add(start, end := start + dice.randint(1, 5))
            plain |= set(range(start, end))
            assert [n for span in indices for n in range(*span)] == sorted(plain)
            assert {n for n in range(40) if n in indices} == plain
            low, high = dice.randrange(40), dice.randrange(40)
            gaps = indices.gaps(low, high)
            assert [n for span in gaps for n in range(*span)] == sorted({*range(low, high)} - plain)
            assert all(span.start < span.end for span in gaps)
