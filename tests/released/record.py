"""Records what this release stores, for later ones to open. Recordings are never changed.

MOORLOG_TEST_RECORD=NAME .venv/bin/pytest tests/released/record.py
"""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from moorlog.auth import api_keys, tenants
from moorlog.memory.writing import remember
from tests.support.archives import compact
from tests.support.erasure import confide, erase
from tests.support.logs import anchor, export, new_owner, prove, vault_of, write


@pytest.mark.both_kinds
def test_record(own_stack, kind):
    stack = own_stack
    folder = Path(__file__).parent / os.environ["MOORLOG_TEST_RECORD"] / kind
    vault, owner = vault_of(stack), new_owner()
    tenants.create(vault, "acme")
    named = tenants.register(vault, tenants.open_namespace(vault, "acme"), ["ada"])["ada"]
    write(stack, owner, 16)
    doomed = [confide(stack, named, space="profile", key="city") for _ in range(3)][1]
    anchor(stack)
    remember(vault, owner, "Zoë trinkt Tee 🍵\0", {"é": 1e21, "b": [0.1]}, idempotency_key="k")
    api_key = api_keys.create(vault, owner, can_erase=True).key
    anchor(stack)
    assert compact(stack).packs
    erase(stack, named, doomed)
    anchor(stack)

    shutil.copytree(stack.archive, folder / "archive")
    shutil.copytree(stack.folder / "keys", folder / "keys")
    (folder / "database.sql").write_text(_dump_database(stack), "utf-8")
    with closing(sqlite3.connect(stack.services.folder.path / "chain/chain.sqlite3")) as chain:
        (folder / "chain.sql").write_text("\n".join(chain.iterdump()) + "\n")
    recording = {
        "api_key": api_key,
        "logs": {str(each): msgspec.to_builtins(export(stack, each)) for each in (owner, named)},
        "bundle": prove(stack, owner, 3).to_dict(),
    }
    (folder / "recording.json").write_text(json.dumps(recording, indent=1) + "\n")


def _dump_database(stack):
    """Without comments, and without the commands that only psql knows."""
    command = [stack.postgres.programs / "pg_dump", "--inserts", "--no-owner"]
    dump = subprocess.check_output([*command, stack.env["MOORLOG_DATABASE_URL"]], encoding="utf-8")
    return "".join(
        line for line in dump.splitlines(True) if not line.startswith(("--", "\\", "\n"))
    )
