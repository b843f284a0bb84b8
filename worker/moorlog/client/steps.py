"""One logic for two clients.

Each call is written once, as a generator that yields what it needs done and is sent the result.
`Moorlog` does those steps by blocking, and `AsyncMoorlog` by awaiting.
"""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Send(NamedTuple):
    """An HTTP request. Its result is the response."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None

    def __repr__(self) -> str:
        return f"Send({self.method})"  # the rest holds a key and a memory


class Pause(NamedTuple):
    seconds: float


# A plain function is work that blocks: a read from the chain.
Step = Send | Pause | Callable[[], Any]
Steps = Generator[Step, Any, T]


def blocking(work: Callable[[], T]) -> Steps[T]:
    result: T = yield work
    return result


def run(steps: Steps[T], do: Callable[[Step], Any]) -> T:
    """Take each step by blocking."""
    try:
        step = next(steps)
        while True:
            try:
                result = do(step)
            except Exception as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as end:
        value: T = end.value
        return value
