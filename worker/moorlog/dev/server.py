"""A server of the local stack, which can be stopped, killed and started again on its own."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from moorlog.dev.folder import Folder
from moorlog.dev.process import Process

START_SECONDS = 120


class Server(ABC):
    def __init__(self, folder: Folder, port: int) -> None:
        self.folder = folder
        self.port = port
        self.process: Process | None = None

    @abstractmethod
    def _spawn(self) -> Process: ...

    @abstractmethod
    def _answers(self) -> bool: ...

    def launch(self) -> None:
        """Start without waiting, so that several servers can start side by side."""
        if self.process is None or not self.process.running:
            self.kill()
            self.process = self._spawn()

    def wait(self) -> None:
        if self.process:
            wait_until_ready(self.process, self._answers)

    def start(self) -> None:
        self.launch()
        self.wait()

    def stop(self) -> None:
        if self.process:
            self.process.stop()
            self.process = None

    def kill(self) -> None:
        """End it as a crash would."""
        if self.process:
            self.process.kill()
            self.process = None

    def restart(self) -> None:
        self.stop()
        self.start()


def wait_until_ready(process: Process, ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not ready():
        if not process.running:
            raise process.failure()
        if time.monotonic() > deadline:
            raise process.failure(f"was not ready after {START_SECONDS} s")
        time.sleep(0.03)
