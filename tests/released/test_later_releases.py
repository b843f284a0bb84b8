"""From 0.2 on, a recording is a whole deployment with its chain. Its keys guard nothing."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import psycopg
import pytest
from solders.pubkey import Pubkey

from moorlog.auth import api_keys, tenants
from moorlog.dev.folder import Folder, free_port
from moorlog.dev.services import Chain
from moorlog.memory.writing import remember
from moorlog.proof.bundle import Bundle
from moorlog.store import migrations
from tests.support.deployment import FAST_CHAIN, Deployment
from tests.support.erasure import erase
from tests.support.logs import anchor, export, vault_of, verify
from tests.support.recovery import audit, lose_database, mend


@pytest.fixture(params=["0.2"])
def recorded(request, kind):
    return Path(__file__).parent / request.param / kind


@pytest.fixture
def chain(recorded, tmp_path):
    with closing(Folder(tmp_path / "services")) as folder:
        (folder.path / "chain").mkdir()
        with closing(sqlite3.connect(folder.path / "chain/chain.sqlite3")) as disk:
            disk.executescript((recorded / "chain.sql").read_text())
        chain = Chain(folder, free_port(), FAST_CHAIN)
        chain.start()
        yield chain
        chain.rpc.close()
        chain.stop()


@pytest.fixture
def stack(services, template, chain, recorded, kind, tmp_path):
    shutil.copytree(recorded / "keys", tmp_path / "keys")
    with Deployment(services, template, tmp_path, chain.url, kind) as stack:
        shutil.rmtree(stack.archive)
        shutil.copytree(recorded / "archive", stack.archive)
        lose_database(stack, "template0")
        with psycopg.connect(stack.env["MOORLOG_DATABASE_URL"]) as db:
            db.execute((recorded / "database.sql").read_text("utf-8"))
        migrations.upgrade(stack.engine)
        yield stack


@pytest.mark.both_kinds
def test_it_opens_from_the_database_and_from_the_archive_and_goes_on(stack, recorded):
    recording = json.loads((recorded / "recording.json").read_bytes())
    owner, named = map(Pubkey.from_string, recording["logs"])
    last = recording["logs"][str(owner)][-1]

    def assert_whole():
        vault = vault_of(stack)
        for each in (owner, named):
            assert msgspec.to_builtins(export(stack, each)) == recording["logs"][str(each)]
        assert api_keys.owner_of(vault, recording["api_key"]) == owner
        assert remember(vault, owner, last["content"], last["metadata"], "k").id == last["id"]
        users = tenants.list_users(vault, tenants.open_namespace(vault, "acme").tenant_id, "", 9)
        assert [(each.name, each.owner) for each in users.users] == [("ada", str(named))]
        assert audit(stack).parity and audit(stack).ok

    assert_whole()
    lose_database(stack)
    assert mend(stack) == []
    assert_whole()

    erase(stack, owner, export(stack, owner)[0])
    anchor(stack)
    assert audit(stack).ok and verify(stack, Bundle.from_json(json.dumps(recording["bundle"])))
