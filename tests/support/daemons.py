"""A real `moorlog worker` and `moorlog beat`, and the things that can be done to them."""

import os
import signal
import subprocess
from contextlib import suppress

from moorlog.daemon.app import SETTLE, SWEEP, create_app
from tests.support.logs import query
from tests.support.waiting import wait_for

BRISK = {
    "MOORLOG_SWEEP_INTERVAL": "0.2",
    "MOORLOG_CLAIM_TIMEOUT": "1",
    "MOORLOG_RPC_TIMEOUT": "1.5",
}


class Daemons:
    def __init__(self, stack, concurrency=1):
        stack.env |= BRISK
        self.stack, self._concurrency = stack, concurrency
        self.start_worker()
        self.beat = stack.spawn("beat")

    def start_worker(self):
        self.worker = self.stack.spawn("worker", "--concurrency", self._concurrency)

    def pool(self):
        """The worker's own children, which run the tasks."""
        table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat=,comm="], text=True)
        return [
            int(pid)
            for pid, parent, state, name in (line.split(None, 3) for line in table.splitlines())
            if int(parent) == self.worker.pid and name != "sh" and not state.startswith("Z")
        ]

    def kill_pool(self):
        for pid in wait_for(self.pool):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def repeat_wake_ups(self, times):
        with create_app(self.stack.settings) as app:
            for task in [SWEEP, SETTLE] * times:
                app.send_task(task)

    def flush_redis(self):
        with self.stack.redis.connect(self.stack.redis_database) as redis:
            redis.flushall()

    def alarms(self):
        return [row.name for row in query(self.stack, "SELECT name FROM alarms ORDER BY 1")]

    def is_drained(self):
        assert self.worker.running and self.beat.running
        return not query(self.stack, "SELECT FROM appends UNION SELECT FROM alarms")

    def drain(self):
        wait_for(self.is_drained)

    def output(self):
        return "".join(process.output() for process in self.stack.processes)
