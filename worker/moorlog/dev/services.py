"""Postgres, Redis and the local chain, started and stopped together in one folder."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import httpx2
import msgspec

from moorlog.dev.chain.options import ChainOptions
from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import Folder
from moorlog.dev.postgres import Postgres
from moorlog.dev.process import Process
from moorlog.dev.redis import Redis
from moorlog.dev.rpc import Rpc
from moorlog.dev.server import Server


class Chain(Server):
    def __init__(self, folder: Folder, port: int, options: ChainOptions) -> None:
        super().__init__(folder, port)
        self.options = options
        """Read at each start."""
        self.url = f"http://127.0.0.1:{port}"
        self.rpc = Rpc(self.url)

    def _spawn(self) -> Process:
        options = msgspec.json.encode(self.options).decode()
        arguments = [str(self.folder.path / "chain"), str(self.port), options]
        return Process(
            "the local chain",
            [sys.executable, "-P", "-m", "moorlog.dev.chain", *arguments],
            self.folder.log("chain"),
            inherited_env(),
            pass_fds=[self.folder.lock_fd],
        )

    def _answers(self) -> bool:
        try:
            return bool(self.rpc("getHealth") == "ok")
        except httpx2.HTTPError:
            return False


class Services:
    """A context manager. If one service fails to start, the others are stopped."""

    def __init__(self, path: Path, chain_options: ChainOptions | None = None) -> None:
        self._path = path
        self._chain_options = chain_options or ChainOptions()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self.folder = cleanup.enter_context(closing(Folder(self._path)))
            self.ports = self.folder.ports(["postgres", "redis", "chain", "metrics", "api"])
            self.postgres = Postgres(self.folder, self.ports["postgres"])
            self.redis = Redis(self.folder, self.ports["redis"])
            self.chain = Chain(self.folder, self.ports["chain"], self._chain_options)
            cleanup.callback(self.chain.rpc.close)
            for service in self:
                cleanup.callback(service.stop)
                service.launch()
            for service in self:
                service.wait()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def __iter__(self) -> Iterator[Server]:
        return iter((self.chain, self.redis, self.postgres))
