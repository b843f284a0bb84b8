"""An archive that is signed, packed, and replicated to Walrus."""

from alembic import op

revision = "0006"
down_revision = "0005"

SIGNING = """
ALTER TABLE root_secret ADD signing_key bytea, ADD replica_key bytea;

CREATE TABLE key_files (name text PRIMARY KEY);
INSERT INTO key_files SELECT DISTINCT key_file FROM segments WHERE key_file IS NOT NULL;

ALTER TABLE segments DROP key_file, ADD is_old boolean NOT NULL DEFAULT true;
ALTER TABLE segments ALTER is_old SET DEFAULT false;
"""

PACKING = """
CREATE INDEX key_places_by_file ON key_places (file);

CREATE TABLE audited_objects (
    name text COLLATE "C" PRIMARY KEY,
    version text NOT NULL,
    first_entry bigint,
    past_entry bigint,
    audited_at timestamptz NOT NULL DEFAULT now()
);
"""

REPLICAS = """
CREATE TABLE replicas (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    master_key_id bytea NOT NULL,
    begun_at timestamptz NOT NULL DEFAULT now(),
    caught_up_at timestamptz,
    is_incomplete boolean NOT NULL DEFAULT false
);

CREATE TABLE replica_blobs (
    replica_id bigint REFERENCES replicas ON DELETE CASCADE,
    number bigint,
    blob_id text NOT NULL,
    digest bytea NOT NULL,
    end_epoch bigint NOT NULL,
    published_at timestamptz NOT NULL DEFAULT now(),
    is_read_back boolean NOT NULL DEFAULT false,
    PRIMARY KEY (replica_id, number)
);

CREATE TABLE replica_objects (
    name text PRIMARY KEY,
    is_read_back boolean NOT NULL DEFAULT false
);
"""


def upgrade() -> None:
    op.execute(SIGNING)
    op.execute(PACKING)
    op.execute(REPLICAS)
