"""`scripts/bench`"""

import gc
import logging
import os
import platform
import re
import time
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import msgspec
import psutil

from bench import table
from bench.lab import FULL, QUICK, Lab
from bench.results import Figure, Run
from bench.rows import (
    cost,
    crowded,
    erasure,
    flat,
    huge,
    idle,
    paced,
    packed,
    served,
    shared,
    wide,
    witness,
    writes,
)
from moorlog.dev.services import Services
from moorlog.logging import configure_logging

ROWS = {
    "sweep": wide.sweep,
    "workers": wide.workers,
    "idle": idle.idle,
    "backlog": idle.backlog,
    "remember": writes.remember,
    "batch": served.batch,
    "tenant": served.tenant,
    "key": served.key,
    "latency": writes.latency,
    "fee": cost.fee,
    "compute": cost.compute,
    "import": huge.import_,
    "fold": huge.fold,
    "seal": flat.seal,
    "proof": flat.proof,
    "memory": huge.memory,
    "erase": erasure.erase,
    "overhead": erasure.overhead,
    "rotate": erasure.rotate,
    "packed": packed.packed,
    "paced": paced.paced,
    "crowded": crowded.crowded,
    "shared-sweep": shared.sweep,
    "shared-idle": shared.idle,
    "shared-path": shared.path,
    "shared-memory": shared.memory,
    "shared-witness": witness.witness,
    "shared-recovery": shared.recovery,
}


def _machine(services: Services) -> str:
    (cpu, *_) = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["CPU"]
    with services.postgres.connect() as postgres:
        release = postgres.info.server_version // 10_000
    return (
        f"{os.cpu_count()} cores of {cpu}, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"Python {platform.python_version()}, Postgres {release}"
    )


def _to_keep(output: Path | None, rows: tuple[str, ...], run: Run) -> Run:
    """The results already in `output`, if this run measures only some rows."""
    if not (rows and output and output.exists()):
        return Run(run.date, run.machine)
    earlier = msgspec.json.decode(output.read_bytes(), type=Run)
    if earlier.machine != run.machine:
        raise click.UsageError(
            f"{output} was measured on {earlier.machine}, but this run is on {run.machine}. "
            "Run every row, or name another file."
        )
    return earlier


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--quick", is_flag=True, help="Small sizes, once each. Its times mean little.")
@click.option(
    "--json",
    "output",
    type=Path,
    help="Also write the results to this file. With ROWS, its other rows are kept.",
)
def main(rows: tuple[str, ...], quick: bool, output: Path | None) -> None:
    """Measure ROWS, or all of them. Exits 1 if a count is over its limit, but never for a time."""
    gc.freeze()  # as `moorlog` does
    gc.set_threshold(20_000)
    configure_logging()
    logging.getLogger("moorlog").setLevel(logging.WARNING)
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(TemporaryDirectory(prefix="moorlog-bench-"))
        services = cleanup.enter_context(Services(Path(folder)))
        lab = Lab(services, QUICK if quick else FULL, cleanup)
        run = Run(date.today().isoformat(), _machine(services) + ", at --quick sizes" * quick)
        kept, began = _to_keep(output, rows, run), time.monotonic()
        wanted = rows or tuple(ROWS)
        for name in filter(wanted.__contains__, ROWS):  # some build on earlier ones
            click.echo(f"{time.monotonic() - began:5.0f} s  {name}", err=True)
            for found in ROWS[name](lab):
                if isinstance(found, Figure):
                    run.figures.append(found)
                else:
                    run.counts.append(found)
            if output:
                encoded = msgspec.json.encode(kept.updated_by(run))
                output.write_bytes(msgspec.json.format(encoded, indent=1) + b"\n")
        click.echo(f"{time.monotonic() - began:5.0f} s  done", err=True)
    untargeted = (figure for figure in run.figures if not figure.target)
    tables = table.targets(run.figures), table.figures(untargeted), table.counts(run.counts)
    click.echo("\n\n".join([run.machine, *tables]))
    raise SystemExit(not all(count.holds for count in run.counts))


if __name__ == "__main__":
    main(prog_name="scripts/bench")
