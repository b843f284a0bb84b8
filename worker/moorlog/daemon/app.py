"""The Celery app. A message is only a wake-up: Postgres says what there is to do."""

import os
from collections.abc import Callable
from functools import cache, partial
from uuid import UUID

import psycopg
import structlog
from celery import Celery
from sqlalchemy.exc import OperationalError

from moorlog.anchoring.context import Context
from moorlog.anchoring.settle import settle
from moorlog.anchoring.sweep import sweep
from moorlog.daemon.presence import MarkingScheduler, MarkWorker
from moorlog.daemon.stopping import finishing_first
from moorlog.ops.presence import BROKER_OPTIONS, tls_options
from moorlog.settings import BrokerSettings, WorkerSettings
from moorlog.store.database import describe_failure

log = structlog.get_logger()

SWEEP = "moorlog.sweep"
SETTLE = "moorlog.settle"
CARRY_ON = "moorlog.carry_on"
QUEUE = "moorlog"

_SETTLE_INTERVAL = 0.5
_LOWEST_PRIORITY = 9
# A task is one page of work, which takes seconds. One that runs this long is stuck.
_TASK_TIME_LIMIT = 600


def create_app(settings: BrokerSettings) -> Celery:
    """Enough for beat, and for sending a wake-up."""
    app = Celery("moorlog", set_as_current=False)
    app.conf.update(
        # These two, unlike `broker_url`, are not overridden by another app's CELERY_BROKER_URL.
        broker_read_url=settings.redis_url,
        broker_write_url=settings.redis_url,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        broker_transport_options=BROKER_OPTIONS,
        broker_use_ssl=tls_options(settings.redis_url),
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_time_limit=_TASK_TIME_LIMIT,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        beat_scheduler=MarkingScheduler,
    )
    schedule(app, SWEEP, settings.sweep_interval)
    schedule(app, SETTLE, min(_SETTLE_INTERVAL, settings.sweep_interval))
    return app


def schedule(app: Celery, task: str, seconds: float) -> None:
    """Wake-ups expire, or they would pile up while the workers are away."""
    entry = {"task": task, "schedule": seconds, "options": {"expires": max(2 * seconds, 5)}}
    app.conf.beat_schedule = {**app.conf.beat_schedule, task: entry}


def create_worker_app(settings: WorkerSettings) -> Celery:
    app = create_app(settings)
    app.steps["consumer"].add(MarkWorker)

    @cache
    def context_of(_process_id: int) -> Context:
        return Context(settings)

    def register(name: str, step: Callable[..., None]) -> None:
        @finishing_first()
        def task(*arguments: str) -> None:
            try:
                step(context_of(os.getpid()), *arguments)
            except (OperationalError, psycopg.OperationalError) as error:
                log.error("database_unavailable", task=name, detail=describe_failure(error))

        app.task(name=name, shared=False)(task)

    def sweep_and_fan_out(context: Context, *only: str, settles: bool) -> None:
        """If more logs wait than fit in a page, queue two more sweeps, so other workers join in.

        Those do not settle. That is left to beat's wake-ups, which go ahead of them in the queue.
        """
        expires = max(2 * settings.sweep_interval, 60)
        wake = partial(app.send_task, CARRY_ON, only, expires=expires, priority=_LOWEST_PRIORITY)
        if sweep(context, *map(UUID, only), settles=settles, call_for_help=wake):
            wake()

    register(SWEEP, partial(sweep_and_fan_out, settles=True))
    register(CARRY_ON, partial(sweep_and_fan_out, settles=False))
    register(SETTLE, partial(settle, sparingly=True))
    return app
