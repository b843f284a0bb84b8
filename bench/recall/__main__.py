"""Usage: python -m bench.recall [PART ...]"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bench.lab import FULL, QUICK, Lab
from bench.publish import fill
from bench.recall import data, quality, speed
from bench.recall.report import Setting, table_of
from moorlog.dev.services import Services
from moorlog.settings import RecallSettings

PARTS = {
    "quality": quality.measure,
    "reranker": quality.measure_reranked,
    "speed": speed.measure,
    "floor": quality.try_floors,
}
_PUBLISHED = "quality", "reranker", "speed"
_PAGE = Path(__file__).parents[2] / "docs" / "recall.md"


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--data", "folder", type=Path, default=data.FOLDER, help="Where the data sets are.")
@click.option("--quick", is_flag=True, help="Small sizes. Its figures mean little.")
@click.option("--publish", is_flag=True, help="Also write the tables into docs/recall.md.")
def main(parts: tuple[str, ...], folder: Path, quick: bool, publish: bool) -> None:
    """Run PARTS, or all but `floor`, under the MOORLOG_* settings. Exits 1 for a missed target."""
    if quick and publish:
        raise click.UsageError("the figures of --quick are not for publishing")
    parts, is_met = parts or _PUBLISHED, True
    if parts != ("floor",) and not all((folder / name).is_file() for name in data.FILES):
        print(f"skipped: {folder} lacks one of {', '.join(data.FILES)}")
        return
    # The defaults would do, but a busy machine must not be scored on half-embedded logs.
    settings = RecallSettings.of({"MOORLOG_RECALL_WAIT": "600", **os.environ})
    with ExitStack() as cleanup:
        scratch = cleanup.enter_context(TemporaryDirectory(prefix="moorlog-bench-"))
        lab = Lab(cleanup.enter_context(Services(Path(scratch))), QUICK if quick else FULL, cleanup)
        setting = Setting(lab, cleanup.enter_context(lab.stack()), settings, folder, quick)
        for part in parts:
            rows = list(PARTS[part](setting))
            print(table_of(rows), end="\n\n", flush=True)
            is_met &= all(row.is_met for row in rows)
            if publish and part in _PUBLISHED:
                fill(_PAGE, **{part: table_of(rows)})
    sys.exit(not (is_met or quick))


main()
