"""Sign-ins that can end, keys that know their maker, suspensions, and each owner's size."""

from alembic import op

revision = "0002"
down_revision = "0001"

TABLES = """
ALTER TABLE users ADD stored_bytes bigint NOT NULL DEFAULT 0;
UPDATE users SET stored_bytes = counted.size
FROM (SELECT user_id, sum(length(ciphertext) + octet_length(CAST(metadata AS text)) + 512) AS size
      FROM memories GROUP BY user_id) counted
WHERE id = user_id;

ALTER TABLE api_keys ADD made_with text;
CREATE INDEX api_keys_by_maker ON api_keys (made_with) WHERE made_with IS NOT NULL;
DROP INDEX api_keys_by_owner;
CREATE INDEX api_keys_by_owner ON api_keys (owner_pubkey, (revoked_at IS NOT NULL), created_at, id);

CREATE TABLE sign_ins (id uuid PRIMARY KEY, expires_at timestamptz NOT NULL);
CREATE INDEX sign_ins_by_expiry ON sign_ins (expires_at);

CREATE TABLE suspensions (
    id uuid PRIMARY KEY,
    owner_pubkey text NOT NULL,
    suspended_at timestamptz NOT NULL DEFAULT now(),
    lifted_at timestamptz,
    archived boolean NOT NULL DEFAULT false
);
CREATE INDEX suspensions_in_force ON suspensions (owner_pubkey) WHERE lifted_at IS NULL;
CREATE INDEX suspensions_to_archive ON suspensions (id) WHERE NOT archived;
"""

ACCESS = """
-- Why a request may not go on, as an SQLSTATE of our own; or null if it may. It names an API key or
-- a sign-in. A session keeps the plans, which must not be the scans that suit small tables.
CREATE FUNCTION access_refusal(owner text, key_id text, sign_in_id uuid) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    IF NOT (EXISTS (SELECT FROM api_keys WHERE id = key_id AND revoked_at IS NULL)
            OR EXISTS (SELECT FROM sign_ins WHERE id = sign_in_id)) THEN
        RETURN 'ML401';
    ELSIF EXISTS (SELECT FROM suspensions WHERE owner_pubkey = owner AND lifted_at IS NULL) THEN
        RETURN 'ML403';
    END IF;
    RETURN NULL;
END $$;

-- Fails the transaction if access has ended, and otherwise keeps it from ending until the commit.
-- It is a function so that the check gets a new snapshot, taken once the lock is held.
CREATE FUNCTION hold_access(owner text, key_id text, sign_in_id uuid) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    refusal text;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('moorlog access'), hashtext(owner));
    SELECT access_refusal(owner, key_id, sign_in_id) INTO refusal;
    IF refusal IS NOT NULL THEN
        RAISE USING ERRCODE = refusal, MESSAGE = 'access ended while the request was open';
    END IF;
    RETURN true;
END $$;
"""


def upgrade() -> None:
    op.execute(TABLES)
    op.execute(ACCESS)
