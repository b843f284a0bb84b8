"""`moorlog dev`: the local stack, in the foreground."""

import shlex
from pathlib import Path

import click

from moorlog import extras
from moorlog.dev.stack import Stack


@click.command()
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".moorlog",
    show_default=True,
    help="Where state, keys and logs are kept between runs.",
)
@click.option("--services-only", is_flag=True, help="Run only Postgres, Redis and the chain.")
@click.option("--shared", is_flag=True, help="On the first run, make the registry a shared one.")
def dev(folder: Path, services_only: bool, shared: bool) -> None:
    """Run Postgres, Redis, a local chain and the daemons until Ctrl-C.

    DIR/env holds the settings, and exists only while everything is ready.
    """
    click.echo(f"Starting the local stack in {folder}", err=True)
    try:
        with Stack(folder, shared=shared) as stack:
            if not services_only:
                stack.start_daemons(with_api=extras.is_installed("api"))
                if "api" in stack.daemons:
                    url = stack.env["MOORLOG_API_URL"]
                    click.echo(f"The web page is at {url}\nThe API is at {url}/docs", err=True)
                else:
                    click.echo(f"Running without the API, which {extras.advice('api')}", err=True)
            env_file = shlex.quote(str(stack.write_env_file()))
            click.echo(
                f"Ready. Logs are in {folder / 'logs'}; Ctrl-C stops everything. Try:\n"
                f"  moorlog --env-file {env_file} status",
                err=True,
            )
            stack.watch()
    except KeyboardInterrupt:
        click.echo("Stopped.", err=True)
