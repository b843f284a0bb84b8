"""Ending access, each owner's size, and tenants."""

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

TENANTS = """
CREATE TABLE tenants (
    id text PRIMARY KEY,
    label text NOT NULL,
    namespace bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    max_users bigint NOT NULL,
    max_bytes bigint,
    changed_at timestamptz NOT NULL DEFAULT now(),
    user_count bigint NOT NULL DEFAULT 0,
    counted_bytes bigint NOT NULL DEFAULT 0,
    archived boolean NOT NULL DEFAULT false
);
CREATE INDEX tenants_by_label ON tenants (label);
CREATE INDEX tenants_with_byte_cap ON tenants (id) WHERE max_bytes IS NOT NULL;
CREATE INDEX tenants_to_archive ON tenants (id) WHERE NOT archived;

CREATE TABLE names (
    owner_pubkey text PRIMARY KEY,
    tenant_id text NOT NULL,
    encrypted bytea NOT NULL,
    archived boolean NOT NULL DEFAULT false
);
CREATE INDEX names_by_tenant ON names (tenant_id, owner_pubkey);
CREATE INDEX names_to_archive ON names (owner_pubkey) WHERE NOT archived;

-- Adds what a statement stored to its tenants' counts, and holds a caller to their tenant's cap.
-- A count is one row, for which all the tenant's writes queue. So only a tenant with a cap has one.
CREATE FUNCTION count_bytes() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    grown record;
    is_over boolean;
BEGIN
    IF NOT EXISTS (SELECT FROM tenants WHERE max_bytes IS NOT NULL) THEN
        RETURN NULL;
    END IF;
    FOR grown IN
        SELECT (SELECT tenant_id FROM names WHERE owner_pubkey = owner) AS tenant_id,
               sum(size) AS size
        FROM (SELECT owner_pubkey, stored_bytes FROM new_users
              UNION ALL SELECT owner_pubkey, -stored_bytes FROM old_users) changed (owner, size)
        GROUP BY 1 HAVING sum(size) <> 0 ORDER BY 1
    LOOP
        UPDATE tenants SET counted_bytes = counted_bytes + grown.size
        WHERE id = grown.tenant_id AND max_bytes IS NOT NULL
        RETURNING counted_bytes > max_bytes INTO is_over;
        IF is_over AND grown.size > 0 AND current_setting('moorlog.has_caller', true) = 'on' THEN
            RAISE USING ERRCODE = 'ML413', MESSAGE = 'the tenant is over its cap on bytes';
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER users_count_bytes AFTER UPDATE ON users
REFERENCING OLD TABLE AS old_users NEW TABLE AS new_users
FOR EACH STATEMENT EXECUTE FUNCTION count_bytes();
"""

ACCESS = """
-- Why a request may not go on, as an SQLSTATE of our own; or null if it may. It names an API key, a
-- sign-in, or both. A session keeps the plans, which must not be the scans that suit small tables.
CREATE FUNCTION access_refusal(owner text, key_id text, sign_in_id uuid) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
DECLARE
    holder text;
    tenant text;
BEGIN
    SELECT (SELECT owner_pubkey FROM api_keys WHERE id = key_id AND revoked_at IS NULL),
           (SELECT tenant_id FROM names WHERE owner_pubkey = owner)
    INTO holder, tenant;
    IF holder IS NULL AND (key_id IS NOT NULL OR sign_in_id IS NULL) THEN
        RETURN 'ML401';
    ELSIF sign_in_id IS NOT NULL AND NOT EXISTS (SELECT FROM sign_ins WHERE id = sign_in_id) THEN
        RETURN 'ML401';
    ELSIF EXISTS (SELECT FROM suspensions
                  WHERE owner_pubkey IN (owner, holder, tenant) AND lifted_at IS NULL) THEN
        RETURN 'ML403';
    END IF;
    RETURN NULL;
END $$;

-- Fails the transaction if access has ended, and otherwise keeps it from ending until the commit.
-- It is a function so that the check gets a new snapshot, taken once the locks are held.
CREATE FUNCTION hold_access(owner text, key_id text, sign_in_id uuid) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    refusal text;
BEGIN
    -- Only a caller is held to a tenant's cap on bytes. An import or a restore is not.
    PERFORM set_config('moorlog.has_caller', 'on', true),
            pg_advisory_xact_lock_shared(hashtext('moorlog access'), hashtext(owner)),
            pg_advisory_xact_lock_shared(hashtext('moorlog access'), hashtext(coalesce(
                (SELECT tenant_id FROM names WHERE owner_pubkey = owner),
                (SELECT owner_pubkey FROM api_keys WHERE id = key_id))));
    SELECT access_refusal(owner, key_id, sign_in_id) INTO refusal;
    IF refusal IS NOT NULL THEN
        RAISE USING ERRCODE = refusal, MESSAGE = 'access ended while the request was open';
    END IF;
    RETURN true;
END $$;
"""


def upgrade() -> None:
    op.execute(TABLES)
    op.execute(TENANTS)
    op.execute(ACCESS)
