"""Postgres, PgBouncer and Redis as a provider issues them: TLS only, and no superuser."""

import os
import pwd
import secrets
import shutil
import socket
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import trustme

from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import Folder, free_port
from moorlog.dev.install import install, user_cache
from moorlog.dev.postgres import Postgres
from moorlog.dev.process import Process
from moorlog.dev.server import wait_until_ready
from tests.support.manual import debian_program

# Who stands in for an ordinary user, when the tests are run by root.
ORDINARY_USER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None


@contextmanager
def ordinary_users_folder():
    """Not under pytest's own folder, which that user may not enter."""
    with TemporaryDirectory(prefix="moorlog-test-", dir="/tmp") as name:
        yield hand_over(Path(name))


def hand_over(path):
    if ORDINARY_USER:
        shutil.chown(path, ORDINARY_USER.pw_uid, ORDINARY_USER.pw_gid)
    return path


class Hosted:
    """A context manager."""

    def __init__(self, path):
        self._path = path
        self._password = secrets.token_hex()
        self._numbers = count()

    def __enter__(self):
        with ExitStack() as self._cleanup:
            self._folder = self._cleanup.enter_context(closing(Folder(self._path)))
            self._files = self._cleanup.enter_context(ordinary_users_folder())
            authority = trustme.CA()
            certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
            self.ca = self._write("ca.pem", authority.cert_pem.bytes().decode())
            self._certificate = self._write("server.pem", certificate.bytes().decode())
            self._start_postgres()
            self._start_redis()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def new_database(self, *, pooled=False):
        name, port = f"tenant_{next(self._numbers)}", self.postgres.port
        with self.postgres.connect() as db:
            db.execute(f"CREATE DATABASE {name} OWNER tenant")
        port = self._start_pgbouncer() if pooled else port
        return f"postgres://tenant:{self._password}@127.0.0.1:{port}/{name}?sslmode=require"

    def redis_url(self, host="127.0.0.1"):
        address = f"{host}:{self._redis_port}/{next(self._numbers)}"
        return f"rediss://default:{self._password}@{address}?ssl_ca_certs={self.ca}"

    def _start_postgres(self):
        self.postgres = Postgres(self._folder, free_port())
        self._cleanup.callback(self.postgres.kill)
        self.postgres.start()
        rules = [
            "host all moorlog 127.0.0.1/32 scram-sha-256",
            "hostssl all tenant 127.0.0.1/32 scram-sha-256",
        ]
        (self._folder.path / "postgres/data/pg_hba.conf").write_text("\n".join(rules))
        with self.postgres.connect() as db:
            db.execute(f"CREATE ROLE tenant LOGIN PASSWORD '{self._password}'")
            db.execute("ALTER SYSTEM SET ssl = on")
            for setting in ("ssl_cert_file", "ssl_key_file"):
                db.execute(f"ALTER SYSTEM SET {setting} = '{self._certificate}'")
        self.postgres.restart()

    def _start_pgbouncer(self):
        """Its sessions are taken in turn, so that a client seldom gets the same one twice."""
        port = free_port()
        config = f"""
            [databases]
            * = host=127.0.0.1 port={self.postgres.port}
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {port}
            unix_socket_dir =
            pool_mode = transaction
            default_pool_size = 3
            server_round_robin = 1
            auth_type = scram-sha-256
            auth_file = {self._write("users.txt", f'"tenant" "{self._password}"')}
            client_tls_sslmode = require
            client_tls_cert_file = {self._certificate}
            client_tls_key_file = {self._certificate}
            server_tls_sslmode = require
        """
        command = [debian_program("pgbouncer"), self._write(f"pgbouncer-{port}.ini", config)]
        self._serve("pgbouncer", command, port, ORDINARY_USER)
        return port

    def _start_redis(self):
        self._redis_port = free_port()
        config = f"""
            bind 127.0.0.1
            port 0
            tls-port {self._redis_port}
            tls-cert-file {self._certificate}
            tls-key-file {self._certificate}
            tls-auth-clients no
            requirepass {self._password}
            save ""
            dir {self._files}
        """
        program = install("redis-server", "8", user_cache()) / "redis-server"  # this build has TLS
        self._serve("redis", [program, self._write("redis.conf", config)], self._redis_port)

    def _serve(self, name, command, port, user=None):
        env = inherited_env() | {"LC_ALL": "C"}
        server = Process(name, command, self._folder.log(name), env, user=user)
        self._cleanup.callback(server.kill)
        wait_until_ready(server, lambda: listens(port))

    def _write(self, name, text):
        path = self._files / name
        path.touch(mode=0o600)
        path.write_text("".join(f"{line.strip()}\n" for line in text.splitlines()))
        return hand_over(path)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
