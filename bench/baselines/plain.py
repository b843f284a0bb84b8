"""The plain design: a task, a full rebuild and a transaction for each user.

It gets every advantage that fits that description: Moorlog's own RPC client and transaction format,
bare prepared queries, a cached blockhash, and statuses asked in bulk. No task waits on the chain or
reads an account, and it neither checks rows nor archives them.
"""

import gc
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import psycopg
from celery import Celery
from solders.hash import Hash
from solders.pubkey import Pubkey

from bench.baselines.rebuild import Rebuilt
from bench.lab import Stack
from moorlog.chain.gateway import Gateway
from moorlog.chain.packing import Job, Signer, pack
from moorlog.chain.program import Commit
from moorlog.dev.environment import inherited_env
from moorlog.dev.process import Process
from moorlog.proof.tree import consistency_spans
from moorlog.settings import WorkerSettings
from tests.support.waiting import wait_for

_TABLE = """
    CREATE TABLE plain_anchors (
        user_id uuid PRIMARY KEY, count bigint NOT NULL, root bytea, pending_signature text)
"""
_CHANGED = """
    SELECT CAST(id AS text), owner_pubkey, count FROM users JOIN plain_anchors ON user_id = id
    WHERE leaf_count > count AND pending_signature IS NULL
"""
_SENT = "UPDATE plain_anchors SET count = %s, root = %s, pending_signature = %s WHERE user_id = %s"
_PENDING = "SELECT pending_signature FROM plain_anchors WHERE pending_signature IS NOT NULL"
_FINAL = "UPDATE plain_anchors SET pending_signature = NULL WHERE pending_signature = ANY(%s)"


class _Connections(NamedTuple):
    settings: WorkerSettings
    sql: psycopg.Connection
    gateway: Gateway


@cache
def _connections() -> _Connections:
    settings = WorkerSettings.load()
    sql = psycopg.connect(settings.database_url, autocommit=True)
    return _Connections(settings, sql, Gateway.at(settings.rpc_url[0]))


@lru_cache(maxsize=1)
def _blockhash(_period: float) -> Hash:
    return _connections().gateway.latest_blockhash().hash


_signer = cache(Signer)


def _send(
    settings: WorkerSettings, gateway: Gateway, jobs: list[Job[None]], blockhash: Hash
) -> str:
    key = _signer(settings.authority_keypair)
    for parcel in pack(jobs, version=1, signers=1):
        signed, _ = parcel.sign(settings.program, key, key, blockhash, settings.min_priority_fee)
        gateway.send(bytes(signed))
    return str(signed.signatures[0])


def _job(settings: WorkerSettings, owner: str, commit: Commit) -> Job[None]:
    key = Pubkey.from_string(owner)
    return Job(None, key, *settings.program.find_address(key), commit, opens=not commit.old_count)


def create_app(redis_url: str) -> Celery:
    app = Celery("plain", broker=redis_url, set_as_current=False)
    app.conf.update(task_ignore_result=True, worker_prefetch_multiplier=64)

    @app.task(name="sweep", shared=False)
    def sweep() -> None:
        with app.producer_or_acquire() as producer:
            for user in _connections().sql.execute(_CHANGED).fetchall():
                anchor.apply_async(user, producer=producer)

    @app.task(name="anchor", shared=False)
    def anchor(user_id: str, owner: str, old_count: int) -> None:
        settings, sql, gateway = _connections()
        log = Rebuilt(sql, UUID(user_id))
        proof = log.hashes(consistency_spans(old_count, log.size))
        job = _job(settings, owner, Commit(old_count, log.size, log.root, proof))
        signature = _send(settings, gateway, [job], _blockhash(time.monotonic() // 5))
        sql.execute(_SENT, (log.size, log.root, signature, UUID(user_id)))

    return app


class PlainDesign:
    """Anchors the memories in `source`'s database, under the registry of `own`."""

    def __init__(self, source: Stack, own: Stack) -> None:
        self._sql, self._own, self._gateway = source.sql, own, own.context.gateway
        self._env = own.env | {"MOORLOG_DATABASE_URL": source.env["MOORLOG_DATABASE_URL"]}
        self._app = create_app(own.env["MOORLOG_REDIS_URL"])
        self._start_level_with_moorlog()

    def _start_level_with_moorlog(self) -> None:
        self._sql.execute(_TABLE)
        self._sql.execute("INSERT INTO plain_anchors SELECT user_id, folded_count FROM logs")
        tips = self._sql.execute(
            "SELECT owner_pubkey, folded_count, merkle_root FROM logs JOIN users ON id = user_id"
        )
        settings = self._own.settings
        while page := tips.fetchmany(500):
            jobs = [_job(settings, owner, Commit(0, size, root, [])) for owner, size, root in page]
            _send(settings, self._gateway, jobs, self._gateway.latest_blockhash().hash)

    @contextmanager
    def worker(self) -> Iterator[Process]:
        env = inherited_env() | self._env | {"PYTHONPATH": str(Path(__file__).parents[2])}
        command = [sys.executable, "-m", __name__]
        process = Process("the plain worker", command, self._own.folder / "plain.log", env)
        try:
            wait_for(lambda: self._app.control.ping(limit=1))
            yield process
        finally:
            process.stop()

    def wake(self) -> None:
        self._app.send_task("sweep")

    def drain(self) -> None:
        while pending := [signature for (signature,) in self._sql.execute(_PENDING)]:
            statuses = zip(pending, self._gateway.statuses(pending, history=True), strict=True)
            final = [s for s, got in statuses if got and got.confirmation_status == "finalized"]
            self._sql.execute(_FINAL, (final,))
            time.sleep(0.5)


if __name__ == "__main__":
    gc.freeze()  # as `moorlog` does
    gc.set_threshold(20_000)
    create_app(os.environ["MOORLOG_REDIS_URL"]).Worker(
        concurrency=2, without_gossip=True, without_heartbeat=True, without_mingle=True
    ).start()
