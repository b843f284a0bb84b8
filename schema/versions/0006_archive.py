"""An archive that is signed."""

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


def upgrade() -> None:
    op.execute(SIGNING)
