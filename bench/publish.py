"""`python -m bench.publish` writes `bench/results.json` into the manual and the README."""

import re
from collections import defaultdict
from pathlib import Path

import msgspec

from bench import sizing, table
from bench.results import Figure, Run

_ROOT = Path(__file__).parents[1]
_HEADLINES = ("sweep.landed", "idle.sweep", "seal", "proof.rebuild", "fee", "latency")
# The table in which the page shows each row. A figure's key starts with its row's name.
_TABLES = {
    "sweep": "wide",
    "workers": "wide",
    "idle": "narrow",
    "backlog": "narrow",
    "latency": "narrow",
    "paced": "paced",
    "remember": "writing",
    "import": "writing",
    "batch": "served",
    "tenant": "served",
    "key": "served",
    "fold": "huge",
    "seal": "huge",
    "proof": "huge",
    "erase": "erasure",
    "overhead": "erasure",
    "rotate": "erasure",
    "packed": "packed",
    "fee": "cost",
    "compute": "cost",
    "memory": "memory",
    "crowded": "crowded",
    "shared": "shared",
}


def fill(page: Path, **parts: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->`."""
    text = page.read_text("utf-8")
    for name, part in parts.items():
        before, _, after = re.split(f"<!-- /?{name} -->", text)
        text = f"{before}<!-- {name} -->\n{part}\n<!-- /{name} -->{after}"
    page.write_text(text, "utf-8")


def _tables(run: Run) -> dict[str, str]:
    grouped: dict[str, list[Figure]] = defaultdict(list)
    for figure in run.figures:
        grouped[_TABLES[figure.key.partition(".")[0]]].append(figure)
    return dict.fromkeys(_TABLES.values(), "Not measured yet.") | {
        name: table.loads(figures) if name == "crowded" else table.figures(figures)
        for name, figures in grouped.items()
    }


def main() -> None:
    run = msgspec.json.decode((_ROOT / "bench/results.json").read_bytes(), type=Run)
    fill(
        _ROOT / "docs/performance.md",
        machine=f"Measured on {run.machine}.",
        sizing=sizing.guide(run),
        **_tables(run),
    )
    fill(_ROOT / "docs/shared-ledger.md", kinds=sizing.kinds(run))
    fill(_ROOT / "README.md", performance=table.headlines(run[key] for key in _HEADLINES))


if __name__ == "__main__":
    main()
