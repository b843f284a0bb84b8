"""`moorlog status`"""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import click
from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text
from solders.pubkey import Pubkey
from sqlalchemy.exc import OperationalError

from moorlog.chain.gateway import Gateway
from moorlog.cli.opening import open_database
from moorlog.cli.owners import owner_options
from moorlog.cli.terminal import console, json_option, print_json
from moorlog.ops.status import Problem, Status, add_daemons, read_status
from moorlog.settings import BrokerSettings, ChainSettings, DatabaseSettings, ScheduleSettings
from moorlog.store.database import describe_failure
from moorlog.wording import counted

_COLOURS = {"anchored": "green", "pending": "yellow"}
_WATCH_SECONDS = 2
_LONGEST_RPC_WAIT = 2.5  # a person is waiting, and most of the report does not need the chain


class _StatusSettings(DatabaseSettings, ChainSettings, ScheduleSettings):
    redis_url: str | None = None


@click.command()
@owner_options("List only this owner's log.")
@click.option("--watch", is_flag=True, help=f"Read again every {_WATCH_SECONDS} s, until Ctrl-C.")
@json_option
def status(owner: Pubkey | None, watch: bool, as_json: bool) -> None:
    """Show the backlog, the lag, and Postgres beside the chain. Exits 1 if anything is stalled."""
    settings = _StatusSettings.load()
    engine = open_database(settings)
    redis_url = settings.redis_url and BrokerSettings.load().redis_url
    with Gateway.of(settings, _LONGEST_RPC_WAIT, tries=2) as gateway:

        def read() -> Status:
            report = read_status(engine, gateway, settings.program, owner)
            add_daemons(report, settings.sweep_interval, redis_url)
            return report

        if watch:
            return _watch(read, as_json)
        report = read()
    if as_json:
        print_json(report)
    else:
        console().print(render(report))
    raise SystemExit(0 if report.is_healthy else 1)


def _watch(read: Callable[[], Status], as_json: bool) -> None:
    """A terminal is redrawn in place. Anything else gets one report after another."""
    screen = console()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so the cursor is put back
    with (
        suppress(KeyboardInterrupt),
        Live(console=screen, auto_refresh=False, redirect_stdout=False) as live,
    ):
        while True:
            report: object
            try:
                shown = render(report := read())
            except OperationalError as error:
                problem = Problem("database_unavailable", describe_failure(error))
                report, shown = {"problems": [problem]}, Text(_explain(problem), "red")
            if as_json:
                print_json(report)
            elif screen.is_terminal:
                live.update(shown, refresh=True)
            else:
                screen.print(shown, "")
            time.sleep(_WATCH_SECONDS)


def _explain(problem: Problem) -> str:
    return f"{problem.cause}: {problem.detail}"


def render(report: Status) -> RenderableType:
    trouble = list(map(_explain, report.problems))
    trouble += [f"{log.owner} is {log.state}: {log.reason}" for log in report.logs if log.reason]
    return Group(_summary(report), "", _logs(report), *(Text(each, "red") for each in trouble))


def _summary(report: Status) -> Table:
    backlog = f"{report.unanchored_leaves:,} unanchored, the oldest for {report.lag_seconds:,.0f} s"
    last_sweep = report.last_sweep and (datetime.now(UTC) - report.last_sweep).total_seconds()
    table = Table.grid(Column(style="bold"), Column(), padding=(0, 2))
    table.add_row("Memories", f"{report.memories:,} in {counted(report.users, 'log')}")
    table.add_row("Backlog", backlog if report.unanchored_leaves else "none")
    erasures = report.pending_erasures
    table.add_row(
        "Erasures", f"{erasures:,} not in the archive yet" if erasures else "none waiting"
    )
    table.add_row("Batches", ", ".join(f"{n:,} {state}" for state, n in report.batches.items()))
    if ledger := report.ledger:
        on_chain = "?" if ledger.chain_count is None else f"{ledger.chain_count:,}"
        table.add_row(
            "Ledger", f"{counted(ledger.postgres_count, 'entry')}, {on_chain} on the chain"
        )
    if head := report.walrus:
        age = (datetime.now(UTC) - head.published_at).total_seconds()
        table.add_row("Walrus", f"blob {head.blob_id}, {age:,.0f} s ago")
        if not head.is_under_current_key:
            table.add_row("", Text("under the previous master key: keep that for now", "yellow"))
        elif head.awaits_reencryption:
            table.add_row("", Text("it lacks what 0.1 stored: run `moorlog reencrypt`", "yellow"))
        elif not head.is_whole:
            table.add_row("", Text("it does not lead to the whole archive yet", "yellow"))
    table.add_row("Stalled", f"{report.diverged_logs:,} diverged, {report.damaged_logs:,} damaged")
    table.add_row("Last sweep", "never" if last_sweep is None else f"{last_sweep:,.0f} s ago")
    if report.running:
        missing = report.running.missing
        daemons = (
            Text(f"no {missing} is running", "yellow") if missing else "worker and beat running"
        )
        table.add_row("Daemons", daemons)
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
