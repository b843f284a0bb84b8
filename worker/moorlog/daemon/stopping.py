"""Ending a daemon on SIGTERM in bounded time, whatever it is waiting for."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from celery import signals

log = structlog.get_logger()

_GRACE_SECONDS = 8  # Docker's default is to kill after 10


def exit_on_sigterm() -> None:
    """Until Celery takes the signal over, there is nothing to finish or to put away."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))


def bound_shutdown() -> None:
    """Celery waits for its tasks without limit, and a task may be waiting for a hung node."""
    signals.worker_shutting_down.connect(_start_countdown)


@contextmanager
def finishing_first() -> Iterator[None]:
    """Around a task. Platforms send SIGTERM to every process, which would cut it off at once."""
    previous = signal.signal(signal.SIGTERM, _start_countdown)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _start_countdown(*_: object, **__: object) -> None:
    countdown = threading.Timer(_GRACE_SECONDS, _abandon_tasks)
    countdown.daemon = True
    countdown.start()


def _abandon_tasks() -> None:
    """Safe at any line: their claims run out, and another worker goes on from Postgres."""
    log.warning("tasks_abandoned", after_seconds=_GRACE_SECONDS)
    os._exit(0)  # Celery has the kernel end its children with it
