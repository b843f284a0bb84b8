"""A whole deployment on this machine: services, keys, schema, registry and daemons."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn, Self
from urllib.parse import urlsplit

from moorlog.dev.chain.options import ChainOptions
from moorlog.dev.environment import MOORLOG, inherited_env
from moorlog.dev.folder import write_private
from moorlog.dev.keys import Keys
from moorlog.dev.process import Process
from moorlog.dev.server import wait_until_ready
from moorlog.dev.services import Services

# Each daemon's command, and the setting whose address it listens on once it is ready.
DAEMONS: dict[str, str | None] = {
    "worker": "MOORLOG_METRICS_URL",
    "beat": None,
    "api": "MOORLOG_API_URL",
}

_DATABASE = "moorlog"
_LAMPORTS = 100_000 * 10**9  # rent for millions of users
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)


class Stack:
    """A context manager. Inside it, SIGTERM raises KeyboardInterrupt as Ctrl-C does."""

    def __init__(
        self, folder: Path, chain_options: ChainOptions | None = None, *, shared: bool = False
    ) -> None:
        self._init_options = ["--shared"] if shared else []
        self.services = Services(Path(folder), chain_options)
        self.daemons: dict[str, Process] = {}

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.enter_context(_interruptible())
            self.folder = cleanup.enter_context(self.services).folder
            self.keys = Keys(self.folder.path / "keys")
            self.env = self._settings()
            self.services.postgres.ensure_database(_DATABASE)
            migration = self._spawn("migrate")
            cleanup.callback(migration.stop)
            payers = [self.keys.admin.pubkey(), self.keys.authority.pubkey()]
            self.services.chain.rpc.fund(payers, _LAMPORTS)
            migration.finish()
            self._spawn("init", *self._init_options).finish()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            self.folder.env_file.unlink(missing_ok=True)
            self.stop_daemons()

    def start_daemons(self, *, with_api: bool = False) -> None:
        names = [name for name in DAEMONS if with_api or name != "api"]
        for name in names:
            self.daemons[name] = self._spawn(name)
        for name in names:
            if setting := DAEMONS[name]:
                wait_until_ready(self.daemons[name], partial(_listens, self.env[setting]))
        self.check()

    def stop_daemons(self) -> None:
        while self.daemons:
            self.daemons.popitem()[1].stop()

    def write_env_file(self) -> Path:
        lines = (f"{name}={value}\n" for name, value in self.env.items())
        write_private(self.folder.env_file, "".join(lines))
        return self.folder.env_file

    def check(self) -> None:
        """Raise, with the end of its log, if a child has died."""
        for process in (*(service.process for service in self.services), *self.daemons.values()):
            if process and not process.running:
                raise process.failure()

    def watch(self) -> NoReturn:
        while True:
            self.check()
            time.sleep(0.2)

    def _settings(self) -> dict[str, str]:
        services = self.services
        archive = self.folder.path / "archive"
        archive.mkdir(mode=0o700, exist_ok=True)
        return {
            "MOORLOG_DATABASE_URL": services.postgres.url(_DATABASE),
            "MOORLOG_REDIS_URL": services.redis.url(),
            "MOORLOG_RPC_URL": services.chain.url,
            "MOORLOG_PUBLIC_RPC_URL": services.chain.url,
            **self.keys.env,
            "MOORLOG_ARCHIVE_URL": archive.as_uri(),
            "MOORLOG_SWEEP_INTERVAL": os.environ.get("MOORLOG_SWEEP_INTERVAL", "").strip() or "2",
            "MOORLOG_METRICS_URL": f"http://127.0.0.1:{services.ports['metrics']}",
            "MOORLOG_API_URL": f"http://127.0.0.1:{services.ports['api']}",
            "MOORLOG_MAX_SIGN_UPS": os.environ.get("MOORLOG_MAX_SIGN_UPS", "").strip() or "25",
        }

    def _spawn(self, command: str, *options: str) -> Process:
        # The stack has no language model of its own, so the caller's is passed on.
        llm = {name: it for name, it in os.environ.items() if name.startswith("MOORLOG_LLM_")}
        return Process(
            f"moorlog {command}",
            [*MOORLOG, command, *options],
            self.folder.log(command),
            inherited_env() | self.env | (llm if command == "api" else {}),
            pass_fds=[self.folder.lock_fd],
        )


def _listens(url: str) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


@contextmanager
def _interruptible() -> Iterator[None]:
    """The first signal unwinds the stack; later ones must not cut its shutdown short."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        for number in _INTERRUPTS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in _INTERRUPTS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
