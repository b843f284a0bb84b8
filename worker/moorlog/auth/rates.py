"""Rate limits that hold across processes, without a write to Postgres for each request."""

import math
import time
from collections import OrderedDict

from sqlalchemy import Connection

from moorlog.errors import MoorlogError
from moorlog.store import rate_limits
from moorlog.wording import counted

_BLOCKS_PER_MINUTE = 100
_LARGEST_BLOCK = 1_000
_REMEMBERED_CALLERS = 100_000
_TIDY_SECONDS = 60


class RateLimitError(MoorlogError):
    def __init__(self, per_minute: int, whose: str = "the", turns: int = 1) -> None:
        super().__init__(f"{whose} limit is {counted(per_minute, 'request')} a minute")
        self.retry_after = math.ceil(60 * turns / per_minute)


def take_turn(db: Connection, caller: str, per_minute: int, whose: str = "the") -> None:
    """Books the turn in Postgres at once. For calls that are rare, or dear."""
    if not rate_limits.take_turns(db, caller, per_minute):
        raise RateLimitError(per_minute, whose)


class Limiter:
    """Counts each caller's turns in this process, and books them in Postgres a block at a time.

    A block is at most a hundredth of the limit, and is booked by the request that completes it. So
    each process may let a caller pass the limit by less than a block, and a caller who seldom calls
    seldom costs a write. It is for one thread.
    """

    def __init__(self) -> None:
        self._unbooked: OrderedDict[str, int] = OrderedDict()
        self._tidy_at = time.monotonic() + _TIDY_SECONDS

    def take_turn(self, db: Connection, caller: str, per_minute: int, whose: str = "the") -> None:
        block = min(max(per_minute // _BLOCKS_PER_MINUTE, 1), _LARGEST_BLOCK)
        if (turns := self._unbooked.get(caller, 0) + 1) < block:
            self._unbooked[caller] = turns
            self._unbooked.move_to_end(caller)
            if len(self._unbooked) > _REMEMBERED_CALLERS:
                self._unbooked.popitem(last=False)
        elif rate_limits.take_turns(db, caller, per_minute, turns):
            self._unbooked.pop(caller, None)
            self._tidy(db)
        else:
            raise RateLimitError(per_minute, whose, turns)

    def _tidy(self, db: Connection) -> None:
        """A service key can name any number of users, and each may leave a row."""
        if time.monotonic() >= self._tidy_at:
            self._tidy_at = time.monotonic() + _TIDY_SECONDS
            rate_limits.forget_idle(db)
