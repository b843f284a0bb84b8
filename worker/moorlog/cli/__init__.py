"""The `moorlog` command. Each subcommand is imported only when it runs, so `--help` is instant."""

import gc
import sys
from io import TextIOWrapper
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click
from dotenv import load_dotenv

from moorlog.cli.failures import explained

# Where each command lives under `moorlog.cli`, and its line in `--help`.
COMMANDS = {
    "demo": ("demo:demo", "Show the whole story on a throwaway stack."),
    "dev": ("dev:dev", "Run everything locally, until Ctrl-C."),
    "keygen": ("keygen:keygen", "Make the keys of a deployment."),
    "split-key": ("split_key:split_key", "Put the master key in the custody of key servers."),
    "migrate": ("migrate:migrate", "Create or upgrade the database schema."),
    "init": ("init:init", "Create the registry on the chain."),
    "doctor": ("doctor:doctor", "Check every dependency, and say how to mend it."),
    "worker": ("daemons:worker", "Run the anchoring worker, and serve its metrics."),
    "beat": ("daemons:beat", "Run the clock that wakes the workers."),
    "api": ("api:api", "Serve the HTTP API."),
    "apikey": ("apikey:apikey", "Create, list and revoke API keys."),
    "tenant": ("tenant:tenant", "Create, list, cap and suspend tenants."),
    "owner": ("suspensions:owners", "Suspend an owner, or let them back in."),
    "mcp": ("mcp:mcp", "Offer a log to an MCP host, over stdio."),
    "sweep": ("sweep:sweep", "Anchor new memories now."),
    "status": ("status:status", "Show the backlog, and why anything is stalled."),
    "import": ("memories:import_", "Append the memories in a file."),
    "export": ("memories:export", "Print an owner's memories."),
    "erase": ("erase:erase", "Destroy memories for good."),
    "prove": ("memories:prove", "Print the proof bundle of one memory."),
    "verify": ("verify:verify", "Check a proof bundle, a whole log or evidence against the chain."),
    "witness": ("witness:witness", "Follow a shared ledger, and prove any rewrite."),
    "audit": ("audit:audit", "Reconcile Postgres, the archive and the chain."),
    "restore": ("restore:restore", "Rebuild or mend Postgres from the archive and the chain."),
    "reanchor": ("reanchor:reanchor", "Move to a new registry, and commit every log anew."),
    "compact": ("compact:compact", "Pack the archive's small objects now."),
    "rotate": ("rotate:rotate", "Replace the master key or the authority."),
    "reencrypt": ("reencrypt:reencrypt", "Bring what 0.1 stored to the form that can be erased."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = resolve_name(f"{__name__}.{COMMANDS[cmd_name][0]}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        with explained():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="moorlog", prog_name="moorlog")
@click.option(
    "--env-file",
    "env_files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read MOORLOG_* settings from a file. Later files win, and so do variables already set.",
)
def main(env_files: tuple[Path, ...]) -> None:
    """Memory for AI agents that can be proved.

    Exits 0 if all is well, 1 on a finding or a failure, and 2 on wrong usage or input.
    """
    from moorlog.logging import configure_logging

    configure_logging()
    # Bulk work makes small objects by the million, and each full collection would walk through
    # every imported module as well. That took a fifth of a sweep's time.
    gc.freeze()
    gc.set_threshold(20_000)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal takes Unicode
    for env_file in reversed(env_files):
        try:
            load_dotenv(env_file, encoding="utf-8-sig", interpolate=False)
        except UnicodeDecodeError:
            raise click.BadParameter("the file is not UTF-8", param_hint="--env-file") from None
