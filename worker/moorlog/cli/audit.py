"""`moorlog audit`"""

from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from moorlog.archive.bucket import open_bucket
from moorlog.archive.walrus.client import open_walrus
from moorlog.audit.report import Report
from moorlog.audit.report import audit as run_audit
from moorlog.audit.session import OnProgress, Site
from moorlog.chain.gateway import Gateway
from moorlog.cli.opening import open_database
from moorlog.cli.terminal import console, json_option, print_json, progress_bars
from moorlog.settings import (
    ArchiveSettings,
    ChainSettings,
    DatabaseSettings,
    MetadataSettings,
    OptionalMasterKeySettings,
    OptionalWalrusSettings,
)
from moorlog.wording import counted

_SHOWN_LOGS = 20
_COLOURS = {"anchored": "green", "pending": "yellow", "damaged": "red"}


class AuditSettings(
    DatabaseSettings,
    ArchiveSettings,
    ChainSettings,
    MetadataSettings,
    OptionalMasterKeySettings,
    OptionalWalrusSettings,
):
    pass


@click.command()
@json_option
def audit(as_json: bool) -> None:
    """Reconcile Postgres, the archive and the chain. Exits 1 on damage.

    With the master key it also decrypts and rehashes every memory, and opens every segment.
    """
    with open_site(AuditSettings.load()) as site, stages() as advance:
        report = run_audit(site, advance)
    if as_json:
        print_json(report)
    else:
        console().print(Group(_counts(report), ""))
        if walrus := report.walrus:
            click.echo(f"Walrus is in epoch {walrus.epoch}.")
            for end, number in walrus.blobs_by_end.items():
                when = f"ending in epoch {end}" if end > walrus.epoch else "gone"
                click.echo(f"  {counted(number, 'blob')} {when}")
        print_findings(report)
        click.echo(_verdict(report))
    raise SystemExit(0 if report.ok else 1)


@contextmanager
def open_site(settings: AuditSettings) -> Iterator[Site]:
    engine, bucket = open_database(settings), open_bucket(settings.archive_url)
    with Gateway.of(settings) as gateway, open_walrus(settings) as walrus:
        master_keys = settings.open_master_keys() if settings.has_master_key else None
        yield Site(
            engine, bucket, gateway, settings.program, master_keys, settings.plain_metadata, walrus
        )


@contextmanager
def stages() -> Iterator[OnProgress]:
    with progress_bars() as bars:
        bar = bars.add_task("Starting", total=None)
        yield lambda stage, done, total: bars.update(
            bar, description=stage, completed=done, total=total or None
        )


def print_findings(report: Report) -> None:
    screen = console()
    for warning in report.warnings:
        screen.print(f"warning: {warning.detail}", style="yellow", soft_wrap=True)
    for finding in report.findings:
        screen.print(str(finding), style="red", soft_wrap=True)
    if unlisted := sum(report.finding_counts.values()) - len(report.findings):
        screen.print(f"and {counted(unlisted, 'more finding')}", style="red")


def _counts(report: Report) -> RenderableType:
    counts = [Column(name, justify="right") for name in ("Postgres", "Chain")]
    table = Table(
        Column("Owner", no_wrap=True), *counts, "Roots", "State", box=None, pad_edge=False
    )
    for log in report.logs[:_SHOWN_LOGS]:
        roots = "agree" if log.roots_agree else "differ"
        state = Text(log.state, _COLOURS[log.state])
        table.add_row(log.owner, f"{log.postgres_count:,}", f"{log.chain_count:,}", roots, state)
    ours, theirs = report.postgres, report.chain
    table.add_row("All memories", f"{ours.memories:,}", f"{theirs.memories:,}", style="bold")
    table.add_row("All logs", f"{ours.users:,}", f"{theirs.users:,}", style="bold")
    return table


def _verdict(report: Report) -> str:
    if report.finding_counts.keys() == {"walrus"}:
        return "The replica on Walrus is at risk: run `moorlog compact` with the workers' settings."
    if not report.ok:
        return "Damage was found: run `moorlog restore`."
    depth = "decrypted and rehashed" if report.decrypted else "checked without the master key"
    anchoring = "Parity: counts and roots agree" if report.parity else "Some are not anchored yet"
    segments = counted(report.segments, "segment")
    return f"No damage: every memory was {depth}, with {segments}. {anchoring}."
