"""What `moorlog reanchor` keeps of the registries that it has left."""

from alembic import op

revision = "0005"
down_revision = "0004"

TABLES = """
CREATE TABLE earlier_registries (
    number integer PRIMARY KEY,
    genesis_hash text NOT NULL,
    program_id text NOT NULL,
    registry text NOT NULL
);

CREATE TABLE earlier_batches (
    user_id uuid NOT NULL,
    registry_number integer NOT NULL,
    from_count bigint NOT NULL,
    to_count bigint NOT NULL,
    merkle_root bytea NOT NULL,
    tx_signature text,
    slot bigint,
    archived boolean NOT NULL,
    PRIMARY KEY (user_id, registry_number, to_count)
);
CREATE INDEX earlier_batches_to_archive ON earlier_batches (registry_number) WHERE NOT archived;
"""

# The same rule as before. But deleting a batch looks for the one that `follows` it, and without
# this index that reads all of the log's batches.
BATCHES = """
ALTER TABLE batches DROP CONSTRAINT batches_start,
    ADD CONSTRAINT batches_start UNIQUE NULLS NOT DISTINCT (user_id, follows);
"""


def upgrade() -> None:
    op.execute(TABLES + BATCHES)
