SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.access_refusal(owner text, key_id text, sign_in_id uuid) RETURNS text
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION public.count_bytes() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION public.hold_access(owner text, key_id text, sign_in_id uuid) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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
CREATE FUNCTION public.is_restoring(table_oid oid) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT coalesce(current_setting('moorlog.restoring', true) = 'on', false)
       AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = table_oid), 'USAGE')
$$;
CREATE FUNCTION public.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    IF NOT is_restoring(TG_RELID) THEN
        RAISE restrict_violation USING MESSAGE = 'memories is append-only: no ' || TG_OP;
    END IF;
    RETURN NULL;
END $$;
CREATE FUNCTION public.refuse_gap() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    has_gap boolean;
    has_stale_key boolean;
BEGIN
    -- The indices of a log are unique, so a span with as many rows as indices has no gap inside.
    SELECT bool_or(last - first >= count OR first > 0 AND (
               SELECT true FROM public.memories
               WHERE user_id = log.user_id AND leaf_index = first - 1) IS NULL),
           bool_or(other_key <> one_key OR (
               SELECT master_key_id FROM public.data_keys
               WHERE user_id = log.user_id AND id = one_key
           ) IS DISTINCT FROM (SELECT master_key_id FROM public.root_secret WHERE only_row))
    INTO has_gap, has_stale_key
    FROM (SELECT user_id, min(leaf_index), max(leaf_index), count(*),
                 min(data_key_id), max(data_key_id)
          FROM added GROUP BY user_id) log (user_id, first, last, count, one_key, other_key);
    IF has_gap AND NOT public.is_restoring(TG_RELID) THEN
        RAISE check_violation USING MESSAGE = 'a log has no gaps: this insert would leave one';
    ELSIF has_stale_key AND NOT public.is_restoring(TG_RELID) THEN
        RAISE foreign_key_violation USING MESSAGE = 'a new memory needs a current data key';
    END IF;
    RETURN NULL;
END $$;
CREATE FUNCTION public.refuse_key_loss() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
BEGIN
    IF NOT is_restoring(TG_RELID) THEN
        RAISE restrict_violation USING MESSAGE = 'memories depend on data_keys: no ' || TG_OP;
    END IF;
    RETURN NULL;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alarms (
    name text NOT NULL,
    detail text NOT NULL,
    failures integer DEFAULT 1 NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL,
    retry_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.api_keys (
    id text NOT NULL,
    owner_pubkey text NOT NULL,
    digest bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    revoked_at timestamp with time zone,
    archived boolean DEFAULT false NOT NULL,
    made_with text,
    can_erase boolean DEFAULT false NOT NULL
);
CREATE TABLE public.appends (
    user_id uuid NOT NULL,
    from_count bigint NOT NULL,
    to_count bigint NOT NULL,
    size bigint NOT NULL,
    written_at timestamp with time zone DEFAULT now() NOT NULL,
    archived boolean DEFAULT false NOT NULL
)
WITH (vacuum_truncate=off);
CREATE TABLE public.attempts (
    signature text NOT NULL,
    state text DEFAULT 'pending'::text NOT NULL,
    transaction bytea,
    last_valid_block_height bigint NOT NULL,
    batch_ids uuid[] NOT NULL,
    payer text NOT NULL,
    fee bigint NOT NULL,
    rent bigint NOT NULL,
    error text,
    signed_at timestamp with time zone DEFAULT now() NOT NULL,
    sent_at timestamp with time zone DEFAULT now() NOT NULL,
    not_before timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT attempts_state CHECK ((state = ANY (ARRAY['pending'::text, 'finalized'::text, 'failed'::text, 'refused'::text, 'expired'::text])))
)
WITH (autovacuum_vacuum_threshold='50000', autovacuum_vacuum_scale_factor='0.01', vacuum_index_cleanup='on');
ALTER TABLE ONLY public.attempts ALTER COLUMN transaction SET STORAGE EXTERNAL;
CREATE TABLE public.audited_objects (
    name text NOT NULL COLLATE pg_catalog."C",
    version text NOT NULL,
    first_entry bigint,
    past_entry bigint,
    audited_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.batches (
    id uuid GENERATED ALWAYS AS ((encode(SUBSTRING(sha256(((uuid_send(user_id) || int8send(from_count)) || int8send(to_count))) FROM 1 FOR 16), 'hex'::text))::uuid) STORED NOT NULL,
    user_id uuid NOT NULL,
    from_count bigint NOT NULL,
    to_count bigint NOT NULL,
    follows bigint GENERATED ALWAYS AS (NULLIF(from_count, 0)) STORED,
    merkle_root bytea NOT NULL,
    state text DEFAULT 'sealed'::text NOT NULL,
    tx_signature text,
    slot bigint,
    failures integer DEFAULT 0 NOT NULL,
    expiries integer DEFAULT 0 NOT NULL,
    last_error text,
    not_before timestamp with time zone DEFAULT now() NOT NULL,
    sealed_at timestamp with time zone DEFAULT now() NOT NULL,
    archived boolean DEFAULT false NOT NULL,
    CONSTRAINT batches_range CHECK (((0 <= from_count) AND (from_count < to_count))),
    CONSTRAINT batches_state CHECK ((state = ANY (ARRAY['sealed'::text, 'submitted'::text, 'confirmed'::text, 'finalized'::text])))
)
WITH (autovacuum_vacuum_threshold='50000', autovacuum_vacuum_scale_factor='0.01', vacuum_index_cleanup='on');
ALTER TABLE ONLY public.batches ALTER COLUMN user_id SET (n_distinct=-0.01);
CREATE TABLE public.begun_key_files (
    name text NOT NULL,
    begun_at timestamp with time zone DEFAULT now() NOT NULL
)
WITH (vacuum_truncate=off);
CREATE TABLE public.data_keys (
    user_id uuid NOT NULL,
    id bigint NOT NULL,
    master_key_id bytea NOT NULL,
    wrapped bytea NOT NULL,
    checksum bigint NOT NULL,
    archived boolean DEFAULT false NOT NULL
);
CREATE TABLE public.deployment (
    only_row boolean DEFAULT true NOT NULL,
    genesis_hash text NOT NULL,
    program_id text NOT NULL,
    registry text NOT NULL,
    v1_refused_at timestamp with time zone,
    CONSTRAINT deployment_has_one_row CHECK (only_row)
);
CREATE TABLE public.earlier_batches (
    user_id uuid NOT NULL,
    registry_number integer NOT NULL,
    from_count bigint NOT NULL,
    to_count bigint NOT NULL,
    merkle_root bytea NOT NULL,
    tx_signature text,
    slot bigint,
    archived boolean NOT NULL
);
CREATE TABLE public.earlier_registries (
    number integer NOT NULL,
    genesis_hash text NOT NULL,
    program_id text NOT NULL,
    registry text NOT NULL
);
CREATE TABLE public.embeddings (
    user_id uuid NOT NULL,
    model bytea NOT NULL,
    leaf_hash bytea NOT NULL,
    sealed bytea NOT NULL
);
CREATE TABLE public.erasure_orders (
    id bigint NOT NULL,
    user_id uuid NOT NULL,
    record bytea NOT NULL,
    leaves bytea NOT NULL,
    erases_name boolean NOT NULL,
    signature bytea NOT NULL,
    is_record_archived boolean DEFAULT false NOT NULL,
    ordered_at timestamp with time zone DEFAULT now() NOT NULL,
    last_error text
)
WITH (vacuum_truncate=off);
ALTER TABLE public.erasure_orders ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.erasure_orders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.key_files (
    name text NOT NULL
);
CREATE TABLE public.key_places (
    user_id uuid NOT NULL,
    from_count bigint NOT NULL,
    to_count bigint NOT NULL,
    file text NOT NULL
);
CREATE TABLE public.ledger (
    only_row boolean DEFAULT true NOT NULL,
    oldest_map bigint DEFAULT 0 NOT NULL,
    CONSTRAINT ledger_has_one_row CHECK (only_row)
);
CREATE TABLE public.ledger_batches (
    from_count bigint NOT NULL,
    to_count bigint NOT NULL,
    merkle_root bytea NOT NULL,
    state text DEFAULT 'sealed'::text NOT NULL,
    tx_signature text,
    slot bigint,
    failures integer DEFAULT 0 NOT NULL,
    expiries integer DEFAULT 0 NOT NULL,
    last_error text,
    not_before timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT ledger_batches_state CHECK ((state = ANY (ARRAY['sealed'::text, 'submitted'::text, 'confirmed'::text, 'finalized'::text])))
);
CREATE TABLE public.ledger_entries (
    "position" bigint NOT NULL,
    to_count bigint,
    user_id uuid,
    entry bytea NOT NULL,
    consistency bytea NOT NULL
);
CREATE TABLE public.ledger_map (
    since bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    slots bytea NOT NULL
);
CREATE TABLE public.ledger_queue (
    user_id uuid NOT NULL,
    checksum bigint NOT NULL,
    queued_at timestamp with time zone DEFAULT now() NOT NULL,
    entry bytea NOT NULL,
    consistency bytea NOT NULL,
    follows bytea NOT NULL
);
CREATE TABLE public.logs (
    user_id uuid NOT NULL,
    folded_count bigint DEFAULT 0 NOT NULL,
    sealed_count bigint DEFAULT 0 NOT NULL,
    frontier bytea DEFAULT '\x'::bytea NOT NULL,
    merkle_root bytea DEFAULT sha256('\x'::bytea) NOT NULL,
    stall text,
    stall_reason text,
    CONSTRAINT logs_seal_what_is_archived CHECK (((sealed_count >= 0) AND (sealed_count <= folded_count))),
    CONSTRAINT logs_stall CHECK ((stall = ANY (ARRAY['diverged'::text, 'damaged'::text])))
)
WITH (autovacuum_vacuum_threshold='50000', autovacuum_vacuum_scale_factor='0.01', vacuum_index_cleanup='on');
CREATE TABLE public.memories (
    user_id uuid NOT NULL,
    leaf_index bigint NOT NULL,
    data_key_id bigint NOT NULL,
    checksum bigint NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    leaf_hash bytea NOT NULL,
    iv bytea NOT NULL,
    request_key bytea,
    metadata jsonb NOT NULL,
    ciphertext bytea NOT NULL,
    version smallint DEFAULT 2 NOT NULL,
    is_record boolean DEFAULT false NOT NULL,
    wrapped_key bytea,
    erased_by bytea,
    space_digest bytea,
    key_digest bytea,
    supersedes text[],
    CONSTRAINT memories_shape CHECK (((leaf_index >= 0) AND (length(leaf_hash) = 32) AND (length(iv) = 12)))
);
ALTER TABLE ONLY public.memories ALTER COLUMN user_id SET (n_distinct=-0.01);
ALTER TABLE ONLY public.memories ALTER COLUMN ciphertext SET STORAGE EXTERNAL;
CREATE TABLE public.moves (
    id bigint NOT NULL,
    user_id uuid NOT NULL,
    leaf_hash bytea,
    from_index bigint NOT NULL,
    to_index bigint,
    moved_at timestamp with time zone DEFAULT now() NOT NULL,
    reported boolean DEFAULT false NOT NULL
);
ALTER TABLE public.moves ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.moves_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.names (
    owner_pubkey text NOT NULL,
    tenant_id text NOT NULL,
    encrypted bytea,
    archived boolean DEFAULT false NOT NULL
);
CREATE UNLOGGED TABLE public.rate_limits (
    caller text NOT NULL,
    booked_until timestamp with time zone NOT NULL
);
CREATE TABLE public.replica_blobs (
    replica_id bigint NOT NULL,
    number bigint NOT NULL,
    blob_id text NOT NULL,
    digest bytea NOT NULL,
    end_epoch bigint NOT NULL,
    published_at timestamp with time zone DEFAULT now() NOT NULL,
    is_read_back boolean DEFAULT false NOT NULL
);
CREATE TABLE public.replica_objects (
    name text NOT NULL,
    is_read_back boolean DEFAULT false NOT NULL
);
CREATE TABLE public.replicas (
    id bigint NOT NULL,
    master_key_id bytea NOT NULL,
    begun_at timestamp with time zone DEFAULT now() NOT NULL,
    caught_up_at timestamp with time zone,
    is_incomplete boolean DEFAULT false NOT NULL
);
ALTER TABLE public.replicas ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.replicas_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.root_secret (
    only_row boolean DEFAULT true NOT NULL,
    master_key_id bytea NOT NULL,
    wrapped bytea NOT NULL,
    archive_public_key bytea NOT NULL,
    has_archived_erasure_key boolean DEFAULT false NOT NULL,
    signing_key bytea,
    replica_key bytea,
    CONSTRAINT root_secret_has_one_row CHECK (only_row)
);
CREATE TABLE public.segments (
    name text NOT NULL,
    user_ids uuid[] NOT NULL,
    from_counts bigint[] NOT NULL,
    to_counts bigint[] NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    is_old boolean DEFAULT false NOT NULL
);
CREATE TABLE public.set_aside (
    id bigint NOT NULL,
    user_id uuid NOT NULL,
    leaf_hash bytea,
    contents jsonb NOT NULL,
    set_aside_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.set_aside ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.set_aside_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.sign_ins (
    id uuid NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.sign_ups (
    owner_pubkey text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.spent_challenges (
    nonce text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.suspensions (
    id uuid NOT NULL,
    owner_pubkey text NOT NULL,
    suspended_at timestamp with time zone DEFAULT now() NOT NULL,
    lifted_at timestamp with time zone,
    archived boolean DEFAULT false NOT NULL
);
CREATE TABLE public.tallies (
    name text NOT NULL,
    label text NOT NULL,
    value double precision NOT NULL
);
CREATE TABLE public.tenants (
    id text NOT NULL,
    label text NOT NULL,
    namespace bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    max_users bigint NOT NULL,
    max_bytes bigint,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    user_count bigint DEFAULT 0 NOT NULL,
    counted_bytes bigint DEFAULT 0 NOT NULL,
    archived boolean DEFAULT false NOT NULL
);
CREATE TABLE public.tiles (
    user_id uuid NOT NULL,
    level integer NOT NULL,
    "position" bigint NOT NULL,
    hashes bytea NOT NULL
);
CREATE TABLE public.users (
    id uuid NOT NULL,
    owner_pubkey text NOT NULL,
    leaf_count bigint DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    stored_bytes bigint DEFAULT 0 NOT NULL,
    old_count bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='90');
CREATE TABLE public.written_off (
    segment text NOT NULL
);
INSERT INTO public.alembic_version VALUES ('0006');
INSERT INTO public.api_keys VALUES ('b098a60f8fe16a2b', 'tenant:d4d45b29fd72c60b', '\x2699f8947179202d3adb9a01c410e73fa792d5ede94806e9ea761fe6eb9e46e0', '2026-12-31 14:08:07.609091+00', NULL, true, NULL, false);
INSERT INTO public.api_keys VALUES ('3a966bb3a557b9dd', '7hcoES7zwUPv25C7oPZgAEVBVRSmjhtXMD3BaoJdr9kN', '\xa5322c5715dd06279e0ef8d1b2343a299013ccd9808ec31fba083057d4f2423a', '2026-12-31 14:08:08.686587+00', NULL, true, NULL, true);
INSERT INTO public.attempts VALUES ('2N7WNQeXG5LrfN3NbXoTTbjKMYH1ToYZ2uQHvue9TUgxXwF3wYEgk8ymfGngDwsote8AzWrCcTtbvEaP6hxUoKpY', 'finalized', NULL, 7099, '{300e532a-104a-f112-7018-087605afee25}', 'B1EtmuSe7ypQMc1Y7nn3pxUoYxTDYBA4Tj1aAc4W971s', 5004, 0, NULL, '2026-12-31 14:08:07.942285+00', '2026-12-31 14:08:07.954523+00', '2026-12-31 14:08:08.201006+00');
INSERT INTO public.attempts VALUES ('4Z5tqHggwKDFPadoJ9vEvP7MVgRTwGQGsDGXiHUVKuzxocohXT9H5iqKfyN9LXn6Xf4CxkLS3QwoyCKMHggppLE6', 'finalized', NULL, 7145, '{50ab2b9b-a3dc-6286-3343-147129fc73b1}', 'B1EtmuSe7ypQMc1Y7nn3pxUoYxTDYBA4Tj1aAc4W971s', 5005, 0, NULL, '2026-12-31 14:08:08.856086+00', '2026-12-31 14:08:08.870449+00', '2026-12-31 14:08:09.120504+00');
INSERT INTO public.attempts VALUES ('5G3jbNMw4a5u2y1dWuMbJPhwbMahkKZd6Kn4uYGC877uBoMsDCtdn1wgRCYJxQ8zDCyb1ymynWq977xD7rnHdtkU', 'finalized', NULL, 7199, '{bb20e375-f23b-02f9-8dc5-25c13c33c623}', 'B1EtmuSe7ypQMc1Y7nn3pxUoYxTDYBA4Tj1aAc4W971s', 5005, 0, NULL, '2026-12-31 14:08:09.944773+00', '2026-12-31 14:08:09.962094+00', '2026-12-31 14:08:10.211158+00');
INSERT INTO public.batches VALUES (DEFAULT, '126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 0, 3, DEFAULT, '\x7f7457038cd52e8f6e70e51f6249c398dff3a5500c34b8c62f2356740cae3758', 'finalized', '2N7WNQeXG5LrfN3NbXoTTbjKMYH1ToYZ2uQHvue9TUgxXwF3wYEgk8ymfGngDwsote8AzWrCcTtbvEaP6hxUoKpY', 1001100, 0, 0, NULL, '2026-12-31 14:08:27.898455+00', '2026-12-31 14:08:07.846473+00', true);
INSERT INTO public.batches VALUES (DEFAULT, '5f48b2a4-128d-6a50-d546-e568e5326ee5', 0, 16, DEFAULT, '\xcacf9b06aa4f1e9064f0faf2fe3f24fb3cab7f7cd350bbc5f01affc027ff80a8', 'finalized', '2N7WNQeXG5LrfN3NbXoTTbjKMYH1ToYZ2uQHvue9TUgxXwF3wYEgk8ymfGngDwsote8AzWrCcTtbvEaP6hxUoKpY', 1001100, 0, 0, NULL, '2026-12-31 14:08:27.898455+00', '2026-12-31 14:08:07.846473+00', true);
INSERT INTO public.batches VALUES (DEFAULT, '5f48b2a4-128d-6a50-d546-e568e5326ee5', 16, 17, DEFAULT, '\x0ec9bc15b9d0f9869f4933f66cf267eab2cfe370c939489848c3d3cbf2e7ebcb', 'finalized', '4Z5tqHggwKDFPadoJ9vEvP7MVgRTwGQGsDGXiHUVKuzxocohXT9H5iqKfyN9LXn6Xf4CxkLS3QwoyCKMHggppLE6', 1001146, 0, 0, NULL, '2026-12-31 14:08:28.819172+00', '2026-12-31 14:08:08.78601+00', true);
INSERT INTO public.batches VALUES (DEFAULT, '126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 3, 4, DEFAULT, '\xccf1cec517b5bba66ca5c2d5fd8486c9ddf231f9c5f37cb2b79aec327fd0c843', 'finalized', '5G3jbNMw4a5u2y1dWuMbJPhwbMahkKZd6Kn4uYGC877uBoMsDCtdn1wgRCYJxQ8zDCyb1ymynWq977xD7rnHdtkU', 1001200, 0, 0, NULL, '2026-12-31 14:08:29.909125+00', '2026-12-31 14:08:09.868488+00', true);
INSERT INTO public.data_keys VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 8501460266068224094, '\xc2c36ed3e692b249', '\x855de968baef6ac59b518cd654263844aa2b293e962af4eb8e065ed1c593a6e20c887e4b51bd82eab4cf2b9ba740ef12447fd462f3b234829b026553', 8783344564706348343, true);
INSERT INTO public.data_keys VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 7486946558867462364, '\xc2c36ed3e692b249', '\x470d03c806f2eb3aef3019d0338918d5cd412477ef77deea8405c7d3378cf3727987b83269cc2b9204172a09e2a3ada3d9ec2faf68dfc8ff619038b4', 7557987375351231332, true);
INSERT INTO public.deployment VALUES (true, 'BDZFHtutdvWLixbSBLhKMCxAjiLsWdWCumvwjxk2AYH6', 'Moor1ogCommitment11111111111111111111111111', 'DsAPpvzyqJFRh4nRV1VKpW2MtF6Sju4wZ1mAk9pTtyCo', NULL);
INSERT INTO public.key_files VALUES ('keys/2026/12/31/140807.784252.pack-6083dc2e698867a7c77374c72ae2207af3daa155b1e767aedda338442f1e01a3');
INSERT INTO public.key_files VALUES ('keys/2026/12/31/140809.794139-221f589ae53184a40ce3007bdd7a0c84779c48b0bcf8b00e0753f0d5f18a6882');
INSERT INTO public.key_places VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 0, 17, 'keys/2026/12/31/140807.784252.pack-6083dc2e698867a7c77374c72ae2207af3daa155b1e767aedda338442f1e01a3');
INSERT INTO public.key_places VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 0, 3, 'keys/2026/12/31/140807.784252.pack-6083dc2e698867a7c77374c72ae2207af3daa155b1e767aedda338442f1e01a3');
INSERT INTO public.key_places VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', -1, 0, 'keys/2026/12/31/140807.784252.pack-6083dc2e698867a7c77374c72ae2207af3daa155b1e767aedda338442f1e01a3');
INSERT INTO public.key_places VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 3, 4, 'keys/2026/12/31/140809.794139-221f589ae53184a40ce3007bdd7a0c84779c48b0bcf8b00e0753f0d5f18a6882');
INSERT INTO public.ledger VALUES (true, 0);
INSERT INTO public.ledger_batches VALUES (0, 3, '\x300e532a104af1127018087605afee25e51b4bddf0cc65ae089f844cbcb0af16', 'finalized', '2N7WNQeXG5LrfN3NbXoTTbjKMYH1ToYZ2uQHvue9TUgxXwF3wYEgk8ymfGngDwsote8AzWrCcTtbvEaP6hxUoKpY', 1001100, 0, 0, NULL, '2026-12-31 14:08:27.898455+00');
INSERT INTO public.ledger_batches VALUES (3, 5, '\x50ab2b9ba3dc62863343147129fc73b1de74dfc2b021ea3631df10be79164c60', 'finalized', '4Z5tqHggwKDFPadoJ9vEvP7MVgRTwGQGsDGXiHUVKuzxocohXT9H5iqKfyN9LXn6Xf4CxkLS3QwoyCKMHggppLE6', 1001146, 0, 0, NULL, '2026-12-31 14:08:28.819172+00');
INSERT INTO public.ledger_batches VALUES (5, 7, '\xbb20e375f23b02f98dc525c13c33c6237b077cd8a25eba01a10ad84e47559849', 'finalized', '5G3jbNMw4a5u2y1dWuMbJPhwbMahkKZd6Kn4uYGC877uBoMsDCtdn1wgRCYJxQ8zDCyb1ymynWq977xD7rnHdtkU', 1001200, 0, 0, NULL, '2026-12-31 14:08:29.909125+00');
INSERT INTO public.ledger_entries VALUES (0, 3, '126d9c99-c6d5-00f1-0af8-35e3970ce4dd', '\x012ee4b77698e02b179466af3094e68836c0971ebb5f064698beee78a1933da8ab00000000000000037f7457038cd52e8f6e70e51f6249c398dff3a5500c34b8c62f2356740cae3758', '\x');
INSERT INTO public.ledger_entries VALUES (1, 16, '5f48b2a4-128d-6a50-d546-e568e5326ee5', '\x01332a5319922d500010719841fcfb361e586a8162e777a600e9aaf46829b0e1830000000000000010cacf9b06aa4f1e9064f0faf2fe3f24fb3cab7f7cd350bbc5f01affc027ff80a8', '\x');
INSERT INTO public.ledger_entries VALUES (2, NULL, NULL, '\x0213b243989a5ea88707e0e8a7663aad8dbe85541d3b88a987d172c9280a480bcb', '\x');
INSERT INTO public.ledger_entries VALUES (3, 17, '5f48b2a4-128d-6a50-d546-e568e5326ee5', '\x01332a5319922d500010719841fcfb361e586a8162e777a600e9aaf46829b0e18300000000000000110ec9bc15b9d0f9869f4933f66cf267eab2cfe370c939489848c3d3cbf2e7ebcb', '\xc211675273d8848c2333d5c0ddaadbfe393afb1b5e2b847150e38882666e5834');
INSERT INTO public.ledger_entries VALUES (4, NULL, NULL, '\x029a3bd0d7750227b46b6ea797b46e14e5d232961f7cae0e925699ba86c15e20ab', '\x');
INSERT INTO public.ledger_entries VALUES (5, 4, '126d9c99-c6d5-00f1-0af8-35e3970ce4dd', '\x012ee4b77698e02b179466af3094e68836c0971ebb5f064698beee78a1933da8ab0000000000000004ccf1cec517b5bba66ca5c2d5fd8486c9ddf231f9c5f37cb2b79aec327fd0c843', '\x8f7ac3e925c348dedd6a1bfc3559fddf4374f24a5f032a03096c614b061f913c049d1e68fdc4d58503ea2efa10fe029027fd2d2666bf5e3d6bce834f14123876e5d4c42f4480af68fb16ee9b9648fdf70afa828eddf0584e33215fa2f0d0d043');
INSERT INTO public.ledger_entries VALUES (6, NULL, NULL, '\x02febaa83afbb2b1595946769ecd9bc75af6158a175f72e05033fd85b46eac6a5e', '\x');
INSERT INTO public.ledger_map VALUES (0, '', '\xdc0010c400c400c449012ee4b77698e02b179466af3094e68836c0971ebb5f064698beee78a1933da8ab00000000000000037f7457038cd52e8f6e70e51f6249c398dff3a5500c34b8c62f2356740cae3758c44901332a5319922d500010719841fcfb361e586a8162e777a600e9aaf46829b0e1830000000000000010cacf9b06aa4f1e9064f0faf2fe3f24fb3cab7f7cd350bbc5f01affc027ff80a8c400c400c400c400c400c400c400c400c400c400c400c400');
INSERT INTO public.ledger_map VALUES (3, '', '\xdc0010c400c400c449012ee4b77698e02b179466af3094e68836c0971ebb5f064698beee78a1933da8ab00000000000000037f7457038cd52e8f6e70e51f6249c398dff3a5500c34b8c62f2356740cae3758c44901332a5319922d500010719841fcfb361e586a8162e777a600e9aaf46829b0e18300000000000000110ec9bc15b9d0f9869f4933f66cf267eab2cfe370c939489848c3d3cbf2e7ebcbc400c400c400c400c400c400c400c400c400c400c400c400');
INSERT INTO public.ledger_map VALUES (5, '', '\xdc0010c400c400c449012ee4b77698e02b179466af3094e68836c0971ebb5f064698beee78a1933da8ab0000000000000004ccf1cec517b5bba66ca5c2d5fd8486c9ddf231f9c5f37cb2b79aec327fd0c843c44901332a5319922d500010719841fcfb361e586a8162e777a600e9aaf46829b0e18300000000000000110ec9bc15b9d0f9869f4933f66cf267eab2cfe370c939489848c3d3cbf2e7ebcbc400c400c400c400c400c400c400c400c400c400c400c400');
INSERT INTO public.logs VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 17, 17, '\xcacf9b06aa4f1e9064f0faf2fe3f24fb3cab7f7cd350bbc5f01affc027ff80a8c211675273d8848c2333d5c0ddaadbfe393afb1b5e2b847150e38882666e5834', '\x0ec9bc15b9d0f9869f4933f66cf267eab2cfe370c939489848c3d3cbf2e7ebcb', NULL, NULL);
INSERT INTO public.logs VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 4, 4, '\xccf1cec517b5bba66ca5c2d5fd8486c9ddf231f9c5f37cb2b79aec327fd0c843', '\xccf1cec517b5bba66ca5c2d5fd8486c9ddf231f9c5f37cb2b79aec327fd0c843', NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 0, 8501460266068224094, -1269328780080338782, '2026-12-31 14:08:07.630087+00', '\x49ad4d73dde1befb641e2c5673005f25806ebb28edd98ccb31ef44e9bb40458e', '\x49ad4d73dde1befb641e2c56', NULL, '{}', '\x124245294a9362e90743b9666ef468ea5fbd462d6c6e52dc70448834fadee1133a1d56ee8c05cee3d16a02cb226d7d1d3b206b5f2205a14e3e671ec67724f550104f78ef76109a3d278c40044649feda', 2, false, '\x6c98ef2b93222615df626fe0f950d5802decd3d86fbf87036f0bae9699b7357f156a3ea77f2be6d497d6977df2b793ee378ca6b7', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 1, 8501460266068224094, -2383508772530050944, '2026-12-31 14:08:07.633964+00', '\x0c3cd14b714cc87e9197fe9c0bbb3f362b33dd278418f00d256a114c9f41f117', '\x0c3cd14b714cc87e9197fe9c', NULL, '{}', '\xb7c5cd2dc764f9c7bf969c17b998b16f9f7f377fe3551a0464ba6d2d97382879ffb32a4ad59c2e36ed44a6fd449ee183f837b48d5d7136587bbaa04cf8cd7a59c1c5f61de81e9fa57658958c4a8ae113', 2, false, '\x6fedb1965ad2860192329eedd66f442b35f484865bbe40f8d09e17929f56e836bdc7c2119db656927af264daac0dec9add6404fe', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 2, 8501460266068224094, -3922937001022423944, '2026-12-31 14:08:07.636026+00', '\x6020908e96e1ac9505c4559683b6fac0347c75313fd790b519fc3df534d5038a', '\x6020908e96e1ac9505c45596', NULL, '{}', '\x613b27693054938ed9f14aa160ff909e1cc95d98e890f949c4e0ef7a97bf032d6579ec1caf56c0f7ba7200a3749a09888b4a3f329f285ac3ded65125ef411f234de49a055d93bc659bd6c3abe0418a6f', 2, false, '\xa4fa144bb0bd45aaa74e79e0de3c548167e708bce411151beef7236a899cd277c354095ce779ac52c9ea99abf90cfc7746789f09', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 3, 8501460266068224094, 5870947746485314019, '2026-12-31 14:08:07.642024+00', '\x7b60d5775798ca65b0f84e5097efa910f354946b43a048179e798cc36b878b70', '\x7b60d5775798ca65b0f84e50', NULL, '{}', '\xd016be5314ebc4706db3edb0189522352f25da3a00bfba71e046446029fc3d770cea87aa56675263a19a33d916f2d923994ad86327f242b243ee76245e9870dcbaadd7f69cf1efd3b775b4e6eb72baae', 2, false, '\x9fbf09cc85601c1de1767430a378d16513ba0063d4470d33d4e0e806af4d27dd1b7cfa84194eb65836f0ab1c8b6fedeea49bf5cb', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 4, 8501460266068224094, -6590184064439405148, '2026-12-31 14:08:07.64562+00', '\x7e6ef8857482ba014fe13d4e7746bc5ef8d9198b2d3b4f70d3460882b546825d', '\x7e6ef8857482ba014fe13d4e', NULL, '{}', '\xcdce1dd5c23c1b13b8a38d96ee92938d1c3f4d20f8cd5a08171f974965737a06aa8159d21a3005b038dae051a25d63e1e0cc14c5ccb96eee92c2d663981068488a87e451af5a4c454e71a7082ca8aa2e', 2, false, '\xad2ac4dce98cbdd616acb289f075171d30e52428ec26a9d822ce3d6c037bdd236550f7199df710684aca38f021fa903dffa4a5dd', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 5, 8501460266068224094, -2760341538073784550, '2026-12-31 14:08:07.650172+00', '\x2015ef26553f81cf9c083667a4aba7650d382f6cc1c4084f1735ff6cb0cd41f9', '\x2015ef26553f81cf9c083667', NULL, '{}', '\xc222d4d45ecfcc49c804cb0be40ecef8b04ad30f04e70b5f7bafd2de68e379a03fa43e4694bff9808d18134fb60684c5a8d4ad2daf358f8611c77fc8725eb3fa41387aff8bc2a883f3f70dfd937bb40d', 2, false, '\xff7337670a4a7403f1b03e0bd6d405ba3ee360763cf77cecc5c57e5625deabf5fe2cbba3ac7b4bf593a72b71ff1a3b66761fb68f', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 6, 8501460266068224094, 6244541818776823754, '2026-12-31 14:08:07.655767+00', '\x2e9e92887d6c5a83ba6c93acc7247584801a6187d4e3ed3f7d37500b28dc8f12', '\x2e9e92887d6c5a83ba6c93ac', NULL, '{}', '\x1ce970df96e73cd5c8f5428e329abfe76d2dac1cdd0e3b7ae48d49700004f4cbcc9af9ca7e212aa4b7e6f162afed024f7b26aabfd2408727121bd5026a5227bc1aa8cf7acb28f9453fb8feabd2ddfc01', 2, false, '\xbe372c27092cccd51cc59b49a33d0ce09f4fa4177c13da81f272d25d41e92557505eeb1e2f2aa4f738c5dd5c43fa545d1abbe7db', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 7, 8501460266068224094, -4869556093270486943, '2026-12-31 14:08:07.664916+00', '\x916af5d99dc0abd54c8615cb024cd328cc3fc0e0bc687d5bff5a6227a22f6592', '\x916af5d99dc0abd54c8615cb', NULL, '{}', '\x5c51bd3a43db14bdb7710c4b7f892cce8ff0acf83e7d3055f511abc04062576360692de8aa82981d2a104d09cc0cadfe86df09e0156b28b4bf88aef88f6980a29ab2ea2a75fe32b12eab424d583e606c', 2, false, '\x8c249dc4c07502b1ee226fcfb5cafd374d5710e61cee5cdde9dbb0b9c05dd9facb2a444b2382ec79209210d5c53ae9bc92e8ef9d', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 8, 8501460266068224094, -658568906675363238, '2026-12-31 14:08:07.670066+00', '\x2f7d99f894e9c5bf2269eeee7e6da40ecb4a87122c73b0584122a1c4ad7ffd7d', '\x2f7d99f894e9c5bf2269eeee', NULL, '{}', '\x4d0791fc5fac53be562afd68aed346d9474ef9777325534cb8a7260b72bcdb81ca9981111c2eb5f669b0d0a0066b31e1a8d13cc7b41531d148ad2dee6efbf625ab88d6d6ed6f9c14b2d1ce17f257dc26', 2, false, '\xd1f5e01b9a1e5a47e862e41ee4b3346db5f13e97c79544504c6ee51276a8ee0c17da0b05d60a0403e8fa98194c4fdc297b641969', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 9, 8501460266068224094, -4499574247991872804, '2026-12-31 14:08:07.674015+00', '\xce467e36ccf64063b4599678da5a11383da810b4572e4be71af58cf3b28a8243', '\xce467e36ccf64063b4599678', NULL, '{}', '\x1beaa9871daa211bad5c3c08d262c1f8b309c6ec0ab37ebcaa06c1fbb63df34e5950a6fd515cdb6b723ce6b63c958ae423472a1225303a8e0c2986aa9b67446cce7d157c234405354093ac30f6cae718', 2, false, '\xa4e4028726e794159549826a66c5c47a6169a7b4a3e71c81ee7e6546cb9ab57fd0825a3f36db22b2e06ad7b14c753f11f9730344', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 10, 8501460266068224094, 1906924081562191157, '2026-12-31 14:08:07.677969+00', '\xc928af995bd8df992a0c5e32a02fd606c0b05feef2a418002a8fae47cfd46361', '\xc928af995bd8df992a0c5e32', NULL, '{}', '\x7562a77901716d95a08c6010dfc8a73466628e2e25db9d47be21c128b248898eb59f1d056d87d61691a2903aaf7aa9ee1612473f2d3007eaebf000b0b253271e409b9c7fe81d290be593f0be559ffb2a', 2, false, '\x7a86b3b87c4a5081d632165a3b1a988a882a00320882fab5cf4cb336769c473b00128b2da72aface31d928c772d3bf400b582401', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 11, 8501460266068224094, -5385620526815163115, '2026-12-31 14:08:07.681964+00', '\xf8ba977444059bdca2281f1fc88d56adeefff39a0a7fe722e6de342369408293', '\xf8ba977444059bdca2281f1f', NULL, '{}', '\xe272562ea3dfefebc035555f5be3f445d1687a5b41a839342db62a181b218d78ca00146c37bc3a686f8d1e24f6641953202221ef1500a724abaadda2717b6444ced6b8c7d0caa5ac76cb7df2bb67ef70', 2, false, '\x14dc21d51ac358e0e2c48e939a37359010d2153e13aa7236868bf76c3cfe6403bf4e1689ba48878e82020e4480c42a26340ec8ca', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 12, 8501460266068224094, -5483683088242052689, '2026-12-31 14:08:07.685938+00', '\xc2e54837f490c9c0b743e52706f13982ea116c2051566ddb09612009724c6ffb', '\xc2e54837f490c9c0b743e527', NULL, '{}', '\x9a5f01e8ec048db3a7b19671a1892860a2f480db08243b2305f92ba569bfb752af44d34faab36cce4a96e6936032553ff60cc8fac4a203dfcc9846f08229f366324b9b50a297e1524a863ab442677226', 2, false, '\x5393796f6ca483e8a2879ac4affc897c9374474360e3f3675eda74eb20caa207214cc5fc4428036959e482bd67dc1001d812bf31', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 13, 8501460266068224094, -8777139313496299550, '2026-12-31 14:08:07.689617+00', '\x62c5ee0e8b3acc5ecee47a8597c3aed610ecd06b092c2efd5b4dfc26ff186bcc', '\x62c5ee0e8b3acc5ecee47a85', NULL, '{}', '\x085fc1a731a584578b8890a6058a2e28a61f8988872b26525fc6050706ff31b05e1c8f4dee793a9a9afee6d1c05022842b6b27104c4b9c174f62f11f8ea9da8a518a444486a44c9cc7e03227f62efafe', 2, false, '\xec87f1b98afef990b8c92b438fc38293998adcc06722b00ac0c1613b6fad31afbed09017cee7fd9883548db2bebdbc0f0b57ad7e', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 14, 8501460266068224094, 8999136503568352495, '2026-12-31 14:08:07.691396+00', '\x2635f9efc34a1c12ed6301a8c906d550201e00d360352065e07ec24df68920e5', '\x2635f9efc34a1c12ed6301a8', NULL, '{}', '\x0a160a0b0dfe540b34e759be488310b27cf3e0dab9ac8aad4675aa1edaee624beb88995e4c072885e0f9100e3ce7423b75c17f65bb96c4e01ecdedace5af17e6330015d4324403fe700ca5b2fb31d6a1', 2, false, '\xef625194c47f5ae8605e22556aa0250f3ea98239bc89483d4db1e6f5b8a3c2df1357cb761eef8cacd828d1f16715c064d4900871', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 15, 8501460266068224094, 9012785417023640997, '2026-12-31 14:08:07.692776+00', '\xaf086ffcccb2cd9176b930edb4658392d60ba9395095e587242ebe40ce8a92de', '\xaf086ffcccb2cd9176b930ed', NULL, '{}', '\xafbf61a4ef4c29d0b5cf0a30af32bc1d7831604d455378eee896ff1a5ce4d88b2e285d56894c3360a890fe97b64c3495ee62c21538e63396fa6d6629273b3d4a6a55ade5a3339fd1807bb58dee6b7259', 2, false, '\x3d3ce6e31c2b0ec952a65abcefa8801cca7bf2d47f7e6e545a08ebc5308b8959288952ea21136024cd7ed3c5b2dbbc6212b3bbcf', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 0, 7486946558867462364, 2418663392169584961, '2026-12-31 14:08:07.703399+00', '\x3eef2a8f5aa38b21a592b04ecb01573e05c89e70cf5b02e2b1e928b157177916', '\x3eef2a8f5aa38b21a592b04e', NULL, '{}', '\xaee3182b73f92d2621bbc41b7a3d371004e1e99c12100ea32595402c6cba9d3124afce48ff5fc59b015a716a511023d48c447651f18b302969875e18bdfa47e3b256d26c236e877d9908ba688cc2ef3c891d3714d1b19ee6933c9edbe602470302e9ce3e6508ad9bc848afb0670fecbd30ce412717f21e0ba52e31fc0fc93406f4cd2227efd3656beefd626afefaa8fd', 2, false, '\x49da8c9a8012f7c60761dc7d27865d741a54bc8fa3fa915a571c0c679ecfd4a9032b5751fd5307d5a020db5aeb91e73fafa1fcd8', NULL, '\x4c71a7719c068df73a691ed8979b974f', '\x355e45f6056e2f7596e79fd2f95371d7', NULL);
INSERT INTO public.memories VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 2, 7486946558867462364, 988103804463429693, '2026-12-31 14:08:07.720881+00', '\x8f7ac3e925c348dedd6a1bfc3559fddf4374f24a5f032a03096c614b061f913c', '\x8f7ac3e925c348dedd6a1bfc', NULL, '{}', '\xed9b81bc318693e2a30b59d723d2d0e52d62837cda7fb40f1d4c8cd74f4206a39b552ed7ef4cf8d1c641c2f7dd82105737964917f30b694b7b63b56027d38aee23e7bdf8db7fc71776707399f0f5fa894f105508a64ab1985edd8d38e0a732ca727189f43f2b7df1b27ac4508050721886ba1ec4f56644571de489db95536bd15385f82587b6176bc659491e79520626', 2, false, '\x65da38f19e0bc0f21851286903dc67610cda16723f808d596b55ee2f24b72b2d81390ecc10d90a23264b594a8a84508060121af8', NULL, '\x4c71a7719c068df73a691ed8979b974f', '\x355e45f6056e2f7596e79fd2f95371d7', NULL);
INSERT INTO public.memories VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 16, 8501460266068224094, 9024072090147377651, '2026-12-31 14:08:08.684129+00', '\xc211675273d8848c2333d5c0ddaadbfe393afb1b5e2b847150e38882666e5834', '\xc211675273d8848c2333d5c0', '\x65e10ab3e1a9e713992a1265d1cf22ec67d23243ac8894d25760839d10f12330', '{}', '\xddc64923c5915947d1f4e6da3ef14d0a2b3a636c3196056929f7031c60f6dbbcdfdbe2b4b90809675cf70d822f7bd284e8dff21d2828cc0d64562fc5406aa7c0598285bd12a1c7768105a6efd38d76ff', 2, false, '\x085e31ab13516057c5a7c925870ab2c0ad4ced0cc64dfcd31a65219faf3a8609e3e378d95eb4b81d2d143ea77e2f11bc1d266c82', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 3, 7486946558867462364, -9088708047483715497, '2026-12-31 14:08:09.729415+00', '\x049d1e68fdc4d58503ea2efa10fe029027fd2d2666bf5e3d6bce834f14123876', '\x049d1e68fdc4d58503ea2efa', '\xb69c03b8e8e784c55b0f7d22d7593c2a72b9d05669beea52342675d1e068fa1f', '{}', '\x0e40d8b11fb1b8b0dd3f3579777a4eb014488743eb89cf7ee36079f343d43fb3953ea76e2d33c29daabc0a1487bdfa2e0abffedb62e3e8546f7adb863e075f28b974fd42aeb9ecd44efb60c8b61874938f8f8bf3f17dabc2e1e6123da9c846b62526807cfab1c0f44c081eb7cd7d0964321d8c2d6d0f18c54068cb933a82a786555ff48630be21e3048c29b729e74fc265c5f2791e0e7838632080c4e5b1dadad887aa93193a06a4be2e452681b42d81a8f44b096112ed76c4790ac2ab63c31ee824f1fefac0f55ddc638a4b1104ae771905e3855fabffdec1f431d08ca49b97a4f74cf7599ae9cb5e88221cbb5a9eed', 2, true, '\x6b655d1ab3284e3f78bd0f7a8d07fa6f93bb3ee407b77e0e504ee1faf1c79e2f3de32ac8211d2ed93ed1a9d3c99199907ecc8776', NULL, NULL, NULL, '{3eef2a8f5aa38b21a592b04ecb01573e05c89e70cf5b02e2b1e928b157177916}');
INSERT INTO public.memories VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', 1, 0, 3312612553822438435, '2026-12-31 14:08:07.712417+00', '\x3981570abfa340d5f2148df2ce5daf7607e8d0e1a6144270cdeacab85fffb923', '\x3981570abfa340d5f2148df2', NULL, '{}', '\x330fd2426cc8c419ce5516a1e3b09c9a7b78541c4675837b806c1de19125e4baa29ee6f5a6ef29c038a25a75e27f591f612d814a2f43ea07436a7fa8f12b3e8ba475e9f97dde7811c2ad0cf3b6d8ac86dc357db98cdf7ffd55506726379d7011b16543bf2903289aaaf412c4f1fdfeb41730688488a648798a62c19eac03f67a4fc28a8db0855c8b4dabd5cd6a5682e2', 2, false, NULL, '\x049d1e68fdc4d58503ea2efa10fe029027fd2d2666bf5e3d6bce834f14123876', NULL, NULL, NULL);
INSERT INTO public.names VALUES ('3yEo9N77xvWNcif3mpvYX28Mww9aAcwWMBFU49c5zeBc', 'tenant:d4d45b29fd72c60b', '\xeb07dac61f826f4321fc1a02a54d5120e6e1ec', true);
INSERT INTO public.root_secret VALUES (true, '\xc2c36ed3e692b249', '\x627be2e14642b74a41ba74dcea1fdaa0a8b43c10a83f0b187725e1f52701b494520f359aafc655d78c725e15f57838617d07c06d590271169100b4da942efd530962ab8eea0934883a5c3ee8ee9fcf9622f94319730a52bfef21b2b4b328f44874095c0a6a908bee92ef0540c96f8bda4c221a7a114c13c3d41b02096b798a4e3c9a9b1a4ac494acb64ff676ed23d639ea59050e2ed20ca514fd7457cc3d0917a647eee256556bd395b1ff1ac0171aa4915e54384ef2eb212c6705e48116fd2e23db6275099b8589d1d03f1791c8151375882445f21eab4acd3fe6f6', '\x76940fecb0bdb81db8035ce7c4d5c49608d53fdc44a3447aea76ca1231e0c075', true, '\x3a70e687dff151d083ff58e44e30eb50e1bebbe87d0254f3c75392fe93dae304', '\x1e4dc865ad5daf96a9e9df1bc71cf3c6b4353c3d5b6ce09db36f10c1c72e481a');
INSERT INTO public.segments VALUES ('segments/2026/12/31/140807.797313.pack-2db3764f46bae59c2951500de7e5c6e93e63e4683c7c24b5a9e9ac3407d54b28', '{5f48b2a4-128d-6a50-d546-e568e5326ee5,126d9c99-c6d5-00f1-0af8-35e3970ce4dd}', '{0,0}', '{17,3}', '2026-12-31 14:08:09.669959+00', false);
INSERT INTO public.segments VALUES ('segments/2026/12/31/140809.805590-43951de3d1f6145457cb9c2d71023d6738eeb3cabcd4bee2f04560c567d4fa12', '{126d9c99-c6d5-00f1-0af8-35e3970ce4dd}', '{3}', '{4}', '2026-12-31 14:08:09.796308+00', false);
INSERT INTO public.segments VALUES ('segments/2026/12/31/140810.452667-191e7f893c5de8f63facf37d70caca1ebb22134f9aed2aed34b1abeae8814f92', '{}', '{}', '{}', '2026-12-31 14:08:10.445987+00', false);
INSERT INTO public.tallies VALUES ('last_packing', '', 1798726089.696946);
INSERT INTO public.tallies VALUES ('finalized_batches', '', 4);
INSERT INTO public.tallies VALUES ('latency_bucket', '1', 21);
INSERT INTO public.tallies VALUES ('latency_sum', '', 11.173097);
INSERT INTO public.tallies VALUES ('fees', '', 15014);
INSERT INTO public.tallies VALUES ('transactions', 'finalized', 3);
INSERT INTO public.tallies VALUES ('payer_balance', 'B1EtmuSe7ypQMc1Y7nn3pxUoYxTDYBA4Tj1aAc4W971s', 999999984986);
INSERT INTO public.tallies VALUES ('last_sweep', '', 1798726090.504499);
INSERT INTO public.tenants VALUES ('tenant:d4d45b29fd72c60b', 'acme', '\x31448d46fe842fdab98c5f6fbbc2efd1b444c1b4e019aa7601c7acbedfb0bb811f6f5d58d53710484bfdca6495ebbcf6', '2026-12-31 14:08:07.609091+00', 120000, NULL, '2026-12-31 14:08:07.609091+00', 1, 0, true);
INSERT INTO public.tiles VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', 4, 0, '\xcacf9b06aa4f1e9064f0faf2fe3f24fb3cab7f7cd350bbc5f01affc027ff80a8');
INSERT INTO public.users VALUES ('5f48b2a4-128d-6a50-d546-e568e5326ee5', '7hcoES7zwUPv25C7oPZgAEVBVRSmjhtXMD3BaoJdr9kN', 17, '2026-12-31 14:08:07.622988+00', 10098, 0);
INSERT INTO public.users VALUES ('126d9c99-c6d5-00f1-0af8-35e3970ce4dd', '3yEo9N77xvWNcif3mpvYX28Mww9aAcwWMBFU49c5zeBc', 4, '2026-12-31 14:08:07.699016+00', 2728, 0);
SELECT pg_catalog.setval('public.erasure_orders_id_seq', 1, true);
SELECT pg_catalog.setval('public.moves_id_seq', 1, false);
SELECT pg_catalog.setval('public.replicas_id_seq', 1, false);
SELECT pg_catalog.setval('public.set_aside_id_seq', 1, false);
ALTER TABLE ONLY public.alarms
    ADD CONSTRAINT alarms_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.appends
    ADD CONSTRAINT appends_pkey PRIMARY KEY (user_id, to_count);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (signature);
ALTER TABLE ONLY public.audited_objects
    ADD CONSTRAINT audited_objects_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (user_id, to_count);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_start UNIQUE NULLS NOT DISTINCT (user_id, follows);
ALTER TABLE ONLY public.begun_key_files
    ADD CONSTRAINT begun_key_files_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.data_keys
    ADD CONSTRAINT data_keys_pkey PRIMARY KEY (user_id, id);
ALTER TABLE ONLY public.deployment
    ADD CONSTRAINT deployment_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.earlier_batches
    ADD CONSTRAINT earlier_batches_pkey PRIMARY KEY (user_id, registry_number, to_count);
ALTER TABLE ONLY public.earlier_registries
    ADD CONSTRAINT earlier_registries_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.embeddings
    ADD CONSTRAINT embeddings_pkey PRIMARY KEY (user_id, leaf_hash, model);
ALTER TABLE ONLY public.erasure_orders
    ADD CONSTRAINT erasure_orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.key_files
    ADD CONSTRAINT key_files_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.ledger_batches
    ADD CONSTRAINT ledger_batches_pkey PRIMARY KEY (to_count);
ALTER TABLE ONLY public.ledger_entries
    ADD CONSTRAINT ledger_entries_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.ledger_map
    ADD CONSTRAINT ledger_map_pkey PRIMARY KEY (name, since);
ALTER TABLE ONLY public.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.memories
    ADD CONSTRAINT memories_id UNIQUE (user_id, leaf_hash);
ALTER TABLE ONLY public.memories
    ADD CONSTRAINT memories_pkey PRIMARY KEY (user_id, leaf_index) INCLUDE (leaf_hash);
ALTER TABLE ONLY public.moves
    ADD CONSTRAINT moves_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.names
    ADD CONSTRAINT names_pkey PRIMARY KEY (owner_pubkey);
ALTER TABLE ONLY public.rate_limits
    ADD CONSTRAINT rate_limits_pkey PRIMARY KEY (caller);
ALTER TABLE ONLY public.replica_blobs
    ADD CONSTRAINT replica_blobs_pkey PRIMARY KEY (replica_id, number);
ALTER TABLE ONLY public.replica_objects
    ADD CONSTRAINT replica_objects_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.root_secret
    ADD CONSTRAINT root_secret_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.segments
    ADD CONSTRAINT segments_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.set_aside
    ADD CONSTRAINT set_aside_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sign_ups
    ADD CONSTRAINT sign_ups_pkey PRIMARY KEY (owner_pubkey);
ALTER TABLE ONLY public.spent_challenges
    ADD CONSTRAINT spent_challenges_pkey PRIMARY KEY (nonce);
ALTER TABLE ONLY public.suspensions
    ADD CONSTRAINT suspensions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (name, label);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tiles
    ADD CONSTRAINT tiles_pkey PRIMARY KEY (user_id, level, "position");
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_owner UNIQUE (owner_pubkey);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.written_off
    ADD CONSTRAINT written_off_pkey PRIMARY KEY (segment);
CREATE INDEX api_keys_by_maker ON public.api_keys USING btree (made_with) WHERE (made_with IS NOT NULL);
CREATE INDEX api_keys_by_owner ON public.api_keys USING btree (owner_pubkey, ((revoked_at IS NOT NULL)), created_at, id);
CREATE INDEX api_keys_to_archive ON public.api_keys USING btree (id) WHERE (NOT archived);
CREATE INDEX appends_to_archive ON public.appends USING btree (user_id, to_count) WHERE (NOT archived);
CREATE INDEX attempts_by_time ON public.attempts USING btree (signed_at);
CREATE INDEX attempts_to_settle ON public.attempts USING btree (not_before) WHERE (state = 'pending'::text);
CREATE UNIQUE INDEX batches_one_open ON public.batches USING btree (user_id) WHERE (state = ANY (ARRAY['sealed'::text, 'submitted'::text]));
CREATE INDEX batches_to_archive ON public.batches USING btree (user_id) WHERE ((state = 'finalized'::text) AND (NOT archived));
CREATE INDEX batches_to_settle ON public.batches USING btree (tx_signature) WHERE (state = ANY (ARRAY['submitted'::text, 'confirmed'::text]));
CREATE INDEX batches_to_submit ON public.batches USING btree (not_before) WHERE (state = 'sealed'::text);
CREATE INDEX earlier_batches_to_archive ON public.earlier_batches USING btree (registry_number) WHERE (NOT archived);
CREATE INDEX erasure_orders_by_record ON public.erasure_orders USING btree (user_id, record);
CREATE INDEX key_places_by_file ON public.key_places USING btree (file);
CREATE INDEX key_places_by_log ON public.key_places USING btree (user_id, from_count);
CREATE UNIQUE INDEX ledger_batches_one_open ON public.ledger_batches USING btree ((true)) WHERE (state <> 'finalized'::text);
CREATE INDEX ledger_entries_by_log ON public.ledger_entries USING btree (user_id, to_count);
CREATE INDEX ledger_map_by_age ON public.ledger_map USING btree (since);
CREATE INDEX ledger_queue_by_time ON public.ledger_queue USING btree (queued_at);
CREATE INDEX logs_stalled ON public.logs USING btree (stall) WHERE (stall IS NOT NULL);
CREATE INDEX logs_to_seal ON public.logs USING btree (user_id) WHERE ((sealed_count < folded_count) AND (stall IS NULL));
CREATE INDEX memories_by_key ON public.memories USING btree (key_digest, leaf_index) WHERE (key_digest IS NOT NULL);
CREATE INDEX memories_by_space ON public.memories USING btree (space_digest, leaf_index) WHERE (space_digest IS NOT NULL);
CREATE INDEX memories_erased ON public.memories USING btree (erased_by, leaf_index) WHERE (erased_by IS NOT NULL);
CREATE INDEX memories_records ON public.memories USING btree (user_id, leaf_index) WHERE is_record;
CREATE UNIQUE INDEX memories_request ON public.memories USING btree (user_id, request_key) WHERE (request_key IS NOT NULL);
CREATE INDEX memories_superseded ON public.memories USING gin (supersedes) WITH (fastupdate=off) WHERE (supersedes IS NOT NULL);
CREATE INDEX names_by_tenant ON public.names USING btree (tenant_id, owner_pubkey);
CREATE INDEX names_to_archive ON public.names USING btree (owner_pubkey) WHERE (NOT archived);
CREATE INDEX sign_ins_by_expiry ON public.sign_ins USING btree (expires_at);
CREATE INDEX spent_challenges_by_expiry ON public.spent_challenges USING btree (expires_at);
CREATE INDEX suspensions_in_force ON public.suspensions USING btree (owner_pubkey) WHERE (lifted_at IS NULL);
CREATE INDEX suspensions_to_archive ON public.suspensions USING btree (id) WHERE (NOT archived);
CREATE INDEX tenants_by_label ON public.tenants USING btree (label);
CREATE INDEX tenants_to_archive ON public.tenants USING btree (id) WHERE (NOT archived);
CREATE INDEX tenants_with_byte_cap ON public.tenants USING btree (id) WHERE (max_bytes IS NOT NULL);
CREATE TRIGGER data_keys_stay BEFORE DELETE OR TRUNCATE ON public.data_keys FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_key_loss();
CREATE TRIGGER memories_append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.memories FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_change();
CREATE TRIGGER memories_gapless AFTER INSERT ON public.memories REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_gap();
CREATE TRIGGER users_count_bytes AFTER UPDATE ON public.users REFERENCING OLD TABLE AS old_users NEW TABLE AS new_users FOR EACH STATEMENT EXECUTE FUNCTION public.count_bytes();
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_tile FOREIGN KEY (user_id, follows) REFERENCES public.batches(user_id, to_count) ON DELETE CASCADE;
ALTER TABLE ONLY public.data_keys
    ADD CONSTRAINT data_keys_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_user_id_fkey FOREIGN KEY (user_id) REFERENCES public.users(id);
ALTER TABLE ONLY public.replica_blobs
    ADD CONSTRAINT replica_blobs_replica_id_fkey FOREIGN KEY (replica_id) REFERENCES public.replicas(id) ON DELETE CASCADE;
