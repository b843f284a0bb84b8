"""`moorlog sweep`"""

import time
from collections.abc import Callable
from functools import partial
from uuid import UUID

import click
from celery import Celery
from solders.pubkey import Pubkey
from sqlalchemy import Engine

from moorlog.anchoring import sweep as steps
from moorlog.anchoring.context import Context
from moorlog.anchoring.settle import settle
from moorlog.cli.opening import open_database
from moorlog.cli.owners import owner_options
from moorlog.cli.terminal import json_option, print_json, progress_bar
from moorlog.crypto.hashes import user_id_of
from moorlog.daemon.app import SETTLE, SWEEP, create_app
from moorlog.errors import NoLogError
from moorlog.ops.waiting import raise_if_alarmed, wait_until_anchored
from moorlog.settings import BrokerSettings, DatabaseSettings, SweepSettings
from moorlog.store import clock, users

_SECONDS_BETWEEN_WAKE_UPS = 0.5


class _SendSettings(DatabaseSettings, BrokerSettings):
    pass


@click.command()
@owner_options("Sweep only this owner's log.")
@click.option(
    "--wait", is_flag=True, help="Return once all is finalized; exit 1 if a log can't be."
)
@click.option(
    "--inline", is_flag=True, help="Do the work in this process, with no broker or worker."
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=120,
    show_default=True,
    help="With --wait, give up after this many seconds without progress.",
)
@json_option
def sweep(owner: Pubkey | None, wait: bool, inline: bool, timeout: float, as_json: bool) -> None:
    """Anchor new memories now, without waiting for beat."""
    settings = SweepSettings.load() if inline else _SendSettings.load()
    engine = open_database(settings)
    only = _find_user(engine, owner) if owner else None

    def drive(sweep: Callable[[], None], settle: Callable[[], None]) -> None:
        if not wait:
            return sweep()
        with progress_bar("Anchoring") as advance:
            return wait_until_anchored(
                engine, only, sweep=sweep, settle=settle, on_progress=advance, timeout=timeout
            )

    if isinstance(settings, SweepSettings):
        with Context(settings) as context, engine.connect() as db:
            began = clock.now(db)
            db.rollback()
            drive(partial(_sweep_all, context, only), partial(settle, context))
            raise_if_alarmed(db, began)
    else:
        app = create_app(settings)
        drive(_waker(app, SWEEP, [str(only)] if only else []), _waker(app, SETTLE, []))

    outcome = "anchored" if wait else "submitted" if inline else "requested"
    if as_json:
        print_json({"outcome": outcome})
    else:
        click.echo("All is anchored." if wait else f"Sweep {outcome}; see `moorlog status`.")


def _find_user(engine: Engine, owner: Pubkey) -> UUID:
    with engine.connect() as db:
        if users.leaf_count(db, user_id_of(owner)) is None:
            raise NoLogError(owner)
    return user_id_of(owner)


def _sweep_all(context: Context, only: UUID | None) -> None:
    while steps.sweep(context, only):
        pass


def _waker(app: Celery, task: str, arguments: list[str]) -> Callable[[], None]:
    quiet_until = 0.0

    def wake() -> None:
        nonlocal quiet_until
        if time.monotonic() >= quiet_until:
            quiet_until = time.monotonic() + _SECONDS_BETWEEN_WAKE_UPS
            app.send_task(task, arguments, expires=60)

    return wake
