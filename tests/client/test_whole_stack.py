"""The API, a worker and beat, on services of their own that can be searched and stopped."""

import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from solders.keypair import Keypair

from moorlog import ApiError
from moorlog.dev.services import Services
from tests.support.api import Api
from tests.support.deployment import FAST_CHAIN, Deployment, migrated_template
from tests.support.logs import query

README = Path(__file__).parents[2] / "README.md"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole-stack")
    with (
        Services(folder / "services", FAST_CHAIN) as services,
        Deployment(services, migrated_template(services.postgres), folder) as stack,
    ):
        stack.spawn("worker", "--concurrency", 1)
        stack.spawn("beat")
        yield Api(stack).ready()


def test_the_readmes_example(api, me):
    section = README.read_text("utf-8").partition("\n## SDK\n")[2]
    example = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    given = {"MOORLOG_API_URL": api.url, "MOORLOG_API_KEY": me.token, "OWNER": str(me.owner)}
    done = subprocess.run(
        [sys.executable, "-c", example],
        env=os.environ | api.stack.env | given,
        cwd=api.stack.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip().splitlines() == re.findall(r"^# (.*)", example, re.MULTILINE) != []


def dump(stack):
    """Every row and every Redis key; and every file of Postgres, the archive and the logs."""
    tables = query(stack, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    for (table,) in tables:
        yield str(query(stack, f"SELECT CAST(whole AS text) FROM {table} whole")).encode()
    with stack.redis.connect(stack.redis_database) as redis:
        redis.config_set("rdbcompression", "no")
        redis.save()
    with stack.postgres.connect() as postgres:
        postgres.execute("CHECKPOINT")
    paths = [path for path in stack.folder.rglob("*") if path.is_file()]
    assert {"dump.rdb", "postgres.log", "0-worker.log", "2-api.log"} <= {p.name for p in paths}
    for path in paths:
        with suppress(FileNotFoundError):
            yield path.read_bytes()


def test_no_text_salt_or_key_is_left_anywhere(api, connect):
    wallet = Keypair()
    me = api.caller(wallet.pubkey())
    text, question, request_key = "Qz7 private words", "Qz7 private question", "Qz7-request"
    label, log = "Qz7 private label", connect(me)
    receipt = log.remember(text, {"label": label}, idempotency_key=request_key)
    with pytest.raises(ApiError):
        log.remember(text + "!", idempotency_key=request_key)
    second_key = me.post("/v1/keys").json()["key"]
    log.sign_in(wallet)
    log.recall(question)
    log.wait_until_anchored(receipt.id, timeout=60)
    for careless in [
        me.post("/v1/memories", content=text, metadata=text),
        me.get(f"/v1/memories/{second_key}", cursor=question),
        me.get("/v1/memories", cursor=second_key),
        me.get(f"/{second_key}"),
    ]:
        assert careless.is_client_error and not re.search("Qz7|moorlog_", careless.text)

    keys = [key.rpartition("_")[2] for key in (me.token, second_key)]
    words = [text, label, question, request_key, receipt.salt, log._http.token, *keys]
    secrets = [*map(str.encode, words), *map(bytes.fromhex, [receipt.salt, *keys])]
    secrets += [each.encode().hex().encode() for each in words]  # as `bytea` is printed
    control = str(me.owner).encode()
    found = {each for data in dump(api.stack) for each in [control, *secrets] if each in data}
    assert found == {control}


def test_it_outlasts_the_broker_the_chain_and_a_restart_of_postgres(api, me, connect):
    stack, log = api.stack, connect(me, retries=0)
    anchored = log.wait_until_anchored(log.remember("before").id, timeout=60)
    stack.redis.kill()
    stack.chain.kill()
    try:
        assert log.remember("during").leaf_index == 1
        assert len(log.recall("")) == 2 and api.stranger.get("/readyz").is_success
        with socket.create_server(("127.0.0.1", stack.chain.port)):  # a node that never answers
            bundle = log.get_proof(anchored.id)
        assert (bundle.onchain_root, bundle.onchain_count, bundle.consistency) == (None,) * 3

        stack.postgres.stop()
        assert [api.stranger.get(path).status_code for path in ("/healthz", "/readyz")] == [
            200,
            503,
        ]
        with pytest.raises(ApiError, match="HTTP 503"):
            log.remember("lost")
    finally:
        for service in stack.services:
            service.start()
    assert log.remember("after").leaf_index == 2
    assert log.verify(bundle).memory_id == anchored.id
