"""Users, their logs, and the batches that anchor them."""

from alembic import op

revision = "0001"
down_revision = None

TABLES = """
CREATE TABLE deployment (
    only_row boolean PRIMARY KEY DEFAULT true CONSTRAINT deployment_has_one_row CHECK (only_row),
    genesis_hash text NOT NULL,
    program_id text NOT NULL,
    registry text NOT NULL,
    v1_refused_at timestamptz
);

CREATE TABLE root_secret (
    only_row boolean PRIMARY KEY DEFAULT true CONSTRAINT root_secret_has_one_row CHECK (only_row),
    master_key_id bytea NOT NULL,
    wrapped bytea NOT NULL,
    archive_public_key bytea NOT NULL
);

CREATE TABLE users (
    id uuid PRIMARY KEY,
    owner_pubkey text NOT NULL CONSTRAINT users_owner UNIQUE,
    leaf_count bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 90);

CREATE TABLE data_keys (
    user_id uuid REFERENCES users,
    id bigint,
    master_key_id bytea NOT NULL,
    wrapped bytea NOT NULL,
    checksum bigint NOT NULL,
    archived boolean NOT NULL DEFAULT false,
    PRIMARY KEY (user_id, id)
);

CREATE TABLE memories (
    user_id uuid,
    leaf_index bigint,
    data_key_id bigint NOT NULL,
    checksum bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    leaf_hash bytea NOT NULL,
    iv bytea NOT NULL,
    request_key bytea,
    metadata jsonb NOT NULL,
    ciphertext bytea NOT NULL,
    PRIMARY KEY (user_id, leaf_index) INCLUDE (leaf_hash),
    FOREIGN KEY (user_id, data_key_id) REFERENCES data_keys,
    CONSTRAINT memories_id UNIQUE (user_id, leaf_hash),
    CONSTRAINT memories_shape
        CHECK (leaf_index >= 0 AND length(leaf_hash) = 32 AND length(iv) = 12)
);
-- Ciphertext does not compress.
ALTER TABLE memories ALTER ciphertext SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX memories_request ON memories (user_id, request_key)
    WHERE request_key IS NOT NULL;
CREATE INDEX memories_superseding ON memories (user_id, leaf_index) WHERE metadata ? 'supersedes';
CREATE INDEX memories_superseded ON memories USING gin ((metadata -> 'supersedes'))
    WITH (fastupdate = off) WHERE metadata ? 'supersedes';

CREATE TABLE embeddings (
    user_id uuid,
    model bytea,
    leaf_hash bytea,
    data_key_id bigint NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (user_id, model, leaf_hash)
);

CREATE TABLE appends (
    user_id uuid,
    from_count bigint NOT NULL,
    to_count bigint,
    size bigint NOT NULL,
    written_at timestamptz NOT NULL DEFAULT now(),
    archived boolean NOT NULL DEFAULT false,
    PRIMARY KEY (user_id, to_count)
) WITH (vacuum_truncate = off);  -- truncating a queue would lock its writers out for nothing
CREATE INDEX appends_to_archive ON appends (user_id, to_count) WHERE NOT archived;

CREATE TABLE logs (
    user_id uuid PRIMARY KEY REFERENCES users,
    folded_count bigint NOT NULL DEFAULT 0,
    sealed_count bigint NOT NULL DEFAULT 0,
    frontier bytea NOT NULL DEFAULT '',
    merkle_root bytea NOT NULL DEFAULT sha256(''),
    stall text CONSTRAINT logs_stall CHECK (stall IN ('diverged', 'damaged')),
    stall_reason text,
    CONSTRAINT logs_seal_what_is_archived CHECK (sealed_count BETWEEN 0 AND folded_count)
);
CREATE INDEX logs_to_seal ON logs (user_id) WHERE sealed_count < folded_count AND stall IS NULL;
CREATE INDEX logs_stalled ON logs (stall) WHERE stall IS NOT NULL;

CREATE TABLE tiles (
    user_id uuid,
    level integer,
    position bigint,
    hashes bytea NOT NULL,
    PRIMARY KEY (user_id, level, position)
);

CREATE TABLE batches (
    id uuid NOT NULL GENERATED ALWAYS AS (encode(substring(sha256(
        uuid_send(user_id) || int8send(from_count) || int8send(to_count)) FOR 16), 'hex')::uuid
    ) STORED,
    user_id uuid,
    from_count bigint NOT NULL,
    to_count bigint,
    follows bigint GENERATED ALWAYS AS (nullif(from_count, 0)) STORED,
    merkle_root bytea NOT NULL,
    state text NOT NULL DEFAULT 'sealed',
    tx_signature text,
    slot bigint,
    failures integer NOT NULL DEFAULT 0,
    expiries integer NOT NULL DEFAULT 0,
    last_error text,
    not_before timestamptz NOT NULL DEFAULT now(),
    sealed_at timestamptz NOT NULL DEFAULT now(),
    archived boolean NOT NULL DEFAULT false,
    PRIMARY KEY (user_id, to_count),
    CONSTRAINT batches_range CHECK (0 <= from_count AND from_count < to_count),
    CONSTRAINT batches_start UNIQUE (user_id, from_count),
    CONSTRAINT batches_tile FOREIGN KEY (user_id, follows) REFERENCES batches ON DELETE CASCADE,
    CONSTRAINT batches_state CHECK (state IN ('sealed', 'submitted', 'confirmed', 'finalized'))
);
CREATE UNIQUE INDEX batches_one_open ON batches (user_id) WHERE state IN ('sealed', 'submitted');
CREATE INDEX batches_to_submit ON batches (not_before) WHERE state = 'sealed';
CREATE INDEX batches_to_settle ON batches (tx_signature) WHERE state IN ('submitted', 'confirmed');
CREATE INDEX batches_to_archive ON batches (user_id) WHERE state = 'finalized' AND NOT archived;

CREATE TABLE attempts (
    signature text PRIMARY KEY,
    state text NOT NULL DEFAULT 'pending',
    transaction bytea,
    last_valid_block_height bigint NOT NULL,
    batch_ids uuid[] NOT NULL,
    payer text NOT NULL,
    fee bigint NOT NULL,
    rent bigint NOT NULL,
    error text,
    signed_at timestamptz NOT NULL DEFAULT now(),
    sent_at timestamptz NOT NULL DEFAULT now(),
    not_before timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT attempts_state
        CHECK (state IN ('pending', 'finalized', 'failed', 'refused', 'expired'))
);
ALTER TABLE attempts ALTER transaction SET STORAGE EXTERNAL;
CREATE INDEX attempts_to_settle ON attempts (not_before) WHERE state = 'pending';
CREATE INDEX attempts_by_time ON attempts (signed_at);

CREATE TABLE segments (
    name text PRIMARY KEY,
    has_keys boolean NOT NULL,
    user_ids uuid[] NOT NULL,
    from_counts bigint[] NOT NULL,
    to_counts bigint[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE written_off (
    segment text PRIMARY KEY
);

CREATE TABLE moves (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    user_id uuid NOT NULL,
    leaf_hash bytea,
    from_index bigint NOT NULL,
    to_index bigint,
    moved_at timestamptz NOT NULL DEFAULT now(),
    reported boolean NOT NULL DEFAULT false
);

CREATE TABLE set_aside (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    user_id uuid NOT NULL,
    leaf_hash bytea,
    contents jsonb NOT NULL,
    set_aside_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE api_keys (
    id text PRIMARY KEY,
    owner_pubkey text NOT NULL,
    digest bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz,
    archived boolean NOT NULL DEFAULT false
);
CREATE INDEX api_keys_by_owner ON api_keys (owner_pubkey);
CREATE INDEX api_keys_to_archive ON api_keys (id) WHERE NOT archived;

CREATE TABLE sign_ups (
    owner_pubkey text PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE spent_challenges (
    nonce text PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
CREATE INDEX spent_challenges_by_expiry ON spent_challenges (expires_at);

CREATE UNLOGGED TABLE rate_limits (
    caller text PRIMARY KEY,
    booked_until timestamptz NOT NULL
);

CREATE TABLE alarms (
    name text PRIMARY KEY,
    detail text NOT NULL,
    failures integer NOT NULL DEFAULT 1,
    since timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz NOT NULL DEFAULT now(),
    retry_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE tallies (
    name text,
    label text,
    value double precision NOT NULL,
    PRIMARY KEY (name, label)
);
"""

# Their queues are partial indexes, which dead rows slow down however large the table is. So they
# are vacuumed after a number of changes, and not after a fifth of the table has changed.
VACUUMING = """
ALTER TABLE {} SET (autovacuum_vacuum_threshold = 50000, autovacuum_vacuum_scale_factor = 0.01,
                    vacuum_index_cleanup = on)
"""

# Several indexes start with `user_id`. Where most logs are tiny, ANALYZE finds that it names one
# row, so the planner takes any of them, and then reads a long log whole to find one row of it.
LONG_LOGS = "ALTER TABLE {} ALTER user_id SET (n_distinct = -0.01)"

GUARDS = """
-- `restore` alone may move or mend a memory. It runs as the table's owner, and says that it is.
CREATE FUNCTION is_restoring(table_oid oid) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT coalesce(current_setting('moorlog.restoring', true) = 'on', false)
       AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = table_oid), 'USAGE')
$$;

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF NOT is_restoring(TG_RELID) THEN
        RAISE restrict_violation USING MESSAGE = 'memories is append-only: no ' || TG_OP;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER memories_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON memories
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- One query for a whole statement, so that a bulk import calls no function for each row. It names
-- its schema, since setting a search path would slow every write. A session keeps the plan, which
-- must not be the scan that suits a table that is still small.
CREATE FUNCTION refuse_gap() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (
        SELECT FROM added WHERE leaf_index > 0 AND (
            SELECT true FROM {schema}.memories
            WHERE user_id = added.user_id AND leaf_index = added.leaf_index - 1
        ) IS NULL
    ) AND NOT {schema}.is_restoring(TG_RELID) THEN
        RAISE check_violation USING MESSAGE = 'a log has no gaps: this insert would leave one';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER memories_gapless AFTER INSERT ON memories REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_gap();
"""


def upgrade() -> None:
    op.execute(TABLES)
    for table in ("logs", "batches", "attempts"):
        op.execute(VACUUMING.format(table))
    for table in ("memories", "batches"):
        op.execute(LONG_LOGS.format(table))
    schema = op.get_bind().exec_driver_sql("SELECT quote_ident(current_schema())").scalar_one()
    op.execute(GUARDS.format(schema=schema))
