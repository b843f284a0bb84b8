"""A set of leaf indices whose size depends on its gaps, and not on how many it holds."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from moorlog.proof.tree import Span


class Indices:
    def __init__(self) -> None:
        self._bounds: list[int] = []  # in order: a span's start, its end, the next one's start…

    def __contains__(self, index: int) -> bool:
        return bisect_right(self._bounds, index) % 2 == 1

    def __iter__(self) -> Iterator[Span]:
        return _spans(self._bounds)

    def add(self, start: int, end: int) -> None:
        first, last = bisect_left(self._bounds, start), bisect_right(self._bounds, end)
        self._bounds[first:last] = _if_outside(first, start) + _if_outside(last, end)

    def gaps(self, start: int, end: int) -> list[Span]:
        """The parts of `[start, end)` that are not in the set."""
        first, last = bisect_right(self._bounds, start), bisect_left(self._bounds, end)
        bounds = _if_outside(first, start) + self._bounds[first:last] + _if_outside(last, end)
        return list(_spans(bounds)) if start < end else []


def _if_outside(place: int, bound: int) -> list[int]:
    return [] if place % 2 else [bound]


def _spans(bounds: Sequence[int]) -> Iterator[Span]:
    return map(Span, bounds[::2], bounds[1::2])
