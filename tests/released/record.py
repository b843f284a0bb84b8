"""Records what this release stores, for later ones to open. Recordings are never changed.

MOORLOG_TEST_RECORD=NAME .venv/bin/pytest tests/released/record.py
"""

import json
import os
import shutil
from pathlib import Path

import msgspec
from moorlog.schema.tables import schema

from moorlog.auth import api_keys
from moorlog.memory.writing import remember
from tests.support.logs import anchor, export, new_owner, prove, query, vault_of, write


def test_record(stack):
    folder = Path(__file__).parent / os.environ["MOORLOG_TEST_RECORD"]
    vault, owner = vault_of(stack), new_owner()
    write(stack, owner, 16)
    anchor(stack)
    remember(vault, owner, "Zoë trinkt Tee 🍵\0", {"é": 1e21, "b": [0.1]}, idempotency_key="k")
    api_key = api_keys.create(vault, owner).key
    anchor(stack)

    shutil.copytree(stack.archive, folder / "archive")
    address, config = str(stack.program.address(owner)), {"encoding": "base64"}
    rows = {
        table.name: query(stack, f"SELECT json_agg(t)::text FROM {table.name} t")[0][0]
        for table in schema.sorted_tables
    }
    recording = {
        "master_key": stack.env["MOORLOG_MASTER_KEY"],
        "api_key": api_key,
        "owner": str(owner),
        "schema": query(stack, "SELECT version_num FROM alembic_version")[0][0],
        "tables": {name: dump for name, dump in rows.items() if dump},
        "export": msgspec.to_builtins(export(stack, owner)),
        "bundle": prove(stack, owner, 3).to_dict(),
        "account": stack.rpc("getAccountInfo", address, config)["value"]["data"][0],
    }
    (folder / "recording.json").write_text(json.dumps(recording, indent=1) + "\n")
    assert len(recording["export"]) == 17
