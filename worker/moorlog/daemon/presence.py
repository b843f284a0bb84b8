"""Renewing the marks in Redis by which `status` and `doctor` see that a daemon is running."""

from contextlib import suppress
from typing import Any

from celery import beat, bootsteps
from kombu.exceptions import OperationalError
from redis import RedisError

from moorlog.ops.presence import Daemon, mark_of

_RENEWAL_SECONDS = 2
_LIFETIME_SECONDS = 10
# Only a worker discards an expired wake-up. While none runs, beat drops all but this many.
MOST_WAKE_UPS = 1_000


def _mark(broker: Any, daemon: Daemon, trimmed_queue: str | None = None) -> None:
    # Not the channel's own `client`: a worker waits on that one for tasks, and would take the
    # answer for one. Errors are left to Celery, which reports a lost broker and reconnects.
    with suppress(OperationalError, RedisError), broker.default_channel.conn_or_acquire() as redis:
        redis.set(mark_of(daemon), 1, ex=_LIFETIME_SECONDS)
        if trimmed_queue:
            redis.ltrim(trimmed_queue, 0, MOST_WAKE_UPS - 1)  # the newest come first


class MarkWorker(bootsteps.StartStopStep):  # type: ignore[misc]
    """Celery starts this with each connection to the broker, and stops it when that is lost."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _renewal: Any = None

    def start(self, consumer: Any) -> None:
        arguments = consumer.connection, "worker"
        _mark(consumer.connection, "worker")
        self._renewal = consumer.timer.call_repeatedly(_RENEWAL_SECONDS, _mark, arguments)

    def stop(self, consumer: Any) -> None:
        if self._renewal:
            self._renewal.cancel()


class MarkingScheduler(beat.Scheduler):  # type: ignore[misc]
    """It keeps no file, since two beats are as good as one."""

    def apply_async(self, *arguments: Any, **options: Any) -> Any:
        sent = super().apply_async(*arguments, **options)
        _mark(self.connection, "beat", trimmed_queue=self.app.conf.task_default_queue)
        return sent
