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
INSERT INTO public.api_keys VALUES ('707a05db10e977f8', 'tenant:5370596c8b4b6adb', '\x411489bd4ac4ec81d6cd2fdaefba0bb99dac4e0d284ac19dfc2e94032834f8e8', '2026-12-31 14:08:01.807394+00', NULL, true, NULL, false);
INSERT INTO public.api_keys VALUES ('24f8bd299c91c039', 'BZsvm7hJJXW11418LTwtawa4Myo8DEn6MgLxN2p6uwS1', '\x5279f7fbd0eed189884eaf5e7856388366d9edbfa66a491f733a5dfed3936196', '2026-12-31 14:08:02.997939+00', NULL, true, NULL, true);
INSERT INTO public.attempts VALUES ('275cPYgcAu1fBqsiwGgnvdp24f6ZfMhndQKf7BBv7fzWH38dphAEUPALvbPJRoW43UewkSXLa2DDLTCdSJo1BMU5', 'finalized', NULL, 7134, '{4897ea50-8003-91d1-7aa6-34d72a50acc4,4897ea50-8003-91d1-7aa6-34d72a50acc4,53f49048-dd6e-828a-2b44-34f10ac6fc85,53f49048-dd6e-828a-2b44-34f10ac6fc85}', '5E3bpLxiEQKMEQ7r9ABR8JgDTUHurrJohgS6gQxEkYA4', 5022, 2611120, NULL, '2026-12-31 14:08:02.204817+00', '2026-12-31 14:08:02.224758+00', '2026-12-31 14:08:02.47924+00');
INSERT INTO public.attempts VALUES ('2MASv3XhwY4Kzkg2eAQXoav6yCTH9pdF5wzmmGWFu6qYu2AWihwdqjbAEAws373rxP3npciueNJdXU6SSAN2fbFs', 'finalized', NULL, 7185, '{3b76f9b2-4f2e-e0f7-9051-1253fff5a682}', '5E3bpLxiEQKMEQ7r9ABR8JgDTUHurrJohgS6gQxEkYA4', 5004, 0, NULL, '2026-12-31 14:08:03.230918+00', '2026-12-31 14:08:03.261407+00', '2026-12-31 14:08:03.526215+00');
INSERT INTO public.attempts VALUES ('4xHxNQaKkAVBNpjzRwKLVZkNXPXQYPu6VoPz8gZCvY6YN4nWvVQrrt7yc25hbJoL8CsCurBXXBFPpTUFo4K28Wpb', 'finalized', NULL, 7239, '{fe0314da-951c-8050-d99a-8321218e1546}', '5E3bpLxiEQKMEQ7r9ABR8JgDTUHurrJohgS6gQxEkYA4', 5005, 0, NULL, '2026-12-31 14:08:04.305287+00', '2026-12-31 14:08:04.322773+00', '2026-12-31 14:08:04.563094+00');
INSERT INTO public.batches VALUES (DEFAULT, '3c742622-4f27-a73c-18e3-bd9b0be47ee9', 0, 16, DEFAULT, '\x76714a130818d4f53aaa6ae55cb952b8c89b5443300437c16dabdae94b6ee6a5', 'finalized', '275cPYgcAu1fBqsiwGgnvdp24f6ZfMhndQKf7BBv7fzWH38dphAEUPALvbPJRoW43UewkSXLa2DDLTCdSJo1BMU5', 1001135, 0, 0, NULL, '2026-12-31 14:08:22.15055+00', '2026-12-31 14:08:02.15055+00', true);
INSERT INTO public.batches VALUES (DEFAULT, '5a95d979-5d1c-3182-b56b-633a02312a8f', 0, 3, DEFAULT, '\x58a425590728c3e818bdf6d75a55bd2740f6dd6cc898bb6e157d51285759aa24', 'finalized', '275cPYgcAu1fBqsiwGgnvdp24f6ZfMhndQKf7BBv7fzWH38dphAEUPALvbPJRoW43UewkSXLa2DDLTCdSJo1BMU5', 1001135, 0, 0, NULL, '2026-12-31 14:08:22.15055+00', '2026-12-31 14:08:02.15055+00', true);
INSERT INTO public.batches VALUES (DEFAULT, '3c742622-4f27-a73c-18e3-bd9b0be47ee9', 16, 17, DEFAULT, '\x68749abf389489991939eafc6668483b2bdfa1cd772d281e61fda920049747ec', 'finalized', '2MASv3XhwY4Kzkg2eAQXoav6yCTH9pdF5wzmmGWFu6qYu2AWihwdqjbAEAws373rxP3npciueNJdXU6SSAN2fbFs', 1001187, 0, 0, NULL, '2026-12-31 14:08:23.156931+00', '2026-12-31 14:08:03.156931+00', true);
INSERT INTO public.batches VALUES (DEFAULT, '5a95d979-5d1c-3182-b56b-633a02312a8f', 3, 4, DEFAULT, '\x053f805ba0a0adadd2925f1dd6990f068924c3c596bf6fa4ad5da4821b09da01', 'finalized', '4xHxNQaKkAVBNpjzRwKLVZkNXPXQYPu6VoPz8gZCvY6YN4nWvVQrrt7yc25hbJoL8CsCurBXXBFPpTUFo4K28Wpb', 1001240, 0, 0, NULL, '2026-12-31 14:08:24.257665+00', '2026-12-31 14:08:04.257665+00', true);
INSERT INTO public.data_keys VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 5166871368146900141, '\x1ff50621596b30e1', '\x3cb36629b718fb8e9c80f18cef8fcc36ee23ed3494d0259fcbebe7dc1e087e70308d9acab3bad88258bee7a62578d51d4b0d45e9266b5246996ca74c', 1391028027451763983, true);
INSERT INTO public.data_keys VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', 2089723889661985741, '\x1ff50621596b30e1', '\xdd212954c269af782966b16711549e6565f267a21558e3fe2250eafb66da2829486e478a3889911eae717749e62ba6f374b97f41dfee2764de3b22da', -8284803048001365220, true);
INSERT INTO public.deployment VALUES (true, '3QzMf8gBgUbTbAfi6xcMfMzBYGEyi96JyYYT98XrvBTA', 'Moor1ogCommitment11111111111111111111111111', '2mirZJtna6NzTnyGDrW3xgv3o3VzQed2GWVTYt7Jn9sv', NULL);
INSERT INTO public.key_files VALUES ('keys/2026/12/31/140802.066024.pack-dcc314aa1bed9eee79d2654eab358872dbdb420579f35ec39d90612d6eb21f1a');
INSERT INTO public.key_files VALUES ('keys/2026/12/31/140804.189866-853296ab331257d9034b0bebb88b4c8a7ea8e42568e9014b3b76c91d39e8c116');
INSERT INTO public.key_places VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 0, 17, 'keys/2026/12/31/140802.066024.pack-dcc314aa1bed9eee79d2654eab358872dbdb420579f35ec39d90612d6eb21f1a');
INSERT INTO public.key_places VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', -1, 0, 'keys/2026/12/31/140802.066024.pack-dcc314aa1bed9eee79d2654eab358872dbdb420579f35ec39d90612d6eb21f1a');
INSERT INTO public.key_places VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', 0, 3, 'keys/2026/12/31/140802.066024.pack-dcc314aa1bed9eee79d2654eab358872dbdb420579f35ec39d90612d6eb21f1a');
INSERT INTO public.key_places VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', 3, 4, 'keys/2026/12/31/140804.189866-853296ab331257d9034b0bebb88b4c8a7ea8e42568e9014b3b76c91d39e8c116');
INSERT INTO public.logs VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 17, 17, '\x76714a130818d4f53aaa6ae55cb952b8c89b5443300437c16dabdae94b6ee6a578599ec9c9370c766fc34515693b20be2ac73013cb45e5608d4dcb5abfdcff5f', '\x68749abf389489991939eafc6668483b2bdfa1cd772d281e61fda920049747ec', NULL, NULL);
INSERT INTO public.logs VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', 4, 4, '\x053f805ba0a0adadd2925f1dd6990f068924c3c596bf6fa4ad5da4821b09da01', '\x053f805ba0a0adadd2925f1dd6990f068924c3c596bf6fa4ad5da4821b09da01', NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 0, 5166871368146900141, -1493415004247084391, '2026-12-31 14:08:01.844431+00', '\x657b7e9ee1f8bb42fb4d75f00b7bf115af3a32335bf7dc20f340d6554da4f577', '\x657b7e9ee1f8bb42fb4d75f0', NULL, '{}', '\xa5265784f57033335490d6ee246434b274dc7651145cbd4bc121e2a0948725a9ae5915513ef68062aabf2a4580ed916b0cecc32c54ee82cb60fc23af47fbd3ec4893532a576530b008e29017f0da4d73', 2, false, '\x85f493587ca5d7ec0069781c367a817fe06605a8955a2e2d29d5304399ad7735bc40531b0b59095376b5d7ddd0ca3f4b2dad8dc3', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 1, 5166871368146900141, -3192870144369944619, '2026-12-31 14:08:01.854707+00', '\xb3ff13ce47550348f2fd439caaf247783b41c7e44c49be6d7891887dda90f41f', '\xb3ff13ce47550348f2fd439c', NULL, '{}', '\x85fb024b804e4c1f2d055a3ff9118dd7d6038b884268630e2cd516ee7be2ecd6edcd112d6b6a0db7cbeae144f5bf41c2879a3fcb71625b98e63ca52094d79ec03b9e6651300932efa5bf865c7c61525d', 2, false, '\xc2bc1f74072bd17778d6462a0711f18c3752ab35636a15370a3b0777c99842623cb55c122af534bfa31e45a1c4882cc7e455e999', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 2, 5166871368146900141, -1454794210618847347, '2026-12-31 14:08:01.857291+00', '\xd4179b69930e560b4ee2e0b75e6b80b768341934bdace5d5c3277c791b7b694a', '\xd4179b69930e560b4ee2e0b7', NULL, '{}', '\x09dc198541a75e47105f1ab75d4e3ee0381f651c02073674b443a580c51420a6ad8b61ecbc29cf94a3424fc9d56ced5e932d60109040b954b7e11a76b539d8dd527929c550ffd094e32b54495b3fd109', 2, false, '\xb29c383012c6e28940624a6af3ae10de9bf5ae490515f56b617941ad9ab0049af1d8d644feb7571fea1dce82717a82dfd7a84ac8', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 3, 5166871368146900141, -940281942576038850, '2026-12-31 14:08:01.859792+00', '\x0cbe99e773eea76c04ce72113788f5da1d182ebb38c12ed26a4110888b00a640', '\x0cbe99e773eea76c04ce7211', NULL, '{}', '\xf953f5df95e6262f4c2e9287af99e52ea263cd590478ca5f3e8439c57fab5799f95d3d4d0e85c19b286e6fd85909c04ac95622bf7dbd6f01139dbd75e6e30aba5d34783e9febeba88aa8c171042c5ea4', 2, false, '\x0868e88c7483cc247f5ffbae635be44b54828ceb91eafdf0606e786dfcd2edaa5cfd271fdb779b37b130adda16cb13b96510d979', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 4, 5166871368146900141, -6035849728733171595, '2026-12-31 14:08:01.861153+00', '\x438c5da1cddfca7a0699f86e6ece6c169e4895b5d73c0889b1eae2a03411de39', '\x438c5da1cddfca7a0699f86e', NULL, '{}', '\x142ef4e7b8808c9d510c565ddb5dac3809a96b3092b614dac002b7166bbf169b00a191cf277057fb8a46ea2e785bc3a2c883436b5beb995a4e126ecffee1464a8ee74405f360fef17c9f44310dadc40f', 2, false, '\x30b4aca92a0317ea35755e94f6a8ad4a052116ffea58775ec0835d8f8d6052b5b08b45f92aa9bd424407f1a527635bc58865c134', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 5, 5166871368146900141, 7793373391718748909, '2026-12-31 14:08:01.864395+00', '\x9cd0de571449dee81f76d368fa8ae49db343f3cb0a6d510cb32e7e97f770acff', '\x9cd0de571449dee81f76d368', NULL, '{}', '\x683e2c3cd7ef710b8b2967b39927d38e1af4972769f965db6519c31a8d32bbc5f572dbda0f97272f1608ea3786a367a890ce15318de6dd645980a6d2123d92ae7f83851285f9b26ff44ddc1d079be62e', 2, false, '\x6584ca97a55ce7fd0567a5098ac3b3c8ae027aa5a10f56943be5dc73d6bb296657ee1bac2e4fff7defad065a86b70011deeb6fd6', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 6, 5166871368146900141, -3346686255825765648, '2026-12-31 14:08:01.867915+00', '\x6520bd4e1ef26bc11b4413d7926e3cdc2a2b8c61da9258051ea83daddf5ae581', '\x6520bd4e1ef26bc11b4413d7', NULL, '{}', '\xaf178984466f96f5314a202a66372727accf8cee9b8675e2988c5625e55b3401628dac4c4b9928bbd11c2effb1c2fb835afffe7454c65f51a910bd4427a0ac8285a960421db60f6ed92b404b85b5f98d', 2, false, '\xb1bdd747e67732496d8324368c7c41b6a4fe23e7a28d530ae8b5233791872046477811c8e8ee80eedae3740a402975d5febd921a', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 7, 5166871368146900141, -1200910878085082047, '2026-12-31 14:08:01.870187+00', '\x368d715dc39ae10632e0e327bdd997e3c33ead66f128724a6a971dff9ebddab7', '\x368d715dc39ae10632e0e327', NULL, '{}', '\x116332b172f90d7db4aae23ff53a75b696212be4f1a96fe4f9734ec4a82687772a9d4e8026bed14925843ca94e359e9afaeb429bde4d184d72b771dba804c0a2b35a0360afbda1d27a29bd8f7b58d92b', 2, false, '\x2401eec0d4a5324e954808f1ea63f3c793e19c51b1adcf6ffa7be9c69ce4db9ae6714dfbc5c356deb2be891dcd4cacceb989c3d6', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 8, 5166871368146900141, 8615338643218520659, '2026-12-31 14:08:01.872767+00', '\x6aa474192d04d16265fd1fe81517d016be975273adad528ba8452946cabd222b', '\x6aa474192d04d16265fd1fe8', NULL, '{}', '\x2d604450e780c2a9efa09c0399554cafd64e39069bf01850e0ce3f4249e30470f0ea8637e6f465c6ac1bd026d3d0915b67ea5ca4395f4948e1b527aab6cea4686163aa6424ce6343a89342f8064f03c1', 2, false, '\x638c292e250783523b3a5c0b3399dbc20b7825f43681c5fea3ab45e5f623fb8a64d8523d56706d69bdd5cb611da3658f7ef5ecda', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 9, 5166871368146900141, -4502099693099103981, '2026-12-31 14:08:01.876311+00', '\xc6822e1c3ea779d8076b62ef6b707fc178058f6914c9c82b37ef8a47577e4d1b', '\xc6822e1c3ea779d8076b62ef', NULL, '{}', '\x04ef3a70b4161c6aa396c755c0e4457f4dfbc362bce93ed67fa77a3094b10bfca6ec4759a49f9a99db15301357c166c59143efb789036f158c0cd85d146164c3d3c070a82ba09498dfe23cee48c619bf', 2, false, '\xb01a3857ab9485b1a7f459b8ab1d0fbc153a6ca05f732b469c2611543729b402b256c2133f9634fc6fac0d4f9485722a5720249b', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 10, 5166871368146900141, 3243241916207789968, '2026-12-31 14:08:01.878097+00', '\xa94eec1f249c5e461a6984d4ae8a7e2b43331dd28e02126dca50bd548496d632', '\xa94eec1f249c5e461a6984d4', NULL, '{}', '\x6f24636f774efdc30717d82e4a7bb645f408a473c207a995fc1d05d83e939a22d8724c7735af1f8c3f422f3f86189474c654e6ac5cd554062ddde19c62b8061be4211c45ba01387b844f9ae02903e31f', 2, false, '\xf98ab44049f370579d1d5233ff3f5dba64792b0c568d8ce0cbe25448d5c43e72019240375890598f729a54a93fd7ab4bdebb9010', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 11, 5166871368146900141, -7397519263288162449, '2026-12-31 14:08:01.882332+00', '\xb40626a52effe7a589216e11dca777aeb2f36eb4a172a76b3bef60f45126dd36', '\xb40626a52effe7a589216e11', NULL, '{}', '\x32048db49f70262ddc4e3f3b5b0faa6d699bcf830c9ca9046fc4c405ffbff4666257dac1834e6464c1b7992236121e1b59f37d942b583ab5563e09a21d6871f465ce7bbce1b84b5243ea619adcecf405', 2, false, '\xe947098e32bb486665f0d5714d5131dc7d2d28d638ad602b9504474faba99b6fc189f6924db922dbf2029dee63106c21f7124e04', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 12, 5166871368146900141, 7510577546222346366, '2026-12-31 14:08:01.88643+00', '\xe57b10c59802ed877846d82af187b6fb24ada1b987b592f08f906cbfcae2f36d', '\xe57b10c59802ed877846d82a', NULL, '{}', '\xcd3ef82dcd135c9dd194e9d5d21ad3e2758a427e482b6401d8f9e1459c87716c5a846c4cbd31cac5078424fda955e690c1a19890da2c40f27f95fa9e7bf2b784fb3841a77a16cbfec83f277e014a46bd', 2, false, '\xb9bffd1381ea42d78b2f424756e1c61c8d0308f4abbf63d98670b72eda0ebeb0d607181e2dfe3b055e822e04a3154767f867fdc1', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 13, 5166871368146900141, -2852248041422065420, '2026-12-31 14:08:01.889801+00', '\xd922670ad83ea6a507e1ded85e30d19addd7d480b27948116f4f0b0dbae53ec2', '\xd922670ad83ea6a507e1ded8', NULL, '{}', '\x3ed9d895c38b2321567b9e13645520e20b45441b0e7bbb312dfc5300ec6749a72d0b35c31284e6dd9098a9ca843651e77c3f465a0e8ec973e3afa45b97e92fe3529d1d5ace84180cc6df1811905d5626', 2, false, '\x3322b79c07b638df859011e923ff66fd6834c6ac3649df02fe21a0fb68033322ab1125231fdd7633ec61c823ed7b9075999bccce', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 14, 5166871368146900141, 9136092242309081599, '2026-12-31 14:08:01.891516+00', '\x1d263d7114944d55186f86dd75d252031fae4d831386ff98f8aebefa15c95f01', '\x1d263d7114944d55186f86dd', NULL, '{}', '\xb14281bf2b143fac4ffe5754cb813c1e6fe979f92a00f16771cfd94201b620848837f7002e84ceabfdaf3784e79a4253076ecb2f47b52227f0b4e5ffab1a4dc0ecf9921dedcd885807e6e6ea5734980c', 2, false, '\xa33b7f0013aabda572722ddc40466373f6d9f8656da5eb7d7ce6bebe6e651fd996bce17253fa3562663ffff613167838725be0b9', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 15, 5166871368146900141, 7387342416676529944, '2026-12-31 14:08:01.892542+00', '\xbb06066578da2feffcf03fcbc905ee39847b38655d73341d3922e300c03a9e75', '\xbb06066578da2feffcf03fcb', NULL, '{}', '\x6b7fab8ed143f3fa5afe9507ef202988b893d70c234051696ac3faa2454e6ad5ffb9180cccd4588d004184bd309ae86697e90255f6f084a2360dcf47d594b111f28b9caa8f250cfa111e2c56c7f393fd', 2, false, '\x7ed4b2d32f37d45c67f22672e8637c6c752cec9213554e6c614c0ad2ff4b98f5f4cdf3d55c54c13cea8adb4e1372e63b51790782', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', 0, 2089723889661985741, -2037859814827284894, '2026-12-31 14:08:01.907439+00', '\x89e8ece02c3c3f3f437d0f152ace6c42a464b73113c9f9f38cd99bf0dcbe5422', '\x89e8ece02c3c3f3f437d0f15', NULL, '{}', '\x2f277e9377444f7d3fe8e0db3291412d19d77aacb9fa2213575020a71f6de40d8537d12300bf115cc6f3d60f4b5d19bd463a5e5ffe14c3b796e0f3d2bc3f50fb211a0ce53a469dc798ba8c90d55aba7d94c8b53366e402241ee73e43c9125923f77ba95febca50be04e5c349330917faf76f00443502d75002b89626848bce3415dc8078d5f296bc4531740ba9026f74', 2, false, '\xbe426d587b4828f545c074841a4524d00929b66f74bb91e664ac689f0aae3864c0e1749b779b488802d1cb06d8664da12dd96b80', NULL, '\x2d5075e202c02a12b0b27eee6bb6060c', '\xf22eda2ad5b7da9cca822332092a3610', NULL);
INSERT INTO public.memories VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', 2, 2089723889661985741, -3751451712172090122, '2026-12-31 14:08:01.960118+00', '\x6e3be4bb78268e6a8335641e99a90161a30d35387acece715df47e3a46f62118', '\x6e3be4bb78268e6a8335641e', NULL, '{}', '\x80e62e00b325146844c27253084c3119d3bc6936ccc9d9c1464a5dc3c3c2366fed95f83be4a6c2bc1d2276488a873c7f590beab091704e74f55cdcbb6d93a4def78423a134a28446c5058b08af5fa58e192305aee8269ebdc025e8d11a652a1641190c86b880f36ed7ccf607bab6f26db71213504eb7a2bb16c09b6390d28cf62ae7cbf4fcbe229744daf80ef3dec1fa', 2, false, '\x00ddd39328e776480fe29c550f603507253c6e38082806c83a4803a4fc09c6639131b8a69b02d7ace7e3e1ddf5103179ffff7b0f', NULL, '\x2d5075e202c02a12b0b27eee6bb6060c', '\xf22eda2ad5b7da9cca822332092a3610', NULL);
INSERT INTO public.memories VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 16, 5166871368146900141, 8625598567691258003, '2026-12-31 14:08:02.995058+00', '\x78599ec9c9370c766fc34515693b20be2ac73013cb45e5608d4dcb5abfdcff5f', '\x78599ec9c9370c766fc34515', '\x40b11cb6464904f14571709cd36d5f6f7a5f815ffa53b30dc29126221c1ee15b', '{}', '\x9ff87a592d6995a5f32e82433caf4e67df59dfc839d193466dde71a11b8a838d8f9cbdf409c798de6f9c80d859a5e6e2b11c0f3578ace2b160b31a3ee6c43219fcd80ffce4584aec8121dc7d6ac980ba', 2, false, '\x9cf70ffbb921ead7f0d92bf6797badef0604bfae111b7a956ff35a0abaf5fbeb2701a97327753034a7a2781764c8a5cd929706a0', NULL, NULL, NULL, NULL);
INSERT INTO public.memories VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', 3, 2089723889661985741, -6173558463446939152, '2026-12-31 14:08:04.122089+00', '\xb5739e7a044292238f5bdc654668b3227ff48acfbaaee0a4ecb2882cf8765e05', '\xb5739e7a044292238f5bdc65', '\x0cbb5cdc6562c732f027e9ed8218513b6ecad2344f001de15d1c9e6e4207a198', '{}', '\xa1cddc40fddc17c26174b1691930d73365eb57148cedbade23713ad84008fd3b1e4eba1bedaa0fbc865ef88eadb5d575879b062c55f0e13070755dbfaace40cc401594f9f1e0746a4d59728d02dd58857606f098e53001fa60274b6931f1dacf9cf3abfb931fa8c35d2d357e5f626e7d1e3b9d23d54e373c170b4696724f3a1a3b178250ab25c5ed2be466bac7d0f6254e51becac5c9bfb00c0a908765695ef0c59483b4f88d681275585b75eddb23534ea1823876e65be60e69cea9c6aa9da5a5965c59d99c7ff44f2ad24fc0fa10272119e9f4b8ffa3b62f526d891d4b196f06761091a99311ae6dad35f76a7c2b1e', 2, true, '\x49c3037455cdaff0dfd2686335ca0209c6718624ad2478dc0fe16cf41b3184bd22728b3f8423e5201c2eb5428da56699cd3f991d', NULL, NULL, NULL, '{89e8ece02c3c3f3f437d0f152ace6c42a464b73113c9f9f38cd99bf0dcbe5422}');
INSERT INTO public.memories VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', 1, 0, -6571967935596469296, '2026-12-31 14:08:01.936475+00', '\x75902521ce8d5c52a6428a66705959a71ae38408d6f8e4e60fe976c34999dd99', '\x75902521ce8d5c52a6428a66', NULL, '{}', '\x23ceb8e5ee5df34c21443f03ec52c6935cebd93d7ecdd8eaa350efb64547070dce9a424d9bc7aa58342d92d14fef16e0581f54a01c9294a832626c584fb6e82bef91a44693cb90562082d9cf1276d82ad8b01369ff6cf39b367fe3dae57126add0a7fd1bdcc9cea0bd4af18135bd476867b29fe6ec7ac1f7e6b4d08c3145cb69e49b789e6639ead19fae20163d626c54', 2, false, NULL, '\xb5739e7a044292238f5bdc654668b3227ff48acfbaaee0a4ecb2882cf8765e05', NULL, NULL, NULL);
INSERT INTO public.names VALUES ('J2xDYVwh6xLLYrQDvzGEtCH9YM1tjaoKhLwZE6dBxNSY', 'tenant:5370596c8b4b6adb', '\x95ac9d74bdd4f466ff2a0bd319f715cc1dfcb0', true);
INSERT INTO public.root_secret VALUES (true, '\x1ff50621596b30e1', '\xbb841441fd3c6446c3b4c60429cf62e8e3bdb22f9d0561867e14d0dec5132d5f0c54536e352f9efc1e8b46455e46dd45eb3d69a110811086174a40a90f913c224da3d5454618817c15c6a5faf64b0d87d15262cd2b911a5d99528a4573e4b6d101aa07ec245d0fddc1e4843095d5705b0fb2f1525771c062244ae1a5b50059c7a4c6d93e039e73fff5c1bfaefe82b8967c994acbd96e1d78e62c9c98862151fb71700825361967b33cd64cb3088e702f2779481fda85fda0a70812239f822cdddcdd31b4313a2c56b172c16d56f01da4dad732a8a5e8379fbd3f67c4', '\x861417ccb30f1d8cc4cb8581eea7d4a4d481bc95ceef2e923bcfaaf534bd960f', true, '\xf47086ef33951b15c58353362fecb8d60c12ebeb67d2b214b1a406b0dd67ae5e', '\x5ed7177b8a9ba84f2e68f2371d6ed3e8a17de286f50a92d0abd58d3bd5292889');
INSERT INTO public.segments VALUES ('segments/2026/12/31/140802.088838.pack-1484365c07928a422f3d8232cae1a653dfb3b49b7b5ca595b973bc62a703bfc6', '{3c742622-4f27-a73c-18e3-bd9b0be47ee9,5a95d979-5d1c-3182-b56b-633a02312a8f}', '{0,0}', '{17,3}', '2026-12-31 14:08:04.077652+00', false);
INSERT INTO public.segments VALUES ('segments/2026/12/31/140804.204997-42a8e915e57285717493c999c3ce0bac456241176a50f66d181c625c87aba900', '{5a95d979-5d1c-3182-b56b-633a02312a8f}', '{3}', '{4}', '2026-12-31 14:08:04.192964+00', false);
INSERT INTO public.segments VALUES ('segments/2026/12/31/140804.795282-cbf0bbe7514fe97025f9e68beda917304ac23ab60093af3b999675d6fab10771', '{}', '{}', '{}', '2026-12-31 14:08:04.787335+00', false);
INSERT INTO public.tallies VALUES ('rent', '', 2611120);
INSERT INTO public.tallies VALUES ('last_packing', '', 1798726084.09062);
INSERT INTO public.tallies VALUES ('fees', '', 15031);
INSERT INTO public.tallies VALUES ('finalized_batches', '', 4);
INSERT INTO public.tallies VALUES ('latency_bucket', '1', 21);
INSERT INTO public.tallies VALUES ('latency_sum', '', 12.445872999999999);
INSERT INTO public.tallies VALUES ('transactions', 'finalized', 3);
INSERT INTO public.tallies VALUES ('payer_balance', '5E3bpLxiEQKMEQ7r9ABR8JgDTUHurrJohgS6gQxEkYA4', 999997373849);
INSERT INTO public.tallies VALUES ('last_sweep', '', 1798726084.832478);
INSERT INTO public.tenants VALUES ('tenant:5370596c8b4b6adb', 'acme', '\xa10ed87766e66c4332eb2f2863b20bc082be32d85d7b24518235060f53aff3b093db24755354375f6e6370f13555e591', '2026-12-31 14:08:01.807394+00', 120000, NULL, '2026-12-31 14:08:01.807394+00', 1, 0, true);
INSERT INTO public.tiles VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 4, 0, '\x76714a130818d4f53aaa6ae55cb952b8c89b5443300437c16dabdae94b6ee6a5');
INSERT INTO public.users VALUES ('3c742622-4f27-a73c-18e3-bd9b0be47ee9', 'BZsvm7hJJXW11418LTwtawa4Myo8DEn6MgLxN2p6uwS1', 17, '2026-12-31 14:08:01.829034+00', 10098, 0);
INSERT INTO public.users VALUES ('5a95d979-5d1c-3182-b56b-633a02312a8f', 'J2xDYVwh6xLLYrQDvzGEtCH9YM1tjaoKhLwZE6dBxNSY', 4, '2026-12-31 14:08:01.898546+00', 2728, 0);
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
