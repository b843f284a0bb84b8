"""Child processes that can't outlive their parent."""

import os
import pwd
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from moorlog.errors import MoorlogError

GRACE_SECONDS = 10
_TAIL_BYTES = 3_000

# Leaves a watcher in the child's process group, then becomes the child. The watcher reads a pipe
# from the parent, which closes however the parent ends, SIGKILL included.
_TETHER = f"""
exec 3<&0 </dev/null
(
    trap '' HUP INT TERM
    read -r _ <&3
    kill -s "$0" $$
    waited=0
    while kill -0 $$ && [ $((waited += 1)) -le {GRACE_SECONDS * 10} ]; do sleep 0.1; done
    kill -s KILL 0
) >/dev/null 2>&1 &
exec "$@" 3<&-
"""


class Process:
    """A command in a process group of its own, with its output appended to `log`."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str],
        *,
        stop_signal: signal.Signals = signal.SIGTERM,
        user: pwd.struct_passwd | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.name = name
        self.log = log
        self._stop_signal = stop_signal
        log.parent.mkdir(mode=0o700, exist_ok=True)
        with log.open("ab") as output:
            self._log_start = output.tell()
            self._child = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, stop_signal.name.removeprefix("SIG"), *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd="/",
                env=env,
                start_new_session=True,
                pass_fds=pass_fds,
                user=user.pw_uid if user else None,
                group=user.pw_gid if user else None,
                extra_groups=[] if user else None,
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def output(self) -> str:
        return self._read_from(self._log_start)

    def wait(self, timeout: float | None = None) -> int:
        return self._child.wait(timeout)

    def finish(self) -> None:
        """Wait for a command that ends by itself, and raise unless it succeeded."""
        try:
            if self.wait() != 0:
                raise self.failure()
        finally:
            self.stop()

    def failure(self, what: str | None = None) -> MoorlogError:
        code = self._child.returncode or 0
        what = what or (f"was killed by signal {-code}" if code < 0 else f"exited with code {code}")
        tail = self._read_from(max(self._log_start, self.log.stat().st_size - _TAIL_BYTES))
        return MoorlogError(f"{self.name} {what}. The end of {self.log}:\n{tail.rstrip()}")

    def stop(self, with_signal: signal.Signals | None = None) -> None:
        """Ask the process to end, and kill whatever is left of its group after the grace."""
        self._child.send_signal(with_signal or self._stop_signal)
        with suppress(subprocess.TimeoutExpired):
            self.wait(GRACE_SECONDS)
        self.kill()

    def kill(self) -> None:
        tether = self._child.stdin
        if tether and not tether.closed:  # the watcher has kept the group's id from being reused
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            tether.close()
        self.wait()

    def _read_from(self, offset: int) -> str:
        with self.log.open("rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace")
