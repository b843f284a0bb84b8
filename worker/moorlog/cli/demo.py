"""`moorlog demo`"""

from importlib.resources import as_file, files
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from moorlog.chain.gateway import Gateway
from moorlog.cli.opening import open_vault
from moorlog.cli.terminal import console, progress_bar
from moorlog.dev.demo import Demo
from moorlog.dev.demo_witness import SharedDemo
from moorlog.dev.stack import Stack
from moorlog.errors import InputError
from moorlog.memory.files import read_records
from moorlog.settings import Settings


@click.command()
@click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, path_type=Path), required=False
)
@click.option("--shared", is_flag=True, help="Use a shared ledger, not an account for each owner.")
def demo(file: Path | None, shared: bool) -> None:
    """Anchor the memories in FILE, or a small sample, on a throwaway stack; then try to cheat.

    FILE is as for `moorlog import`. Nothing outside this machine is written to.
    """
    with as_file(files("moorlog.dev") / "sample.jsonl") as sample:
        path = file or sample
        with path.open("rb") as memories:  # a bad file is refused before anything starts
            if not sum(1 for _ in read_records(memories)):
                raise InputError(f"{path} holds no memories")
        screen = console()
        screen.print("Starting Postgres, Redis, a local chain, a Celery worker and beat…")
        with (
            TemporaryDirectory(prefix="moorlog-demo-") as folder,
            Stack(Path(folder), shared=shared) as stack,
        ):
            stack.start_daemons()
            settings = Settings.of(stack.env)
            with Gateway.of(settings) as gateway:
                story = SharedDemo if shared else Demo
                shown = story(settings, open_vault(settings), gateway, screen, stack.check)
                shown.run(path, progress_bar)
