import json
from pathlib import Path

from alembic import command

from moorlog.store import migrations
from moorlog.store.database import connect, run
from moorlog.store.memories import scan, size_of
from tests.support.recovery import load_rows

RECORDING = Path(__file__).parents[1] / "released/0.1/recording.json"


def test_what_release_0_1_stored_counts_against_the_quota(services):
    recorded = json.loads(RECORDING.read_bytes())
    services.postgres.ensure_database("before_quotas")
    engine, config = connect(services.postgres.url("before_quotas")), migrations._config()
    with engine.begin() as db:
        config.attributes["connection"] = db
        command.upgrade(config, recorded["schema"])
        for table, rows in recorded["tables"].items():
            load_rows(db, table, rows)
    migrations.upgrade(engine)
    with engine.begin() as db:
        user_id, counted = run(db, "SELECT id, stored_bytes FROM users").one()
        written = sum(size_of(row.memory) for _, row in scan(db, [user_id]))
    engine.dispose()
    # Postgres spells metadata a little longer than a writer does.
    assert 0 < written <= counted < written * 1.02
