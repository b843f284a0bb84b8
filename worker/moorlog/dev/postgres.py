"""A private Postgres, with durable commits and a password."""

import os
import pwd
import re
import secrets
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import platformdirs
import psycopg
from psycopg import sql

from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import Folder, keep_secret, write_private
from moorlog.dev.install import install, user_cache
from moorlog.dev.process import Process
from moorlog.dev.server import Server

_CONDA_VERSION = "17"
_ROLE = "moorlog"
_SETTINGS = (
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=200",
    "timezone=UTC",
    # Statements and row details in the log could hold users' metadata.
    "log_min_error_statement=panic",
    "log_error_verbosity=terse",
)


class Postgres(Server):
    def __init__(self, folder: Folder, port: int) -> None:
        super().__init__(folder, port)
        self._home = folder.path / "postgres"
        self._password = keep_secret(folder.path / "keys/postgres-password", secrets.token_hex)
        # Postgres refuses to run as root.
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    def url(self, database: str) -> str:
        return f"postgresql://{_ROLE}:{self._password}@127.0.0.1:{self.port}/{database}"

    def connect(self) -> psycopg.Connection:
        """A connection for creating and dropping databases."""
        return psycopg.connect(
            self.url("postgres"),
            autocommit=True,
            connect_timeout=10,
            hostaddr="127.0.0.1",  # these two outrank the caller's PG* variables
            sslmode="disable",
        )

    def ensure_database(self, name: str) -> None:
        with self.connect() as connection, suppress(psycopg.errors.DuplicateDatabase):
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))

    def kill(self) -> None:
        # An immediate shutdown is a crash to the next start, yet takes the backends with it.
        if self.process:
            self.process.stop(signal.SIGQUIT)
        super().kill()

    def _spawn(self) -> Process:
        if not (self._home / "data").exists():
            self._create_cluster()
        # The folder's lock shows that no server is left, while the old pid may have been reused.
        (self._home / "data/postmaster.pid").unlink(missing_ok=True)
        settings = [f"--{setting}" for setting in (*_SETTINGS, f"port={self.port}")]
        return self._run("postgres", lambda home: ["-D", f"{home}/data", *settings])

    def _answers(self) -> bool:
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def _create_cluster(self) -> None:
        """In `draft` first, so that an interrupted start leaves no half-made cluster."""
        shutil.rmtree(self._home, ignore_errors=True)
        password_file = self._home / "password"
        write_private(password_file, self._password)
        if self._user:
            for path in (password_file, self._home):
                os.chown(path, self._user.pw_uid, self._user.pw_gid)
        options = [f"--username={_ROLE}", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        self._run(
            "initdb", lambda home: ["-D", f"{home}/draft", f"--pwfile={home}/password", *options]
        ).finish()
        password_file.unlink()
        (self._home / "draft").rename(self._home / "data")

    def _run(self, program: str, arguments: Callable[[str], Sequence[str]]) -> Process:
        # The other user may be barred from the folders above, as from /root. An open descriptor
        # leads it to this one folder, and nobody's permissions change.
        descriptor = os.open(self._home, os.O_RDONLY)
        by_descriptor = self._user and sys.platform == "linux"
        home = f"/proc/self/fd/{descriptor}" if by_descriptor else str(self._home)
        try:
            return Process(
                program,
                [self.programs / program, *arguments(home)],
                self.folder.log("postgres"),
                inherited_env() | {"LC_ALL": "C"},
                stop_signal=signal.SIGINT,  # SIGTERM would wait for clients to leave
                user=self._user,
                pass_fds=[descriptor, self.folder.lock_fd],
            )
        finally:
            os.close(descriptor)

    @cached_property
    def programs(self) -> Path:
        """From PATH, unless it can't be run or is not the release that made the data."""
        version_file = self._home / "data/PG_VERSION"
        needed = version_file.read_text().strip() if version_file.exists() else None
        if found := shutil.which("initdb"):
            programs = Path(found).resolve().parent
            version = self._major_version(programs)
            if version and needed in (None, version):
                return programs
        cache = platformdirs.site_cache_path("moorlog") if self._user else user_cache()
        return install("postgresql", needed or _CONDA_VERSION, cache)

    def _major_version(self, programs: Path) -> str | None:
        user = self._user
        try:
            banner = subprocess.check_output(
                [programs / "postgres", "--version"],
                text=True,
                cwd="/",
                user=user.pw_uid if user else None,
                group=user.pw_gid if user else None,
            )
        except (OSError, subprocess.CalledProcessError):
            return None
        return str(re.findall(r"\d+", banner)[0])
