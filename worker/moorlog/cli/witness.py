"""`moorlog witness`"""

import signal
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import click
import structlog

from moorlog.chain.errors import ChainError
from moorlog.chain.gateway import Gateway
from moorlog.cli.chain_options import chain_options
from moorlog.cli.terminal import json_option, print_json
from moorlog.client.ledger_source import LedgerSource
from moorlog.settings import ChainSettings
from moorlog.witness.serving import Metrics, serve
from moorlog.witness.watching import Report, Witness, open_witness
from moorlog.wording import counted

log = structlog.get_logger()

# Seconds between two checks. A reader who is ahead of the copy cuts the longer wait short.
_LEAST_WAIT, _MOST_WAIT = 1, 10


@click.command()
@click.option("--url", required=True, metavar="URL", help="The operator's API, or another witness.")
@click.option(
    "--dir",
    "folder",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to keep the copy of the ledger, and any evidence.",
)
@chain_options
@click.option("--once", is_flag=True, help="Stop at the ledger's finalized tip.")
@click.option("--port", type=click.IntRange(1, 65_535), help="Serve metrics and the copy here.")
@click.option("--host", help="With --port, where to listen.  [default: 127.0.0.1]")
@json_option
def witness(
    url: str,
    folder: Path,
    settings: ChainSettings,
    once: bool,
    port: int | None,
    host: str | None,
    as_json: bool,
) -> None:
    """Follow a shared ledger, and prove it if a log is ever rewritten. This needs no secret.

    On a finding it leaves evidence for `moorlog verify`, and exits 1. With --port it goes on
    instead, and raises the alarm in its metrics.
    """
    if port and once:
        raise click.UsageError("--once stops at once, so it can't serve on --port")
    if host and not port:
        raise click.UsageError("--host needs --port")
    with ExitStack() as cleanup:
        gateway = cleanup.enter_context(Gateway.of(settings))
        source = cleanup.enter_context(LedgerSource(url))
        watching = cleanup.enter_context(open_witness(folder, source, gateway, settings.program))
        metrics, hurry = Metrics(), threading.Event()
        if port:
            cleanup.enter_context(serve(host := host or "127.0.0.1", port, folder, metrics, hurry))
            log.info("witness_serving", host=host, port=port)
        report = watching.check() if once else _follow(watching, metrics, hurry, not port)
    (_print_as_json if as_json else _print)(report)
    if report.findings or report.withheld:
        raise SystemExit(1)


def _follow(watching: Witness, metrics: Metrics, hurry: threading.Event, stops: bool) -> Report:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    replayed = None
    while True:
        hurry.clear()
        try:
            metrics.show(report := watching.check())
        except ChainError as error:
            log.warning("rpc_unavailable", detail=str(error))
        else:
            if stops and report.shows_a_cheat:
                return report
            if replayed != (replayed := report.replayed):
                log.info(
                    "ledger_replayed", entries=replayed, findings=sum(report.findings.values())
                )
        time.sleep(_LEAST_WAIT)
        hurry.wait(_MOST_WAIT - _LEAST_WAIT)


def _print(report: Report) -> None:
    click.echo(
        f"Replayed {report.replayed:,} of the ledger's {counted(report.ledger.size, 'entry')}."
    )
    if report.withheld:
        click.echo(f"ALARM: the rest are withheld: {report.withheld}")
    for kind, count in report.findings.items():
        click.echo(f"ALARM: {kind}: {count:,}")
    if not (report.findings or report.withheld):
        click.echo("No log was rewritten or shortened, and every head is right.")
    for path in report.evidence:
        click.echo(f"Evidence, for `moorlog verify`: {path}")


def _print_as_json(report: Report) -> None:
    print_json(
        {
            "ledgerSize": report.ledger.size,
            "ledgerRoot": report.ledger.root.hex(),
            "replayed": report.replayed,
            "findings": report.findings,
            "withheld": report.withheld and str(report.withheld),
            "evidence": list(map(str, report.evidence)),
        }
    )
