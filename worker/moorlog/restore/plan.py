"""The plan for restoring one log: a pure function of what is known about it.

1. The committed branch keeps its indices, since the chain's root covers them.
2. Every other memory follows it, once. As many as can keep the index that their owner was given.
3. A log that has lost a memory is stalled, and nothing in it moves.

Memories are handled in spans, so the plan's size depends on how many runs the log has, and not on
how many memories.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Literal, NamedTuple

from moorlog.proof.tree import Tip
from moorlog.restore.branch import Branch, batches_of, committed_branch, own_branch
from moorlog.restore.evidence import HELD, Batch, Evidence, Run
from moorlog.restore.indices import Indices
from moorlog.wording import counted

# A length that is further than this beyond every copy is itself what was damaged.
_LONGEST_LOST_TAIL = 10_000


class Placement(NamedTuple):
    """The copies at `[start, end)` in one run go into the log from `to_index` on."""

    run: int
    start: int
    end: int
    to_index: int
    from_index: int  # the index that the owner was last given for the first of them


class Loss(NamedTuple):
    """Memories with no usable copy. `run` holds what is left of them, if anything is."""

    start: int
    end: int
    run: int | None
    reason: str


@dataclass(frozen=True)
class Plan:
    placements: list[Placement]
    length: int
    # How far the tree is rebuilt. None leaves the stored tree and batches as they are.
    committed: int | None
    batches: list[Batch]
    stall: tuple[Literal["diverged", "damaged"], str] | None = None
    set_aside: list[Loss] = field(default_factory=list)


class _Claims(NamedTuple):
    """Neighbouring memories whose claims are alike."""

    start: int
    end: int
    runs: tuple[int, ...]  # all that have these memories at these indices, the oldest first
    is_committed: bool
    fault: str | None

    @property
    def is_held(self) -> bool:
        return self.runs[-1] >= HELD

    @property
    def run(self) -> int:
        """The one to copy from. The archive's copies are better, since they can't be edited."""
        archived = [run for run in self.runs if run < HELD and not self.fault]
        return (archived or self.runs)[-1]

    def placed_at(self, index: int) -> Placement:
        return Placement(self.run, self.start, self.end, index, self.start)


def plan_restore(log: Evidence, *, set_aside: bool = False) -> Plan:
    """With `set_aside`, a log goes on without lost memories that were never committed."""
    reaches_chain = (branch := committed_branch(log)) is not None
    branch = branch or own_branch(log)
    claims, present = _read_claims(log, branch)
    losses = [Loss(each.start, each.end, each.run, each.fault) for each in claims if each.fault]
    if branch:
        losses += _gaps(log, branch.size, claims, present)
    losses.sort(key=lambda loss: loss.start)

    if branch is None or (losses and not (set_aside and reaches_chain)):
        return _salvage(log, branch, claims, _explain(log, losses, reaches_chain))

    placements, length = _committed(branch), branch.size
    rest = [each for each in claims if not (each.is_committed or each.fault)]
    for each in _in_order(rest, branch.size, log.runs):
        placements.append(each.placed_at(length))
        length += each.end - each.start
    stall = None if reaches_chain else _diverged(log, branch)
    return Plan(placements, length, branch.size, batches_of(log, branch), stall, losses)


def _committed(branch: Branch) -> list[Placement]:
    return [
        Placement(source.run, start, end, start, start + source.claim_offset)
        for source, indices in branch.sources.items()
        for start, end in indices
    ]


def _read_claims(log: Evidence, branch: Branch | None) -> tuple[list[_Claims], Indices]:
    """Each memory once, by index; and the indices at which there is any copy."""
    committed: dict[int, Indices] = defaultdict(Indices)
    for source, indices in branch.sources.items() if branch else ():
        for start, end in indices:
            committed[source.claim_run].add(start + source.claim_offset, end + source.claim_offset)

    alike: dict[tuple[tuple[int, ...], bool, str | None], Indices] = defaultdict(Indices)
    present = Indices()
    for index, group in groupby(log.copies, lambda copy: copy.leaf_index):
        present.add(index, index + 1)
        copies = list(group)
        for claim in (copy for copy in copies if copy.run == copy.claim_run):
            runs = tuple(c.run for c in copies if (c.leaf, c.fault) == (claim.leaf, claim.fault))
            alike[runs, index in committed[claim.run], claim.fault].add(index, index + 1)
    claims = [_Claims._make(span + kind) for kind, indices in alike.items() for span in indices]
    return sorted(claims, key=lambda each: each.start), present


def _gaps(log: Evidence, size: int, claims: Sequence[_Claims], present: Indices) -> list[Loss]:
    """Indices past the committed branch that were given out, and of which nothing is left."""
    end = max([size, *(each.end for each in claims if not each.fault)])
    if 0 <= log.length - end <= _LONGEST_LOST_TAIL:
        end = log.length
    reason = "is in neither Postgres nor the archive"
    return [Loss(*span, None, reason) for span in present.gaps(size, end)]


def _in_order(rest: list[_Claims], size: int, runs: Sequence[Run]) -> list[_Claims]:
    """The order in which the memories that were never committed follow the `size` that were."""
    ends = [size, *(each.end for each in rest)]
    if all(each.start >= end for each, end in zip(rest, ends, strict=False)):
        return rest  # no two want the same index

    # The oldest branch that continues the log keeps its indices. The others wait, and so does
    # whatever was appended to them, so that no writer's memories change their order.
    by_number = {run.number: run for run in runs}
    keeping, waiting, free = [], [], size
    waiting_ends: set[tuple[int, int] | Tip] = set()  # each is a run and an index in it, or a tip
    for each in _oldest_first(rest):
        its_runs = [by_number[number] for number in each.runs if number in by_number]
        starts = [(number, each.start) for number in each.runs], [run.before for run in its_runs]
        if each.start == free and waiting_ends.isdisjoint(chain(*starts)):
            keeping.append(each)
            free = each.end
        else:
            waiting.append(each)
            waiting_ends.update((number, each.end) for number in each.runs)
            waiting_ends.update(run.after for run in its_runs)
    return keeping + waiting


def _oldest_first(claims: Sequence[_Claims]) -> list[_Claims]:
    """By when each was archived. Postgres's own count as no newer than any that follow them."""
    ages, oldest_held = {}, HELD
    for each in reversed(claims):
        if each.is_held:
            oldest_held = min(each.runs[0], oldest_held)
        ages[each] = oldest_held if each.is_held else each.runs[0]
    return sorted(claims, key=ages.__getitem__)


def _salvage(log: Evidence, branch: Branch | None, claims: Sequence[_Claims], reason: str) -> Plan:
    """Leave Postgres's rows where they are, and fill the empty indices from the archive."""
    if branch and _is_in_the_way(claims, branch):
        branch = None
    placements, displaced = _committed(branch) if branch else [], []
    taken, length = Indices(), max(log.length, branch.size if branch else 0)
    if branch and branch.size:
        taken.add(0, branch.size)
    for each in sorted(claims, key=lambda each: (not each.is_held, not each.fault, each.runs[0])):
        if (branch and each.is_committed) or (each.fault and not each.is_held):
            continue
        free = taken.gaps(each.start, each.end)
        if each.is_held and not free:
            displaced.append(each)  # two damaged rows can both want one index
        for start, end in free:
            placements.append(Placement(each.run, start, end, start, start))
            taken.add(start, end)
            length = length if each.fault else max(length, end)
    for each in displaced:
        placements.append(each.placed_at(length))
        length += each.end - each.start
    if branch is None:
        return Plan(placements, length, None, [], ("damaged", reason))
    return Plan(placements, length, branch.size, batches_of(log, branch), ("damaged", reason))


def _is_in_the_way(claims: Sequence[_Claims], branch: Branch) -> bool:
    """Whether putting the branch in place would move one of Postgres's rows."""
    return any(
        each.is_held and not each.is_committed and each.start < branch.size for each in claims
    ) or any(source.claim_run >= HELD and source.claim_offset for source in branch.sources)


def _explain(log: Evidence, losses: Sequence[Loss], reaches_chain: bool) -> str:
    lost = f"memory {losses[0].start} {losses[0].reason}" if losses else ""
    if (others := sum(loss.end - loss.start for loss in losses) - 1) > 0:
        lost += f"; {others} more {'is' if others == 1 else 'are'} lost"
    if reaches_chain:
        return (
            f"{lost}. That was never anchored: "
            "`moorlog restore --set-aside` lets the log go on without it"
        )
    return (
        "what Postgres and the archive hold does not lead to the chain's root of "
        f"{counted(log.chain.confirmed.size, 'leaf')}{lost and f' ({lost})'}: "
        "bring back the missing objects, and restore again"
    )


def _diverged(log: Evidence, branch: Branch) -> tuple[Literal["diverged"], str]:
    on_chain = counted(log.chain.confirmed.size, "leaf")
    return "diverged", (
        f"the chain's root of {on_chain} comes from no memories that Postgres or the archive "
        f"holds, which leaves {counted(branch.size)} anchored. Something else has committed with "
        "the authority's key, or the archive has lost its newest segments"
    )
