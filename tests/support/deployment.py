"""One test's own deployment of Moorlog, on services that other tests may have used."""

import itertools
import os
import subprocess
from contextlib import ExitStack, closing, suppress
from functools import cached_property

import psycopg

from moorlog.dev.chain.options import ChainOptions
from moorlog.dev.environment import MOORLOG, inherited_env
from moorlog.dev.folder import free_port
from moorlog.dev.keys import Keys
from moorlog.dev.process import Process
from moorlog.dev.redis import DATABASES
from moorlog.dev.rpc import Rpc
from tests.support import warm

# Final in 80 ms, while a blockhash lasts two minutes. To expire one, advance the slots.
FAST_CHAIN = ChainOptions(slot_seconds=0.02, finality_depth=4, blockhash_window=6_000)
LAMPORTS = 1_000 * 10**9
# MOORLOG_TEST_KIND=shared runs any test on a shared ledger, unless it is marked otherwise.
DEFAULT_KIND = os.environ.get("MOORLOG_TEST_KIND", "accounts")

_numbers = itertools.count(1)


def migrated_template(postgres):
    """The name of a migrated database. Copying it is much quicker than migrating again."""
    from moorlog.store.database import connect
    from moorlog.store.migrations import upgrade

    postgres.ensure_database("migrated")
    engine = connect(postgres.url("migrated"))
    upgrade(engine)
    engine.dispose()
    return "migrated"


class Deployment:
    """A database, a Redis database, funded keys and a registry. A context manager.

    `env` holds the settings that `run` and `spawn` pass on; a test may change it.
    """

    def __init__(self, services, template, folder, rpc_url=None, kind=DEFAULT_KIND):
        self.is_shared = kind == "shared"
        self.services = services
        self.postgres, self.redis, self.chain = services.postgres, services.redis, services.chain
        self.folder = folder
        self.rpc = Rpc(rpc_url or services.chain.url)
        self.keys = Keys(folder / "keys")
        self.program = self.keys.program
        self.archive = folder / "archive"
        self.processes = []
        self._template = template
        number = next(_numbers)
        self.database = f"test_{number}"
        self.redis_database = number % DATABASES
        self.env = {
            "MOORLOG_DATABASE_URL": self.postgres.url(self.database),
            "MOORLOG_REDIS_URL": self.redis.url(self.redis_database),
            "MOORLOG_RPC_URL": self.rpc.url,
            **self.keys.env,
            "MOORLOG_ARCHIVE_URL": self.archive.as_uri(),
            "MOORLOG_SWEEP_INTERVAL": "0.5",
            "MOORLOG_METRICS_URL": f"http://127.0.0.1:{free_port()}",
            "MOORLOG_API_URL": f"http://127.0.0.1:{free_port()}",
        }

    def __enter__(self):
        from moorlog.cli.init import initialise

        with ExitStack() as cleanup:
            cleanup.enter_context(closing(self.rpc))
            self.archive.mkdir()
            with self.redis.connect(self.redis_database) as redis:
                redis.flushdb()
            with self.postgres.connect() as postgres:
                postgres.execute(f"CREATE DATABASE {self.database} TEMPLATE {self._template}")
            cleanup.callback(self._drop_database)
            self.rpc.fund([self.keys.admin.pubkey(), self.keys.authority.pubkey()], LAMPORTS)
            initialise(self.settings, shared=self.is_shared)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        with self._cleanup:
            for process in self.processes:
                process.kill()

    @property
    def settings(self):
        from moorlog.settings import Settings

        return Settings.of(self.env)

    @cached_property
    def engine(self):
        from moorlog.store.database import connect

        engine = connect(self.env["MOORLOG_DATABASE_URL"])
        self._cleanup.callback(engine.dispose)
        return engine

    def run(self, *arguments, env=None, timeout=180, **options):
        """Run `moorlog ARGUMENTS` to its end. A setting given as None is left out."""
        needs_new_interpreter = options or any(
            not name.startswith("MOORLOG_") for name in self.env | (env or {})
        )
        if not needs_new_interpreter:
            words = list(map(str, arguments))
            return warm.run_command(words, self._environment(env), self.folder, timeout)
        return subprocess.run(
            [*MOORLOG, *map(str, arguments)],
            env=self._environment(env),
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
            **{"cwd": self.folder} | options,
        )

    def spawn(self, *arguments, env=None):
        """Start `moorlog ARGUMENTS`. The result has `output()`, `stop()`, `kill()` and `pid`."""
        log = self.folder / "logs" / f"{len(self.processes)}-{arguments[0]}.log"
        command = [*MOORLOG, *map(str, arguments)]
        self.processes.append(
            Process(f"moorlog {arguments[0]}", command, log, self._environment(env))
        )
        return self.processes[-1]

    def _drop_database(self):
        # A test may have left its own Postgres stopped.
        with suppress(psycopg.OperationalError), self.postgres.connect() as postgres:
            postgres.execute(f"DROP DATABASE IF EXISTS {self.database} WITH (FORCE)")

    def _environment(self, overrides):
        env = inherited_env() | self.env | (overrides or {})
        return {name: str(value) for name, value in env.items() if value is not None}
