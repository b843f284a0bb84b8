"""What the steps of a sweep share, and how they report trouble that holds up every log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Self
from uuid import UUID

import structlog
from sqlalchemy import Connection

from moorlog.anchoring.paging import PageSizer
from moorlog.archive.bucket import Bucket, open_bucket
from moorlog.chain.errors import ChainError, NoAnswerError, WrongClusterError
from moorlog.chain.gateway import Gateway
from moorlog.errors import MoorlogError
from moorlog.settings import SweepSettings
from moorlog.store import alarms, deployment, logs, tallies
from moorlog.store.database import connect
from moorlog.store.deployment import Deployment
from moorlog.store.planning import tune_for_sweeps

log = structlog.get_logger()

_RENT_LIFETIME = 600


class HaltError(MoorlogError):
    """Nothing can be committed until an operator acts."""

    def __init__(self, alarm: alarms.Name, detail: str) -> None:
        super().__init__(detail)
        self.alarm = alarm


class MovedError(MoorlogError):
    """`moorlog reanchor` has given the database another registry since this sweep sealed."""


class Context:
    """One process's connections. Make it after the fork."""

    def __init__(self, settings: SweepSettings, *, scans_tables: bool = False) -> None:
        self.settings = settings
        self.program = settings.program
        self.engine = connect(settings.database_url)
        if not scans_tables:
            tune_for_sweeps(self.engine)
        self.gateway = Gateway.of(
            settings, take_turn=self._take_turn, on_error=self._count_rpc_error
        )
        self.page = PageSizer(settings.page_size)
        self.unexplained_refusals = 0  # pages in a row
        self.sealed_for: Deployment | None = None  # by the sweep that is under way
        self._rents: dict[int, tuple[float, int]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.gateway.close()
        self.engine.dispose()

    @cached_property
    def bucket(self) -> Bucket:
        return open_bucket(self.settings.archive_url)

    def rent(self, size: int) -> int:
        """Rent changes, but seldom."""
        expires, lamports = self._rents.get(size, (0.0, 0))
        if time.monotonic() >= expires:
            lamports = self.gateway.rent(size)
            self._rents[size] = time.monotonic() + _RENT_LIFETIME, lamports
        return lamports

    @contextmanager
    def begin_unless_moved(self) -> Iterator[Connection]:
        """A transaction whose changes hold only for the registry that this sweep sealed for.

        The check comes last: by then a move has either committed, or waits for these changes.
        """
        with self.engine.begin() as db:
            yield db
            if self.sealed_for and deployment.read(db) != self.sealed_for:
                raise MovedError("the deployment has moved to another registry")

    def may_use_chain(self) -> bool:
        with self.engine.begin() as db:
            return not alarms.is_backing_off(db, "rpc_unavailable")

    @contextmanager
    def using_chain(self) -> Iterator[None]:
        """Turn the chain's trouble into an alarm. The next sweep takes up where this one stops."""
        try:
            yield
        except (HaltError, WrongClusterError) as error:
            self.clear("rpc_unavailable")  # the node did answer
            self.sound(error.alarm if isinstance(error, HaltError) else "wrong_cluster", str(error))
        except ChainError as error:
            pause = error.retry_after if isinstance(error, NoAnswerError) else 0
            self.sound("rpc_unavailable", str(error), pause)

    def sound(self, alarm: alarms.Name, detail: str, retry_after: float = 0) -> None:
        with self.engine.begin() as db:
            if alarms.sound(db, alarm, detail, retry_after):
                log.error("alarm_raised", alarm=alarm, detail=detail)

    def clear(self, *names: alarms.Name) -> None:
        with self.engine.begin() as db:
            clear_alarms(db, *names)

    def _take_turn(self) -> float:
        if not self.settings.rpc_rate:
            return 0
        with self.engine.begin() as db:
            return tallies.reserve_request(db, self.settings.rpc_rate)

    def _count_rpc_error(self, kind: str) -> None:
        with self.engine.begin() as db:
            tallies.add(db, {("rpc_errors", kind): 1})


def clear_alarms(db: Connection, *names: alarms.Name) -> None:
    for alarm in alarms.clear(db, *names):
        log.info("alarm_cleared", alarm=alarm)


def stall(db: Connection, user_id: UUID, owner: str, kind: logs.Stall, reason: str) -> None:
    """Set one log aside, so that the others go on."""
    logs.stall(db, user_id, kind, reason)
    log.error(f"log_{kind}", owner=owner, reason=reason)
