"""Options and output that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
import msgspec
from rich.console import Console
from rich.progress import Progress
from solders.pubkey import Pubkey

from moorlog.chain.keys import parse_pubkey
from moorlog.errors import InputError


def key(text: str) -> Pubkey:
    try:
        return parse_pubkey(text, "it")
    except InputError as error:
        raise click.BadParameter(str(error)) from None


KEY = click.types.convert_type(key)  # `--help` calls it by the function's name
json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
can_erase_option = click.option("--can-erase", is_flag=True, help="Let the key erase memories.")


def print_json(report: object) -> None:
    click.echo(msgspec.json.encode(report))


def console() -> Console:
    """Markup is off, so that text from users and nodes stays text. A pipe gets whole lines."""
    screen = Console(markup=False, highlight=False, emoji=False)
    if not screen.is_terminal:
        screen.width = 400
    return screen


def progress_bars() -> Progress:
    errors = Console(stderr=True)
    return Progress(
        console=errors, transient=True, redirect_stdout=False, disable=not errors.is_terminal
    )


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with the work done, and the total."""
    with progress_bars() as bars:
        task = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
