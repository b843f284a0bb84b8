"""Figures and counts, as Markdown."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import median

from bench.results import Count, Figure


def number(value: float) -> str:
    """Three digits, and no exponent."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def samples(values: Sequence[float], unit: str, *, spread: bool = True) -> str:
    low, high = number(min(values)), number(max(values))
    middle = f"{number(median(values))} {unit}".strip()
    return f"{middle} ({low}–{high})" if spread and low != high else middle


def outcome(figure: Figure) -> str:
    return _bound(figure, figure.outcome)


def _bound(figure: Figure, value: float) -> str:
    assert figure.target
    return {
        "faster": f"{number(value)}× as fast",
        "share": f"{value:.0%} of its speed",
        "within": f"{number(value)}×",
        "over": f"{number(value)} {figure.unit} over",
        "at_most": number(value),
    }[figure.target.kind]


def _target(figure: Figure) -> str:
    assert figure.target
    side = "≥" if figure.target.kind in ("faster", "share") else "≤"
    return f"{side} {_bound(figure, figure.target.bound).split()[0]}"


def _beside(figure: Figure, *, spread: bool = True) -> str:
    return (
        figure.beside and f"{figure.beside}: {samples(figure.theirs, figure.unit, spread=spread)}"
    )


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def targets(figures: Iterable[Figure]) -> str:
    rows = (
        (f.work, samples(f.ours, f.unit), _beside(f), outcome(f), _target(f), _verdict(f.is_met))
        for f in figures
        if f.target
    )
    return markdown(("Work", "Moorlog", "Baseline", "Result", "Target", "Met"), rows)


def headlines(figures: Iterable[Figure]) -> str:
    rows = (
        (f.work, samples(f.ours, f.unit, spread=False), _beside(f, spread=False)) for f in figures
    )
    return markdown(("Work", "Moorlog", "Baseline"), rows)


def figures(found: Iterable[Figure]) -> str:
    """Work that has several baselines gets one row, which lists them all."""
    rows = (
        (work, ours, "<br>".join(map(_beside, same)))
        for (work, ours), same in groupby(found, lambda f: (f.work, samples(f.ours, f.unit)))
    )
    return markdown(("Work", "Moorlog", "Baseline"), rows)


def loads(found: Iterable[Figure]) -> str:
    """The `crowded` row's figures: a row for each load, and a column for each thing measured."""
    rows = (
        (load, *(f"{samples(f.ours, f.unit)}<br>{_beside(f)}" for f in same))
        for load, same in groupby(found, lambda f: f.work.partition(" while ")[2])
    )
    return markdown(("Load", "A bystander's write", "A bystander's recall", "Peak memory"), rows)


def counts(counted: Iterable[Count]) -> str:
    rows = ((c.what, number(c.value), number(c.limit), _verdict(c.holds)) for c in counted)
    return markdown(("Count", "Found", "Limit", "Holds"), rows)


def _verdict(is_good: bool) -> str:
    return "yes" if is_good else "**no**"
