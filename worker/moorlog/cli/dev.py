"""`moorlog dev`: the local stack, in the foreground."""

import shlex
from pathlib import Path

import click
from dotenv import dotenv_values

from moorlog import extras
from moorlog.dev.stack import Stack
from moorlog.errors import InputError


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
@click.option("--link", is_flag=True, help="Only print a new sign-in link for the running stack.")
def dev(folder: Path, services_only: bool, shared: bool, link: bool) -> None:
    """Run Postgres, Redis, a local chain and the daemons until Ctrl-C.

    DIR/env holds the settings, and exists only while everything is ready.
    """
    if link:
        if services_only or shared:
            raise InputError("--link starts nothing, so it takes no option but --dir")
        click.echo(_sign_in_link(folder, _settings_of_running(folder)))
        return
    click.echo(f"Starting the local stack in {folder}", err=True)
    try:
        with Stack(folder, shared=shared) as stack:
            if not services_only:
                stack.start_daemons(with_api=extras.is_installed("api"))
                if "api" in stack.daemons:
                    click.echo(
                        f"The API is at {stack.env['MOORLOG_API_URL']}/docs\n"
                        "This link signs you in to the web page, with a few memories to try:\n"
                        f"  {_sign_in_link(folder, stack.env)}",
                        err=True,
                    )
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


def _settings_of_running(folder: Path) -> dict[str, str]:
    if not (folder / "env").exists():
        raise InputError(f"no local stack is running in {folder}: start one with `moorlog dev`")
    settings = dotenv_values(folder / "env", interpolate=False)
    return {name: value or "" for name, value in settings.items()}


def _sign_in_link(folder: Path, env: dict[str, str]) -> str:
    if not extras.is_installed("api"):
        raise InputError(f"the web page {extras.advice('api')}")
    from moorlog.dev.local_user import sign_in_link

    return sign_in_link(folder, env)
