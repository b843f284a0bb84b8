"""The recording of what release 0.1 stored, and its database brought to today's schema."""

import json
from pathlib import Path
from uuid import uuid4

from alembic import command
from solders.pubkey import Pubkey

from moorlog.memory.vault import Vault
from moorlog.settings import VaultSettings
from moorlog.store import migrations
from moorlog.store.database import connect
from tests.support.recovery import load_rows


def release_0_1():
    folder = Path(__file__).parents[1] / "released/0.1"
    recording = json.loads((folder / "recording.json").read_bytes())
    owner = Pubkey.from_string(recording["owner"])
    return recording | {"archive": (folder / "archive").as_uri(), "owner": owner}


def upgraded(services, recorded, archive_url):
    services.postgres.ensure_database(name := f"released_{uuid4().hex}")
    engine = connect(url := services.postgres.url(name))
    with engine.begin() as db:
        config = migrations._config()
        config.attributes["connection"] = db
        command.upgrade(config, recorded["schema"])
        for table, rows in recorded["tables"].items():
            load_rows(db, table, rows)
    migrations.upgrade(engine)
    given = {"DATABASE_URL": url, "ARCHIVE_URL": archive_url, "MASTER_KEY": recorded["master_key"]}
    return Vault.open(engine, VaultSettings.of({f"MOORLOG_{k}": v for k, v in given.items()}))
