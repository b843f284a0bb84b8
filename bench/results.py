"""What a run finds. In every figure, less is better."""

import operator
from collections.abc import Iterator
from statistics import median
from typing import Literal

import msgspec


class Target(msgspec.Struct, frozen=True):
    """`faster` and `share` are floors on theirs ÷ ours. The others are ceilings.

    `within` is one on ours ÷ theirs, `over` on ours - theirs, and `at_most` on ours.
    """

    kind: Literal["faster", "share", "within", "over", "at_most"]
    bound: float


class Figure(msgspec.Struct, frozen=True):
    """One sample for each repeat, of Moorlog and of what stands `beside` it."""

    key: str
    work: str
    unit: str
    ours: list[float]
    beside: str = ""
    theirs: list[float] = []
    target: Target | None = None

    @property
    def outcome(self) -> float:
        """The number that the target bounds, from the medians."""
        assert self.target
        ours = median(self.ours)
        match self.target.kind:
            case "faster" | "share":
                return median(self.theirs) / ours
            case "within":
                return ours / median(self.theirs)
            case "over":
                return ours - median(self.theirs)
        return ours

    @property
    def is_met(self) -> bool:
        assert self.target
        holds = operator.ge if self.target.kind in ("faster", "share") else operator.le
        return bool(holds(self.outcome, self.target.bound))


class Count(msgspec.Struct, frozen=True):
    """Something that no load on the machine changes. A run fails if one is over its limit."""

    what: str
    value: float
    limit: float

    @property
    def holds(self) -> bool:
        return self.value <= self.limit


Findings = Iterator[Figure | Count]


class Run(msgspec.Struct):
    date: str
    machine: str
    figures: list[Figure] = []
    counts: list[Count] = []

    def __getitem__(self, key: str) -> Figure:
        return next(figure for figure in self.figures if figure.key == key)

    def updated_by(self, later: "Run") -> "Run":
        """What `later` measured again is replaced where it stands, and the rest of it is added."""
        figures = {figure.key: figure for figure in (*self.figures, *later.figures)}
        counts = {count.what: count for count in (*self.counts, *later.counts)}
        return Run(later.date, later.machine, list(figures.values()), list(counts.values()))
