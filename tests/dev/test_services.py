"""Postgres, Redis and the folder that holds them."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
import redis

from moorlog.dev import install
from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import Folder
from moorlog.dev.services import Services
from moorlog.errors import InputError, MoorlogError


def test_postgres_is_durable_and_utf8(services):
    names = ["fsync", "synchronous_commit", "server_encoding", "listen_addresses"]
    with services.postgres.connect() as postgres:
        values = [postgres.execute(f"SHOW {name}").fetchone()[0] for name in names]
    assert values == ["on", "on", "UTF8", "127.0.0.1"]


def test_nobody_gets_in_without_a_password(services):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(services.postgres.url("postgres"), password="guess")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(f"redis://127.0.0.1:{services.redis.port}").ping()
    for secret in ("keys/postgres-password", "keys/redis-password", "redis/redis.conf"):
        assert (services.folder.path / secret).stat().st_mode & 0o077 == 0


def test_each_service_restarts_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "xx_XX.ISO-8859-1")
    closed = tmp_path / "closed"
    closed.mkdir(mode=0o700)
    with Services(closed / "a folder, née $HOME") as services:
        with services.postgres.connect() as postgres:
            postgres.execute("CREATE TABLE kept AS SELECT '記憶' AS word")
        for service in services:
            others = [other.process for other in services if other is not service]
            for end in (service.kill, service.stop):
                end()
                with pytest.raises(ConnectionRefusedError):
                    socket.create_connection(("127.0.0.1", service.port))
                service.start()
            assert all(process.running for process in others)
        with services.postgres.connect() as postgres:
            assert postgres.execute("SELECT length(word) FROM kept").fetchone() == (2,)
    assert closed.stat().st_mode & 0o777 == 0o700


def test_ports_are_kept_while_they_are_free(tmp_path):
    with closing(Folder(tmp_path)) as folder:
        first = folder.ports(["a", "b"])
        assert folder.ports(["a", "b"]) == first
        with socket.create_server(("127.0.0.1", first["a"])):
            second = folder.ports(["a", "b"])
    assert second["a"] != first["a"] and second["b"] == first["b"]


def test_a_folder_in_use_is_refused_and_left_alone(tmp_path):
    with closing(Folder(tmp_path)) as folder:
        folder.env_file.touch()
        with pytest.raises(MoorlogError, match="in use"):
            Folder(tmp_path)
        assert folder.env_file.exists()
    Folder(tmp_path).close()


def test_a_stale_env_file_is_removed_first(tmp_path):
    (tmp_path / "env").touch()
    with closing(Folder(tmp_path)) as folder:
        assert not folder.env_file.exists()


@pytest.mark.parametrize("name", ["postgres", "env"])
def test_a_folder_of_someone_elses_files_is_refused(tmp_path, name):
    (tmp_path / name).mkdir()
    (tmp_path / name / "precious").touch()
    for _ in range(2):
        with pytest.raises(InputError):
            Folder(tmp_path)
    assert (tmp_path / name / "precious").exists()


def test_children_inherit_no_address_of_another_service(monkeypatch):
    names = ["MOORLOG_RPC_URL", "moorlog_archive_url", "PGHOSTADDR", "CELERY_BROKER_URL"]
    for name in names:
        monkeypatch.setenv(name, "the caller's")
    assert not set(names) & set(inherited_env())


def test_two_installs_at_once_download_once_and_a_failed_one_is_redone(tmp_path, monkeypatch):
    downloads = []

    async def download(spec, prefix):
        downloads.append(spec)
        (prefix / "bin").mkdir(parents=True)
        if len(downloads) == 1:
            raise OSError("connection lost")
        time.sleep(0.1)

    monkeypatch.setattr(install, "_download", download)
    with pytest.raises(MoorlogError, match=r"connection lost.*PATH"):
        install.install("tool", "1", tmp_path)
    with ThreadPoolExecutor() as pool:
        folders = set(pool.map(lambda _: install.install("tool", "1", tmp_path), range(2)))
    assert (folders, len(downloads)) == ({tmp_path / "tool-1/bin"}, 2)
