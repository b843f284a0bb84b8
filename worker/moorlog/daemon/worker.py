"""Running Celery's worker until it is told to stop, whatever befalls its broker."""

import os
import signal
import socket
import threading
from collections.abc import Callable
from itertools import count
from typing import Any

import structlog
from celery import Celery, bootsteps, signals
from celery.worker import state
from kombu.asynchronous import set_event_loop

log = structlog.get_logger()

_PAUSE_SECONDS = 1
_LONGEST_TURN = 30  # seconds; the loop's own calls to Redis time out well before


class ForgetWakeUps(bootsteps.StartStopStep):  # type: ignore[misc]
    """kombu would put waiting messages back as it leaves a broker, and crashes if that is gone."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        consumer.task_consumer.channel.do_restore = False


class WatchLoop(bootsteps.StartStopStep):  # type: ignore[misc]
    """Breaks into Celery's event loop if it stops, as it can on a dead child's reused pipe."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _winding: Any = None

    def start(self, consumer: Any) -> None:
        signal.signal(signal.SIGALRM, _break_in)
        signal.alarm(_LONGEST_TURN)
        self._winding = consumer.timer.call_repeatedly(1, signal.alarm, [_LONGEST_TURN])

    def stop(self, consumer: Any) -> None:
        if self._winding:
            self._winding.cancel()
        signal.alarm(0)

    shutdown = stop


def _break_in(*_: object) -> None:
    raise RuntimeError(f"Celery's event loop has not turned for {_LONGEST_TURN} s")


def run_worker(create_app: Callable[[], Celery], concurrency: int) -> int:
    """Returns the exit code.

    Celery gives up on a message that it can't read, and on a child that dies as it reconnects. A
    new worker is as good as the old, since Postgres holds all the state.
    """
    is_stopping = threading.Event()
    signals.worker_shutting_down.connect(lambda **_: is_stopping.set(), weak=False)
    for restarts in count(1):
        with create_app() as app:
            app.steps["consumer"] |= {ForgetWakeUps, WatchLoop}
            worker = app.Worker(
                hostname=f"moorlog-{os.getpid()}@{socket.gethostname()}",
                concurrency=concurrency,
                quiet=True,
                redirect_stdouts=False,
                # Workers have nothing to tell each other.
                without_gossip=True,
                without_heartbeat=True,
                without_mingle=True,
            )
            worker.start()
        if is_stopping.wait(_PAUSE_SECONDS):
            break
        log.warning("worker_restarting", restarts=restarts)
        state.reset_state()
        set_event_loop(None)
    return int(worker.exitcode or 0)
