import pytest
from moorlog.schema import tables
from sqlalchemy.exc import IntegrityError

from moorlog.crypto.hashes import user_id_of
from moorlog.errors import MoorlogError
from moorlog.store import migrations
from moorlog.store.database import connect, run
from tests.support.logs import new_owner, query, write

CATALOG = """
    SELECT concat_ws(' ', table_name, column_name, udt_name, is_nullable, column_default,
                     generation_expression)
    FROM information_schema.columns
    WHERE table_schema = current_schema() AND table_name <> 'alembic_version'
    UNION ALL SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint
    WHERE connamespace = current_schema()::regnamespace AND conname NOT LIKE 'alembic%'
    UNION ALL SELECT replace(indexdef, schemaname || '.', '') FROM pg_indexes
    WHERE schemaname = current_schema() AND tablename <> 'alembic_version'
"""


def test_the_migrations_build_exactly_the_declared_schema(stack):
    with stack.engine.connect() as db:
        migrated = set(run(db, CATALOG).scalars())
        run(db, "CREATE SCHEMA declared; SET LOCAL search_path = declared, public")
        tables.schema.create_all(db, checkfirst=False)
        assert set(run(db, CATALOG).scalars()) == migrated
    assert len(migrated) > 100


def test_only_the_current_schema_is_worked_on(stack):
    stack.postgres.ensure_database(f"{stack.database}_empty")
    engine = connect(stack.postgres.url(f"{stack.database}_empty"))
    with pytest.raises(MoorlogError, match="moorlog migrate"):
        migrations.require_current(engine)
    assert migrations.upgrade(engine) == migrations.upgrade(engine)
    migrations.require_current(engine)
    with engine.begin() as db:
        run(db, "UPDATE alembic_version SET version_num = '9999'")
    for step in (migrations.require_current, migrations.upgrade):
        with pytest.raises(MoorlogError, match="newer than this release"):
            step(engine)
    engine.dispose()


def test_postgres_refuses_to_change_a_log_or_leave_a_gap_in_it(stack):
    write(stack, new_owner(), 2)
    copy_to = """
        INSERT INTO memories (user_id, leaf_index, data_key_id, checksum, leaf_hash, iv, metadata,
                              ciphertext)
        SELECT user_id, {}, data_key_id, 0, sha256(leaf_hash), iv, metadata, ciphertext
        FROM memories
    """
    for sql, cause in [
        ("UPDATE memories SET metadata = '{}'", "append-only"),
        ("DELETE FROM memories WHERE leaf_index = 1", "append-only"),
        ("TRUNCATE memories", "append-only"),
        (copy_to.format("leaf_index + 3"), "no gaps"),
        (copy_to.format("2 + 2 * leaf_index"), "no gaps"),
        (copy_to.format("leaf_index + 1"), "memories_pkey"),
    ]:
        with pytest.raises(IntegrityError, match=cause):
            query(stack, sql)
    assert query(stack, "SELECT count(*) FROM memories") == [(2,)]


def test_postgres_holds_batches_to_tile_the_log_with_one_open_at_a_time(stack):
    write(stack, owner := new_owner())

    def add(start, end, state):
        query(
            stack,
            """INSERT INTO batches (user_id, from_count, to_count, merkle_root, state)
               VALUES (:user_id, :start, :end, '', :state)""",
            user_id=user_id_of(owner),
            start=start,
            end=end,
            state=state,
        )

    add(0, 3, "confirmed")
    add(3, 5, "submitted")
    for batch, constraint in [
        ((6, 8, "finalized"), "batches_tile"),
        ((4, 8, "finalized"), "batches_tile"),
        ((3, 8, "finalized"), "batches_start"),
        ((5, 5, "finalized"), "batches_range"),
        ((5, 8, "sealed"), "batches_one_open"),
    ]:
        with pytest.raises(IntegrityError, match=constraint):
            add(*batch)


def test_a_function_that_forbids_table_scans_also_forbids_compiling(stack):
    """A scan that can't be avoided then looks so costly that Postgres compiles it on every call."""
    found = query(
        stack, "SELECT proconfig FROM pg_proc WHERE 'enable_seqscan=off' = ANY(proconfig)"
    )
    assert found and all("jit=off" in settings for (settings,) in found)
