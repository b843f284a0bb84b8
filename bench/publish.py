"""`python -m bench.publish` writes `bench/results.json` into the manual and the README."""

import re
from pathlib import Path

import msgspec
from matplotlib import rc_context, ticker
from matplotlib.figure import Figure as Plot

from bench import sizing, table
from bench.results import Figure, Run

_ROOT = Path(__file__).parents[1]
_HEADLINES = ("sweep.landed", "idle.sweep", "seal", "proof.rebuild", "fee", "latency")


def _fill(page: Path, **parts: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->`."""
    text = page.read_text("utf-8")
    for name, part in parts.items():
        before, _, after = re.split(f"<!-- /?{name} -->", text)
        text = f"{before}<!-- {name} -->\n{part}\n<!-- /{name} -->{after}"
    page.write_text(text, "utf-8")


def _plot(figures: list[Figure], path: Path) -> None:
    """How many times as fast as its baseline each piece of work is, and how many it should be."""
    shown = [f for f in figures if f.target and f.target.kind in ("faster", "share")][::-1]
    plot = Plot(figsize=(9, 0.42 * len(shown) + 1), layout="constrained")
    axes = plot.subplots()
    for place, figure in enumerate(shown):
        assert figure.target
        colour = "#1f6fb2" if figure.is_met else "#d1611f"
        axes.plot([figure.target.bound, figure.outcome], [place] * 2, color=colour, linewidth=2)
        axes.plot(figure.target.bound, place, "|", color="black", markersize=12)
        axes.plot(figure.outcome, place, "o", color=colour)
    labels = [f"{f.work}\nbeside {f.beside}".replace("`", "") for f in shown]
    axes.set_yticks(range(len(shown)), labels, fontsize=8)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(ticker.FuncFormatter(lambda x, _: f"{table.number(x)}×"))
    axes.set_xlabel("Moorlog's speed ÷ the baseline's\n(bar: target; blue: met; orange: missed)")
    axes.grid(axis="x", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "moorlog"}):
        plot.savefig(
            path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None
        )


def main() -> None:
    run = msgspec.json.decode((_ROOT / "bench/results.json").read_bytes(), type=Run)
    _plot(run.figures, _ROOT / "docs/performance.svg")
    _fill(
        _ROOT / "docs/performance.md",
        machine=f"Measured on {run.machine}. The run took {run.minutes:.0f} minutes.",
        targets=table.targets(run.figures),
        details=table.details(run.figures),
        sizing=sizing.guide(run),
    )
    _fill(_ROOT / "README.md", performance=table.headlines(run[key] for key in _HEADLINES))


if __name__ == "__main__":
    main()
