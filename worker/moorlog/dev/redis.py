"""A private Redis. It keeps nothing on disk: a Celery message is only a wake-up."""

import secrets
import shutil

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import Folder, keep_secret, write_private
from moorlog.dev.install import install, user_cache
from moorlog.dev.process import Process
from moorlog.dev.server import Server

_CONDA_VERSION = "8"
DATABASES = 64


class Redis(Server):
    def __init__(self, folder: Folder, port: int) -> None:
        super().__init__(folder, port)
        self._password = keep_secret(folder.path / "keys/redis-password", secrets.token_hex)

    def url(self, database: int = 0) -> str:
        return f"redis://:{self._password}@127.0.0.1:{self.port}/{database}"

    def connect(self, database: int = 0) -> redis.Redis:
        no_retries = Retry(NoBackoff(), 0)
        return redis.Redis.from_url(self.url(database), socket_timeout=10, retry=no_retries)

    def _spawn(self) -> Process:
        program = shutil.which("redis-server") or (
            install("redis-server", _CONDA_VERSION, user_cache()) / "redis-server"
        )
        # A file, because any user can read a command line.
        config = self.folder.path / "redis/redis.conf"
        write_private(
            config,
            f"bind 127.0.0.1\nport {self.port}\nrequirepass {self._password}\n"
            f'databases {DATABASES}\nsave ""\n',
        )
        return Process(
            "redis",
            [program, config, "--dir", config.parent],
            self.folder.log("redis"),
            inherited_env() | {"LC_ALL": "C"},  # it won't start in a locale that is not installed
            pass_fds=[self.folder.lock_fd],
        )

    def _answers(self) -> bool:
        try:
            with self.connect() as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
