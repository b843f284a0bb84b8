"""`--rpc`, `--program` and `--registry`: what someone outside a deployment trusts."""

import os
from functools import wraps
from typing import Any

import click
from solders.pubkey import Pubkey

from moorlog.cli.owners import Command
from moorlog.cli.terminal import KEY
from moorlog.settings import ChainSettings


def chain_options(command: Command) -> Command:
    """Adds all three. The command gets one argument, `settings`."""

    @click.option(
        "--rpc", metavar="URL", help="An RPC node that you trust.  [default: MOORLOG_RPC_URL]"
    )
    @click.option("--program", type=KEY, help="The program's id.  [default: MOORLOG_PROGRAM_ID]")
    @click.option(
        "--registry", type=KEY, help="The operator's registry.  [default: MOORLOG_REGISTRY]"
    )
    @wraps(command)
    def with_settings(
        rpc: str | None, program: Pubkey | None, registry: Pubkey | None, **others: Any
    ) -> None:
        given = {"RPC_URL": rpc, "PROGRAM_ID": program, "REGISTRY": registry}
        variables = {f"MOORLOG_{name}": str(it) for name, it in given.items() if it}
        command(settings=ChainSettings.of(os.environ | variables), **others)

    return with_settings
