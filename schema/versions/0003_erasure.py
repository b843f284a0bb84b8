"""A key for each memory, encrypted metadata, and erasure."""

from alembic import op

revision = "0003"
down_revision = "0002"

MEMORIES = """
ALTER TABLE memories
    ADD version smallint NOT NULL DEFAULT 1,
    ADD is_record boolean NOT NULL DEFAULT false,
    ADD wrapped_key bytea,
    ADD erased_by bytea,
    ADD space_digest bytea,
    ADD key_digest bytea,
    ADD supersedes text[],
    DROP CONSTRAINT memories_user_id_data_key_id_fkey;
ALTER TABLE memories ALTER version SET DEFAULT 2;

SET LOCAL moorlog.restoring = on;
UPDATE memories SET supersedes = ARRAY(SELECT jsonb_array_elements_text(metadata -> 'supersedes'))
WHERE metadata ? 'supersedes' AND jsonb_typeof(metadata -> 'supersedes') = 'array'
  AND metadata -> 'supersedes' <> '[]';
SET LOCAL moorlog.restoring = off;

DROP INDEX memories_superseding, memories_superseded;
CREATE INDEX memories_superseded ON memories USING gin (supersedes)
    WITH (fastupdate = off) WHERE supersedes IS NOT NULL;
CREATE INDEX memories_by_key ON memories (key_digest, leaf_index) WHERE key_digest IS NOT NULL;
CREATE INDEX memories_by_space ON memories (space_digest, leaf_index)
    WHERE space_digest IS NOT NULL;
CREATE INDEX memories_records ON memories (user_id, leaf_index) WHERE is_record;
CREATE INDEX memories_erased ON memories (erased_by, leaf_index) WHERE erased_by IS NOT NULL;

ALTER TABLE users ADD old_count bigint NOT NULL DEFAULT 0;
UPDATE users SET old_count = leaf_count;

-- It is a cache, and was encrypted with keys that an erasure does not destroy.
TRUNCATE embeddings;
ALTER TABLE embeddings DROP data_key_id, DROP CONSTRAINT embeddings_pkey,
    ADD PRIMARY KEY (user_id, leaf_hash, model);
"""

ERASURE = """
ALTER TABLE api_keys ADD can_erase boolean NOT NULL DEFAULT false;
ALTER TABLE names ALTER encrypted DROP NOT NULL;
ALTER TABLE root_secret ADD has_archived_erasure_key boolean NOT NULL DEFAULT false;

CREATE TABLE erasure_orders (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    user_id uuid NOT NULL,
    record bytea NOT NULL,
    leaves bytea NOT NULL,
    erases_name boolean NOT NULL,
    signature bytea NOT NULL,
    is_record_archived boolean NOT NULL DEFAULT false,
    ordered_at timestamptz NOT NULL DEFAULT now(),
    last_error text
) WITH (vacuum_truncate = off);
CREATE INDEX erasure_orders_by_record ON erasure_orders (user_id, record);

CREATE TABLE key_places (
    user_id uuid NOT NULL,
    from_count bigint NOT NULL,
    to_count bigint NOT NULL,
    file text NOT NULL
);
CREATE INDEX key_places_by_log ON key_places (user_id, from_count);

CREATE TABLE begun_key_files (
    name text PRIMARY KEY,
    begun_at timestamptz NOT NULL DEFAULT now()
) WITH (vacuum_truncate = off);

ALTER TABLE segments ALTER has_keys DROP NOT NULL, ALTER has_keys TYPE text
    USING CASE WHEN has_keys THEN 'keys' || substr(name, length('segments/')) END;
ALTER TABLE segments RENAME has_keys TO key_file;
CREATE INDEX segments_by_key_file ON segments (key_file);
"""

# These two stand in for the foreign key from `memories` to `data_keys`. That cost a query for each
# row of an import, and could not tell a key that a rotation has retired from one in use.
GUARDS = """
CREATE OR REPLACE FUNCTION refuse_gap() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    has_gap boolean;
    has_stale_key boolean;
BEGIN
    -- The indices of a log are unique, so a span with as many rows as indices has no gap inside.
    SELECT bool_or(last - first >= count OR first > 0 AND (
               SELECT true FROM {schema}.memories
               WHERE user_id = log.user_id AND leaf_index = first - 1) IS NULL),
           bool_or(other_key <> one_key OR (
               SELECT master_key_id FROM {schema}.data_keys
               WHERE user_id = log.user_id AND id = one_key
           ) IS DISTINCT FROM (SELECT master_key_id FROM {schema}.root_secret WHERE only_row))
    INTO has_gap, has_stale_key
    FROM (SELECT user_id, min(leaf_index), max(leaf_index), count(*),
                 min(data_key_id), max(data_key_id)
          FROM added GROUP BY user_id) log (user_id, first, last, count, one_key, other_key);
    IF has_gap AND NOT {schema}.is_restoring(TG_RELID) THEN
        RAISE check_violation USING MESSAGE = 'a log has no gaps: this insert would leave one';
    ELSIF has_stale_key AND NOT {schema}.is_restoring(TG_RELID) THEN
        RAISE foreign_key_violation USING MESSAGE = 'a new memory needs a current data key';
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION refuse_key_loss() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF NOT is_restoring(TG_RELID) THEN
        RAISE restrict_violation USING MESSAGE = 'memories depend on data_keys: no ' || TG_OP;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER data_keys_stay BEFORE DELETE OR TRUNCATE ON data_keys
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_key_loss();
"""


def upgrade() -> None:
    op.execute(MEMORIES)
    op.execute(ERASURE)
    schema = op.get_bind().exec_driver_sql("SELECT quote_ident(current_schema())").scalar_one()
    op.execute(GUARDS.format(schema=schema))
