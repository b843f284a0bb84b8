"""`moorlog worker` and `moorlog beat`"""

import os
from contextlib import suppress

import click
import structlog
from celery import Celery, signals

from moorlog.anchoring.context import Context, HaltError
from moorlog.anchoring.signers import load_signers
from moorlog.chain.errors import NoAnswerError, RefusedError
from moorlog.cli.opening import open_database
from moorlog.daemon import audits
from moorlog.daemon.app import create_app, create_worker_app
from moorlog.daemon.stopping import bound_shutdown, exit_on_sigterm
from moorlog.daemon.worker import run_worker
from moorlog.ops import metrics
from moorlog.settings import BrokerSettings, DatabaseSettings, WorkerSettings
from moorlog.store import alarms
from moorlog.store.migrations import require_current

log = structlog.get_logger()


@signals.setup_logging.connect  # type: ignore[untyped-decorator]
def _keep_our_logging(**_: object) -> None:
    """Celery leaves logging alone if anything listens to this signal."""


@click.command()
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    default=2,
    show_default=True,
    help="Processes, each of which works on one page of logs at a time.",
)
def worker(concurrency: int) -> None:
    """Run the anchoring worker, and serve its metrics. Any number may run at once."""
    exit_on_sigterm()
    settings = WorkerSettings.load()
    _check_before_starting(settings)
    metrics.serve(settings.metrics_url, settings.database_url)
    log.info("worker_starting", registry=str(settings.registry), concurrency=concurrency)

    def create_auditing_app() -> Celery:
        app = create_worker_app(settings)
        audits.register(app, settings)
        return app

    bound_shutdown()
    raise SystemExit(run_worker(create_auditing_app, concurrency))


def _check_before_starting(settings: WorkerSettings) -> None:
    """Refuse the wrong schema or cluster. Other trouble is an alarm, since archiving can go on."""
    # Leave the archive alone here: once obstore has run in a process, it hangs in its forks.
    with Context(settings) as context:
        require_current(context.engine)
        with suppress(NoAnswerError, RefusedError, HaltError):
            load_signers(context)
            # The node answers, and may be a new one: no pause that the old one asked for holds.
            with context.engine.begin() as db:
                alarms.end_pause(db)


@click.command()
def beat() -> None:
    """Wake the workers every MOORLOG_SWEEP_INTERVAL seconds. A second beat does no harm."""
    exit_on_sigterm()
    settings = BrokerSettings.load()
    if os.environ.get("MOORLOG_DATABASE_URL", "").strip():  # it needs none, but heeds one
        open_database(DatabaseSettings.load()).dispose()
    log.info("beat_starting", sweep_interval=settings.sweep_interval)
    app = create_app(settings)
    audits.schedule_audits(app, settings)
    app.Beat(quiet=True, redirect_stdouts=False).run()
