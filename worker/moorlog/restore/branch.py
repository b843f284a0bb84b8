"""Finding the memories that were committed, and the batches that committed them.

A database that came back from a backup gives out indices a second time, so the archive can hold
several branches of one log. Only a Merkle root shows which of them the chain has.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from moorlog.proof.tree import EMPTY_TIP, Tip, roots_at
from moorlog.restore.evidence import HELD, Batch, Copy, Evidence
from moorlog.restore.indices import Indices

# A lost segment breaks the chain of runs. The copies on its far side are then guessed, in each of
# these orders: Postgres's first, the newest archived first, the oldest first.
_GUESSES: list[Callable[[int], object]] = [
    lambda run: -run,
    lambda run: (run >= HELD, -run),
    lambda run: run,
]


class Source(NamedTuple):
    """The run that committed memories are taken from, and where their claims are."""

    run: int
    claim_run: int
    claim_offset: int  # a claim's index, less the committed one


class Branch(NamedTuple):
    """The first `size` memories of a log. They may never move."""

    size: int
    sources: dict[Source, Indices]
    roots: dict[int, bytes]  # at each size where a batch may end


def committed_branch(log: Evidence) -> Branch | None:
    """The branch that leads to the chain's tip, and on to a commit in flight if there is one.

    What an earlier registry anchored keeps its indices too, even if this one has yet to.
    """
    tips = [log.chain.final, log.chain.confirmed]
    in_flight = [each.tip for each in _in_flight(log)][-1:]
    further = [tip for tip in (*in_flight, log.earlier) if tip.size > tips[-1].size]
    for reach in range(len(further), -1, -1):
        if branch := _leading_to(log, tips + further[:reach]):
            return branch
    return None


def own_branch(log: Evidence) -> Branch | None:
    """The branch up to the last commit that this deployment is known to have made.

    The program lets a tip only grow, so that commit stands, whatever was committed after it.
    """
    final = log.chain.final
    computed = {run.after for run in log.runs} | {batch.tip for batch in log.batches}
    own = [batch.tip for batch in (*log.archived_batches, *_finalized(log))]
    own += [tip for tip in (final, *(each.tip for each in log.chain.history)) if tip in computed]
    standing = [tip for tip in own if tip.size < final.size or tip == final]
    return _leading_to(log, [max(standing, key=lambda tip: tip.size, default=EMPTY_TIP)])


def batches_of(log: Evidence, branch: Branch) -> list[Batch]:
    """Finalized batches up to the chain's tip, then those in flight that follow on from it.

    A stretch that every record and every node has forgotten becomes one batch, with no signature.
    """
    final = log.chain.final
    records = _records(log)
    records.append(Batch(0, final.size, final.root, slot=log.chain.final_slot))
    records += [Batch(0, each.from_count, b"") for each in records]
    ending_at: dict[int, Batch] = {}
    for record in sorted(records, key=lambda each: each.signature is None):
        if 0 < record.to_count <= min(final.size, branch.size):
            ending_at.setdefault(record.to_count, record)

    batches = [
        ending_at[end]._replace(from_count=start, root=branch.roots[end])
        for start, end in pairwise([0, *sorted(ending_at)])
    ]
    end = final.size
    for batch in _in_flight(log):
        if batch.from_count == end and batch.root == branch.roots.get(batch.to_count):
            batches.append(batch)
            end = batch.to_count
    return batches


def _finalized(log: Evidence) -> list[Batch]:
    return [each._replace(is_archived=False) for each in log.batches if each.state == "finalized"]


def _records(log: Evidence) -> list[Batch]:
    """Every record of a finalized batch, the most trusted first."""
    return [*log.archived_batches, *log.chain.history, *_finalized(log)]


def _in_flight(log: Evidence) -> list[Batch]:
    """Batches whose commit may still land, or may have landed since the chain was asked."""
    if log.chain.in_flight is not None:
        return list(log.chain.in_flight)
    return [
        batch
        for batch in log.batches
        if batch.state in ("submitted", "confirmed")
        or (batch.state == "finalized" and batch.to_count > log.chain.anchored_before)
    ]


def _leading_to(log: Evidence, tips: Sequence[Tip]) -> Branch | None:
    on_the_way = _runs_leading_to(log, tips)
    for guess in _GUESSES:
        branch = _pick(log, tips, lambda run, guess=guess: (run not in on_the_way, guess(run)))
        if all(branch.roots.get(tip.size) == tip.root for tip in tips):
            return branch
    return None


def _runs_leading_to(log: Evidence, tips: Sequence[Tip]) -> set[int]:
    """Walk back from the tips: each run names the tip that it was appended to."""
    ending_at = defaultdict(list)
    for run in log.runs:
        ending_at[run.after].append(run)
    found, waiting = set(), list(tips)
    while waiting:
        for run in ending_at.pop(waiting.pop(), ()):
            found.add(run.number)
            waiting.append(run.before)
    return found


def _pick(log: Evidence, tips: Sequence[Tip], rank: Callable[..., tuple[object, ...]]) -> Branch:
    """At each index, take the copy whose run ranks lowest."""
    size = max(tip.size for tip in tips)
    sources: dict[Source, Indices] = defaultdict(Indices)

    def leaves() -> Iterator[bytes]:
        usable = (copy for copy in log.copies if not copy.fault)
        for index, rivals in groupby(usable, lambda copy: copy.leaf_index):
            if index >= size:
                return
            copy: Copy = min(rivals, key=lambda each: rank(each.run))
            sources[Source(copy.run, copy.claim_run, copy.claim_index - index)].add(
                index, index + 1
            )
            yield copy.leaf

    ends = {n for each in (*_records(log), *log.batches) for n in (each.from_count, each.to_count)}
    return Branch(size, sources, roots_at(leaves(), ends | {tip.size for tip in tips}))
