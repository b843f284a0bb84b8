"""`moorlog status`"""

from datetime import UTC, datetime

import click
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text
from solders.pubkey import Pubkey

from moorlog.anchoring.status import Status, read_status
from moorlog.cli.opening import open_database, open_gateway
from moorlog.cli.terminal import KEY, console, json_option, print_json
from moorlog.settings import ChainSettings, DatabaseSettings

_COLOURS = {"anchored": "green", "pending": "yellow"}


class _StatusSettings(DatabaseSettings, ChainSettings):
    pass


@click.command()
@click.option("--owner", type=KEY, help="List only this owner's log.")
@json_option
def status(owner: Pubkey | None, as_json: bool) -> None:
    """Show the backlog, the lag, and Postgres beside the chain. Exits 1 if anything is stalled."""
    settings = _StatusSettings.load()
    with open_gateway(settings) as gateway:
        report = read_status(open_database(settings), gateway, settings.program, owner)
    if as_json:
        print_json(report)
    else:
        console().print(render(report))
    raise SystemExit(0 if report.is_healthy else 1)


def render(report: Status) -> RenderableType:
    trouble = [f"{problem.cause}: {problem.detail}" for problem in report.problems]
    trouble += [f"{log.owner} is {log.state}: {log.reason}" for log in report.logs if log.reason]
    return Group(_summary(report), "", _logs(report), *(Text(each, "red") for each in trouble))


def _summary(report: Status) -> Table:
    backlog = f"{report.unanchored_leaves:,} unanchored, the oldest for {report.lag_seconds:,.0f} s"
    last_sweep = report.last_sweep and (datetime.now(UTC) - report.last_sweep).total_seconds()
    table = Table.grid(Column(style="bold"), Column(), padding=(0, 2))
    table.add_row("Memories", f"{report.memories:,} in {report.users:,} logs")
    table.add_row("Backlog", backlog if report.unanchored_leaves else "none")
    table.add_row("Batches", ", ".join(f"{n:,} {state}" for state, n in report.batches.items()))
    table.add_row("Stalled", f"{report.diverged_logs:,} diverged, {report.damaged_logs:,} damaged")
    table.add_row("Last sweep", "never" if last_sweep is None else f"{last_sweep:,.0f} s ago")
    for payer, lamports in report.balances.items():
        table.add_row("Balance", f"{lamports / 1e9:,.4f} SOL in {payer}")
    return table


def _logs(report: Status) -> Table:
    counts = [Column(name, justify="right") for name in ("Postgres", "Chain")]
    table = Table(Column("Owner", no_wrap=True), *counts, "State", box=None, pad_edge=False)
    for log in report.logs:
        chain = "?" if log.chain_count is None else f"{log.chain_count:,}"
        state = Text(log.state, _COLOURS.get(log.state, "red"))
        table.add_row(log.owner, f"{log.postgres_count:,}", chain, state)
    return table
