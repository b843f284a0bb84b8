"""Usage: python -m bench.recall [PART ...]"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from bench.recall import locomo, quality, speed
from moorlog.dev.chain.options import ChainOptions
from moorlog.dev.services import Services
from moorlog.memory.importing import import_records
from moorlog.settings import RecallSettings
from tests.support.deployment import Deployment, migrated_template
from tests.support.logs import vault_of

PARTS = {
    "floor": quality.calibrate,
    "quality": quality.measure,
    "reranker": quality.measure_reranked,
    "speed": speed.measure,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--data", type=Path, default=locomo.FOLDER, help="Other conversations, in this form.")
def main(parts: tuple[str, ...], data: Path) -> None:
    """Run these parts, or all, under the MOORLOG_* settings. Exits 1 if a target is missed."""
    if not (data / "conversations.jsonl").is_file():
        print(f"skipped: the LoCoMo conversations are not in {data}")
        return
    corpus = locomo.Corpus.read(data)
    # The defaults would do, but a busy machine must not be scored on half-embedded logs.
    settings = RecallSettings.of({"MOORLOG_RECALL_WAIT": "600", **os.environ})
    with (
        TemporaryDirectory() as folder,
        Services(Path(folder) / "services", ChainOptions()) as services,
        Deployment(services, migrated_template(services.postgres), Path(folder)) as stack,
    ):
        import_records(vault_of(stack), corpus.records)
        met = [PARTS[part](stack, settings, corpus) for part in parts or PARTS]
    sys.exit(not all(met))


main()
