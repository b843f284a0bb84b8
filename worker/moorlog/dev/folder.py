"""The folder that holds a local stack: its lock, secrets, ports and logs."""

import errno
import fcntl
import json
import os
import random
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile

from moorlog.errors import InputError, MoorlogError

# Below the ports that the kernel lends to outgoing connections, one of which could otherwise
# take a service's port while it restarts.
_PORTS = range(15_000, 32_000)


class Folder:
    """Held by one stack at a time, from construction until `close`."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.env_file = self.path / "env"
        with ExitStack() as held:
            try:
                self._claim()
                own = held.enter_context((self.path / "stack.lock").open("a"))
                inherited = held.enter_context((self.path / "children.lock").open("a"))
                fcntl.flock(own, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.env_file.unlink(missing_ok=True)
            except BlockingIOError:
                raise MoorlogError(f"{self.path} is in use by another local stack") from None
            except OSError as error:
                raise InputError(f"can't keep a stack in {self.path}: {error.strerror}") from None
            # Children inherit this lock, so this waits for those of a stack that was killed.
            fcntl.flock(inherited, fcntl.LOCK_EX)
            self.lock_fd = inherited.fileno()
            held.enter_context(self._remove_env_file_at_exit())
            self._held = held.pop_all()

    def close(self) -> None:
        self._held.close()

    def log(self, name: str) -> Path:
        return self.path / "logs" / f"{name}.log"

    def ports(self, names: Sequence[str]) -> dict[str, int]:
        """A free port for each name: the same as last time, where possible."""
        record = self.path / "ports.json"
        before = json.loads(record.read_text()) if record.exists() else {}
        ports = {name: port for name, port in before.items() if _is_free(port)}
        for name in names:
            while name not in ports:
                if (port := free_port()) not in ports.values():
                    ports[name] = port
        write_private(record, json.dumps(ports))
        return ports

    def _claim(self) -> None:
        """Make the folder, or check that no file of the user's would be overwritten in it."""
        if not self.path.exists():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / ".gitignore").write_text("*\n")  # it will hold keys
        if (self.path / "stack.lock").exists():
            return
        for name in ("chain", "keys", "ports.json", "postgres", "redis"):
            if (self.path / name).exists():
                raise InputError(f"{self.path / name} is not a local stack's: use another folder")

    def _remove_env_file_at_exit(self) -> subprocess.Popen[bytes]:
        """The env file says "ready", so it must go even if this process is killed."""
        return subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; rm -f "$0"', self.env_file],
            stdin=subprocess.PIPE,
            start_new_session=True,
            pass_fds=[self.lock_fd],
        )


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, on disk, and for this user's eyes only."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with NamedTemporaryFile("wb", dir=path.parent, delete=False) as draft:
        draft.write(os.fsencode(text))
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def keep_secret(path: Path, generate: Callable[[], str]) -> str:
    """The secret in `path`, generated on first use."""
    if not path.exists():
        write_private(path, generate())
    return path.read_text()


def free_port() -> int:
    # Not the shared generator: two test processes may have given it the same seed.
    while not _is_free(port := random.SystemRandom().choice(_PORTS)):
        pass
    return port


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            return False
    return True
