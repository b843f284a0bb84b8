"""The services that a run shares, and deployments on them."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

import psycopg

from moorlog.anchoring.context import Context
from moorlog.anchoring.settle import settle
from moorlog.anchoring.sweep import sweep
from moorlog.chain.reading import Kind
from moorlog.daemon.app import SETTLE, SWEEP, create_app
from moorlog.dev.process import Process
from moorlog.dev.services import Services
from moorlog.memory.vault import Vault
from moorlog.ops.waiting import wait_until_anchored
from tests.support.deployment import Deployment, migrated_template
from tests.support.waiting import wait_for

T = TypeVar("T")


@dataclass(frozen=True)
class Scale:
    repeats: int
    close_repeats: int  # for the rows whose lead over their target is within the noise
    leaves: int  # in the huge log
    changed_users: int  # in a wide sweep
    idle_users: int
    large_memories: int  # of 1 MiB each, in one log
    seconds: int  # of each repeat that runs against the clock


FULL = Scale(
    repeats=3,
    close_repeats=5,
    leaves=1_000_000,
    changed_users=10_000,
    idle_users=1_000_000,
    large_memories=147,
    seconds=20,
)
QUICK = Scale(
    repeats=1,
    close_repeats=1,
    leaves=30_000,
    changed_users=1_500,
    idle_users=30_000,
    large_memories=16,
    seconds=4,
)


class Stack(Deployment):
    """A deployment, and ways to drive it."""

    @cached_property
    def vault(self) -> Vault:
        return Vault.open(self.engine, self.settings)

    @cached_property
    def sql(self) -> psycopg.Connection:
        """A bare connection, for set-up and for baselines."""
        connection = psycopg.connect(self.env["MOORLOG_DATABASE_URL"], autocommit=True)
        return self._cleanup.enter_context(connection)

    @cached_property
    def context(self) -> Context:
        """A worker's connections, for work in this process."""
        return self._cleanup.enter_context(Context(self.settings))

    @cached_property
    def _app(self) -> Any:
        return self._cleanup.enter_context(create_app(self.settings))

    def value(self, query: str, *parameters: object) -> Any:
        return self.sql.execute(query, parameters or None).fetchall()[0][0]

    def wake(self) -> None:
        """What beat does each sweep interval."""
        self._app.send_task(SWEEP)

    def anchor(self) -> None:
        """What `moorlog sweep --inline --wait` does."""

        def sweep_all() -> None:
            while sweep(self.context):
                pass

        wait_until_anchored(self.engine, sweep=sweep_all, settle=partial(settle, self.context))

    def drain(self) -> None:
        """What `moorlog sweep --wait` does."""
        wait_until_anchored(
            self.engine, sweep=self.wake, settle=partial(self._app.send_task, SETTLE)
        )

    def follow_beat(self) -> None:
        """Settle twice a second until all is final; then the next sweep archives the batches."""
        while self.value("SELECT EXISTS (SELECT FROM appends)"):
            time.sleep(0.5)
            self._app.send_task(SETTLE)
        self.wake()
        unarchived = (
            "SELECT EXISTS (SELECT FROM batches WHERE state = 'finalized' AND NOT archived)"
        )
        wait_for(lambda: not self.value(unarchived))

    def rest(self) -> None:
        """Leave no dead rows or dirty pages from set-up for the measured work to pay for."""
        self.sql.execute("VACUUM ANALYZE")
        self.sql.execute("CHECKPOINT")

    @contextmanager
    def workers(
        self, count: int = 1, concurrency: int = 2, **settings: object
    ) -> Iterator[list[Process]]:
        """Celery workers that have started, and that sweep only when they are woken."""
        env = {f"MOORLOG_{name.upper()}": value for name, value in settings.items()}
        started = [
            self.spawn("worker", "--concurrency", concurrency, env=env) for _ in range(count)
        ]
        try:
            wait_for(lambda: len(self._app.control.ping(limit=count)) == count)
            yield started
        finally:
            for worker in started:
                worker.stop()

    def time_to_land(self, trigger: Callable[[], object], instructions: int) -> float:
        """From the trigger until the chain has run this many more instructions, by its clock."""
        wanted = self.rpc("local_activity")["instructions"] + instructions
        began = time.time()
        trigger()
        while (now := self.rpc("local_activity"))["instructions"] < wanted:
            if time.time() - max(began, now["lastLandedAt"]) > 30:
                raise self.processes[-1].failure(f"left {wanted - now['instructions']} unlanded")
            time.sleep(0.2)
        return float(now["lastLandedAt"]) - began


class Lab:
    def __init__(self, services: Services, scale: Scale, cleanup: ExitStack) -> None:
        self.services = services
        self.scale = scale
        self.repeats = range(scale.repeats)
        self.cleanup = cleanup
        self._template = migrated_template(services.postgres)
        self.shared: Callable[[Callable[[Lab], T]], T] = cache(lambda build: build(self))
        """Builds a thing once, for all the rows that use it."""

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.services.folder.path))

    def stack(self, kind: Kind = "accounts") -> Stack:
        return Stack(self.services, self._template, self.folder(), kind=kind)

    @contextmanager
    def empty_database(self) -> Iterator[str]:
        with self.services.postgres.connect() as postgres:
            postgres.execute(f"CREATE DATABASE empty TEMPLATE {self._template}")
            yield self.services.postgres.url("empty")
            postgres.execute("DROP DATABASE empty WITH (FORCE)")
