"""The shared ledger. Its tables stay empty in a registry of accounts."""

from alembic import op

revision = "0004"
down_revision = "0003"

TABLES = """
CREATE TABLE ledger (
    only_row boolean PRIMARY KEY DEFAULT true CONSTRAINT ledger_has_one_row CHECK (only_row),
    oldest_map bigint NOT NULL DEFAULT 0
);

CREATE TABLE ledger_queue (
    user_id uuid NOT NULL,
    checksum bigint NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT now(),
    entry bytea NOT NULL,
    consistency bytea NOT NULL,
    follows bytea NOT NULL
);
CREATE INDEX ledger_queue_by_time ON ledger_queue (queued_at);

CREATE TABLE ledger_entries (
    position bigint PRIMARY KEY,
    to_count bigint,
    user_id uuid,
    entry bytea NOT NULL,
    consistency bytea NOT NULL
);
CREATE INDEX ledger_entries_by_log ON ledger_entries (user_id, to_count);

CREATE TABLE ledger_batches (
    from_count bigint NOT NULL,
    to_count bigint PRIMARY KEY,
    merkle_root bytea NOT NULL,
    state text NOT NULL DEFAULT 'sealed' CONSTRAINT ledger_batches_state
        CHECK (state IN ('sealed', 'submitted', 'confirmed', 'finalized')),
    tx_signature text,
    slot bigint,
    failures integer NOT NULL DEFAULT 0,
    expiries integer NOT NULL DEFAULT 0,
    last_error text,
    not_before timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX ledger_batches_one_open ON ledger_batches ((true)) WHERE state <> 'finalized';

CREATE TABLE ledger_map (
    since bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    slots bytea NOT NULL,
    PRIMARY KEY (name, since)
);
CREATE INDEX ledger_map_by_age ON ledger_map (since);
"""


def upgrade() -> None:
    op.execute(TABLES)
