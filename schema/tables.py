"""The schema as it is today. A test holds the migrations in `schema/` to exactly this.

Writers change `users` and add to `memories` and `appends`. The worker never locks those rows for
a writer to wait on: its own progress is in `logs`.
"""

from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Computed,
    DateTime,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

schema = MetaData()


def _required(name: str, kind: Any, *extras: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, *extras, nullable=False, server_default=default and text(default))


def _key(name: str, kind: Any, *extras: Any) -> Column[Any]:
    return Column(name, kind, *extras, primary_key=True, autoincrement=False)


def _now(name: str) -> Column[Any]:
    return _required(name, DateTime(timezone=True), default="now()")


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, postgresql_where=text(where), unique=unique)


def _only_row(table: str) -> tuple[Column[Any], CheckConstraint]:
    column = Column("only_row", Boolean, primary_key=True, server_default=text("true"))
    return column, CheckConstraint("only_row", name=f"{table}_has_one_row")


# Where this database is anchored. Pinned at first contact, and checked before every signature.
deployment = Table(
    "deployment",
    schema,
    *_only_row("deployment"),
    _required("genesis_hash", Text),
    _required("program_id", Text),
    _required("registry", Text),
    Column("v1_refused_at", DateTime(timezone=True)),
)

root_secret = Table(
    "root_secret",
    schema,
    *_only_row("root_secret"),
    _required("master_key_id", LargeBinary),
    _required("wrapped", LargeBinary),
    _required("archive_public_key", LargeBinary),
    _required("has_archived_erasure_key", Boolean, default="false"),
    # The workers' keys, in the clear. Null until release 0.1's archive has been vouched for.
    Column("signing_key", LargeBinary),
    Column("replica_key", LargeBinary),
)

users = Table(
    "users",
    schema,
    _key("id", Uuid),
    _required("owner_pubkey", Text),
    _required("leaf_count", BigInteger, default="0"),
    _now("created_at"),
    _required("stored_bytes", BigInteger, default="0"),  # what counts against the quota
    # Below this index, a memory may still be stored somewhere as release 0.1 encrypted it.
    _required("old_count", BigInteger, default="0"),
    UniqueConstraint("owner_pubkey", name="users_owner"),
)

data_keys = Table(
    "data_keys",
    schema,
    _key("user_id", Uuid, ForeignKey("users.id")),
    _key("id", BigInteger),
    _required("master_key_id", LargeBinary),
    _required("wrapped", LargeBinary),
    _required("checksum", BigInteger),
    _required("archived", Boolean, default="false"),
)

memories = Table(
    "memories",
    schema,
    _required("user_id", Uuid),
    _required("leaf_index", BigInteger),
    _required("data_key_id", BigInteger),
    _required("checksum", BigInteger),
    _now("created_at"),
    _required("leaf_hash", LargeBinary),
    _required("iv", LargeBinary),
    Column("request_key", LargeBinary),
    _required("ciphertext", LargeBinary),
    _required("version", SmallInteger, default="2"),
    _required("is_record", Boolean, default="false"),  # of an erasure
    Column("erased_by", LargeBinary),
    # An erasure empties these five. A table of their own would slow every write.
    Column("wrapped_key", LargeBinary),
    _required("metadata", JSONB),  # the members that the operator wants plain
    Column("space_digest", LargeBinary),
    Column("key_digest", LargeBinary),
    Column("supersedes", ARRAY(Text)),
    # With the leaf in the index, a proof reads a run of leaves without visiting their rows.
    PrimaryKeyConstraint("user_id", "leaf_index", postgresql_include=["leaf_hash"]),
    UniqueConstraint("user_id", "leaf_hash", name="memories_id"),
    CheckConstraint(
        "leaf_index >= 0 AND length(leaf_hash) = 32 AND length(iv) = 12", name="memories_shape"
    ),
    _partial(
        "memories_request", "user_id", "request_key", where="request_key IS NOT NULL", unique=True
    ),
    Index(
        "memories_superseded",
        "supersedes",
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
        postgresql_where=text("supersedes IS NOT NULL"),
    ),
    _partial("memories_by_key", "key_digest", "leaf_index", where="key_digest IS NOT NULL"),
    _partial("memories_by_space", "space_digest", "leaf_index", where="space_digest IS NOT NULL"),
    _partial("memories_records", "user_id", "leaf_index", where="is_record"),
    _partial("memories_erased", "erased_by", "leaf_index", where="erased_by IS NOT NULL"),
)

# A cache for ranked recall. It refers to nothing, and may be emptied at any time.
embeddings = Table(
    "embeddings",
    schema,
    _key("user_id", Uuid),
    _key("leaf_hash", LargeBinary),
    _key("model", LargeBinary),
    _required("sealed", LargeBinary),
)

# One row a write, deleted once it is anchored. It is the sweep's queue, and the source of the lag.
appends = Table(
    "appends",
    schema,
    _key("user_id", Uuid),
    _required("from_count", BigInteger),
    _key("to_count", BigInteger),
    _required("size", BigInteger),
    _now("written_at"),
    _required("archived", Boolean, default="false"),
    _partial("appends_to_archive", "user_id", "to_count", where="NOT archived"),
)

# The first `folded_count` leaves are checked, archived and hashed; `sealed_count` are in batches.
logs = Table(
    "logs",
    schema,
    _key("user_id", Uuid, ForeignKey("users.id")),
    _required("folded_count", BigInteger, default="0"),
    _required("sealed_count", BigInteger, default="0"),
    _required("frontier", LargeBinary, default="''"),
    _required("merkle_root", LargeBinary, default="sha256('')"),
    Column("stall", Text),
    Column("stall_reason", Text),
    CheckConstraint("sealed_count BETWEEN 0 AND folded_count", name="logs_seal_what_is_archived"),
    CheckConstraint("stall IN ('diverged', 'damaged')", name="logs_stall"),
    _partial("logs_to_seal", "user_id", where="sealed_count < folded_count AND stall IS NULL"),
    _partial("logs_stalled", "stall", where="stall IS NOT NULL"),
)

# The hashes of neighbouring subtrees of `2 ** level` leaves each, from leaf `position << level` on.
tiles = Table(
    "tiles",
    schema,
    _key("user_id", Uuid),
    _key("level", Integer),
    _key("position", BigInteger),
    _required("hashes", LargeBinary),
)

batches = Table(
    "batches",
    schema,
    # Derived, so that a batch has the same id after a restore.
    _required(
        "id",
        Uuid,
        Computed(
            "encode(substring(sha256(uuid_send(user_id) || int8send(from_count) "
            "|| int8send(to_count)) FOR 16), 'hex')::uuid",
            persisted=True,
        ),
    ),
    _key("user_id", Uuid),
    _required("from_count", BigInteger),
    _key("to_count", BigInteger),
    Column("follows", BigInteger, Computed("nullif(from_count, 0)", persisted=True)),
    _required("merkle_root", LargeBinary),
    _required("state", Text, default="'sealed'"),
    Column("tx_signature", Text),
    Column("slot", BigInteger),
    _required("failures", Integer, default="0"),
    _required("expiries", Integer, default="0"),
    Column("last_error", Text),
    _now("not_before"),
    _now("sealed_at"),
    _required("archived", Boolean, default="false"),
    # Together these make a user's batches tile the log: no overlap, and no gap.
    CheckConstraint("0 <= from_count AND from_count < to_count", name="batches_range"),
    UniqueConstraint(
        "user_id", "follows", name="batches_start", postgresql_nulls_not_distinct=True
    ),
    ForeignKeyConstraint(
        ["user_id", "follows"],
        ["batches.user_id", "batches.to_count"],
        name="batches_tile",
        ondelete="CASCADE",
    ),
    CheckConstraint(
        "state IN ('sealed', 'submitted', 'confirmed', 'finalized')", name="batches_state"
    ),
    _partial("batches_one_open", "user_id", where="state IN ('sealed', 'submitted')", unique=True),
    _partial("batches_to_submit", "not_before", where="state = 'sealed'"),
    _partial("batches_to_settle", "tx_signature", where="state IN ('submitted', 'confirmed')"),
    _partial("batches_to_archive", "user_id", where="state = 'finalized' AND NOT archived"),
)

# The registries that `moorlog reanchor` has left, from 0, and the batches finalized in them.
earlier_registries = Table(
    "earlier_registries",
    schema,
    _key("number", Integer),
    _required("genesis_hash", Text),
    _required("program_id", Text),
    _required("registry", Text),
)

earlier_batches = Table(
    "earlier_batches",
    schema,
    _key("user_id", Uuid),
    _key("registry_number", Integer),
    _required("from_count", BigInteger),
    _key("to_count", BigInteger),
    _required("merkle_root", LargeBinary),
    Column("tx_signature", Text),
    Column("slot", BigInteger),
    _required("archived", Boolean),
    _partial("earlier_batches_to_archive", "registry_number", where="NOT archived"),
)

# It has its row if the chain says that the registry is a shared one.
ledger = Table(
    "ledger", schema, *_only_row("ledger"), _required("oldest_map", BigInteger, default="0")
)

# The checkpoints of sealed batches, until one task appends them all.
ledger_queue = Table(
    "ledger_queue",
    schema,
    _required("user_id", Uuid),
    _required("checksum", BigInteger),
    _now("queued_at"),
    _required("entry", LargeBinary),
    _required("consistency", LargeBinary),
    _required("follows", LargeBinary),
    Index("ledger_queue_by_time", "queued_at"),
)

# A checkpoint has the user and the count of its batch. The ledger's tree is in `tiles`.
ledger_entries = Table(
    "ledger_entries",
    schema,
    _key("position", BigInteger),
    Column("to_count", BigInteger),
    Column("user_id", Uuid),
    _required("entry", LargeBinary),
    _required("consistency", LargeBinary),
    Index("ledger_entries_by_log", "user_id", "to_count"),
)

ledger_batches = Table(
    "ledger_batches",
    schema,
    _required("from_count", BigInteger),
    _key("to_count", BigInteger),
    _required("merkle_root", LargeBinary),
    _required("state", Text, default="'sealed'"),
    Column("tx_signature", Text),
    Column("slot", BigInteger),
    _required("failures", Integer, default="0"),
    _required("expiries", Integer, default="0"),
    Column("last_error", Text),
    _now("not_before"),
    CheckConstraint(
        "state IN ('sealed', 'submitted', 'confirmed', 'finalized')", name="ledger_batches_state"
    ),
    Index(
        "ledger_batches_one_open",
        text("(true)"),
        postgresql_where=text("state <> 'finalized'"),
        unique=True,
    ),
)

# The map's tiles. A row was made by the ledger's batch that starts at `since`.
ledger_map = Table(
    "ledger_map",
    schema,
    _required("since", BigInteger),
    _required("name", Text(collation="C")),
    _required("slots", LargeBinary),
    PrimaryKeyConstraint("name", "since"),
    Index("ledger_map_by_age", "since"),
)

# Every transaction of the last week. Its bytes are kept for as long as it can still land.
attempts = Table(
    "attempts",
    schema,
    _key("signature", Text),
    _required("state", Text, default="'pending'"),
    Column("transaction", LargeBinary),
    _required("last_valid_block_height", BigInteger),
    _required("batch_ids", ARRAY(Uuid)),  # for each instruction, the batch that it serves
    _required("payer", Text),
    _required("fee", BigInteger),
    _required("rent", BigInteger),
    Column("error", Text),
    _now("signed_at"),
    _now("sent_at"),
    _now("not_before"),
    CheckConstraint(
        "state IN ('pending', 'finalized', 'failed', 'refused', 'expired')", name="attempts_state"
    ),
    _partial("attempts_to_settle", "not_before", where="state = 'pending'"),
    Index("attempts_by_time", "signed_at"),
)

# What each archive segment holds, so that the loss of one can be named without opening any.
segments = Table(
    "segments",
    schema,
    _key("name", Text),
    _required("user_ids", ARRAY(Uuid)),
    _required("from_counts", ARRAY(BigInteger)),
    _required("to_counts", ARRAY(BigInteger)),
    _now("created_at"),
    _required("is_old", Boolean, default="false"),  # until `moorlog reencrypt` has replaced it
)

key_files = Table("key_files", schema, _key("name", Text))

# The key file that holds the keys of a span of one log. The span from -1 stands for a user's name.
key_places = Table(
    "key_places",
    schema,
    _required("user_id", Uuid),
    _required("from_count", BigInteger),
    _required("to_count", BigInteger),
    _required("file", Text),
    Index("key_places_by_log", "user_id", "from_count"),
    Index("key_places_by_file", "file"),
)

# The objects that a daily audit has found sound. One of the ledger's has the span of its entries.
audited_objects = Table(
    "audited_objects",
    schema,
    _key("name", Text(collation="C")),
    _required("version", Text),
    Column("first_entry", BigInteger),
    Column("past_entry", BigInteger),
    _now("audited_at"),
)

# A chain of blobs on Walrus, under one master key. Only the newest replica grows.
replicas = Table(
    "replicas",
    schema,
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    _required("master_key_id", LargeBinary),
    _now("begun_at"),
    Column("caught_up_at", DateTime(timezone=True)),
    _required("is_incomplete", Boolean, default="false"),
)

replica_blobs = Table(
    "replica_blobs",
    schema,
    _key("replica_id", BigInteger, ForeignKey("replicas.id", ondelete="CASCADE")),
    _key("number", BigInteger),
    _required("blob_id", Text),
    _required("digest", LargeBinary),
    _required("end_epoch", BigInteger),
    _now("published_at"),
    _required("is_read_back", Boolean, default="false"),
)

# The archive's objects whose contents the newest replica has.
replica_objects = Table(
    "replica_objects",
    schema,
    _key("name", Text),
    _required("is_read_back", Boolean, default="false"),
)

# Key files whose sweep is still running, or died before it had noted their places.
begun_key_files = Table("begun_key_files", schema, _key("name", Text), _now("begun_at"))

# The keys that the workers have yet to destroy in the archive.
erasure_orders = Table(
    "erasure_orders",
    schema,
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    _required("user_id", Uuid),
    _required("record", LargeBinary),
    _required("leaves", LargeBinary),
    _required("erases_name", Boolean),
    _required("signature", LargeBinary),
    _required("is_record_archived", Boolean, default="false"),
    _now("ordered_at"),
    Column("last_error", Text),
    Index("erasure_orders_by_record", "user_id", "record"),
)

# Segments that were replaced, or that `restore` has made up for or was told to do without.
written_off = Table("written_off", schema, _key("segment", Text))

# Every index that `restore` changed. A memory that was set aside has no `to_index`.
moves = Table(
    "moves",
    schema,
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    _required("user_id", Uuid),
    Column("leaf_hash", LargeBinary),
    _required("from_index", BigInteger),
    Column("to_index", BigInteger),
    _now("moved_at"),
    _required("reported", Boolean, default="false"),
)

# Whole rows of `memories` and `data_keys` that were beyond repair, as `restore` found them.
set_aside = Table(
    "set_aside",
    schema,
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    _required("user_id", Uuid),
    Column("leaf_hash", LargeBinary),
    _required("contents", JSONB),
    _now("set_aside_at"),
)

# In `api_keys` and `suspensions`, a tenant's id stands in `owner_pubkey`.
tenants = Table(
    "tenants",
    schema,
    _key("id", Text),
    _required("label", Text),
    _required("namespace", LargeBinary),  # encrypted
    _now("created_at"),
    _required("max_users", BigInteger),
    Column("max_bytes", BigInteger),
    _now("changed_at"),
    _required("user_count", BigInteger, default="0"),
    _required("counted_bytes", BigInteger, default="0"),  # kept up only while there is a cap
    _required("archived", Boolean, default="false"),
    Index("tenants_by_label", "label"),
    _partial("tenants_with_byte_cap", "id", where="max_bytes IS NOT NULL"),
    _partial("tenants_to_archive", "id", where="NOT archived"),
)

# One row for each user of a tenant.
names = Table(
    "names",
    schema,
    _key("owner_pubkey", Text),
    _required("tenant_id", Text),
    Column("encrypted", LargeBinary),  # null once it is erased
    _required("archived", Boolean, default="false"),
    Index("names_by_tenant", "tenant_id", "owner_pubkey"),
    _partial("names_to_archive", "owner_pubkey", where="NOT archived"),
)

api_keys = Table(
    "api_keys",
    schema,
    _key("id", Text),
    _required("owner_pubkey", Text),
    _required("digest", LargeBinary),
    _now("created_at"),
    Column("revoked_at", DateTime(timezone=True)),
    _required("archived", Boolean, default="false"),
    Column("made_with", Text),  # the key that asked for this one, if a key did
    _required("can_erase", Boolean, default="false"),
    Index(
        "api_keys_by_owner", "owner_pubkey", text("(revoked_at IS NOT NULL)"), "created_at", "id"
    ),
    _partial("api_keys_by_maker", "made_with", where="made_with IS NOT NULL"),
    _partial("api_keys_to_archive", "id", where="NOT archived"),
)

# A sign-in's token works only while it has a row here.
sign_ins = Table(
    "sign_ins",
    schema,
    _key("id", Uuid),
    _required("expires_at", DateTime(timezone=True)),
    Index("sign_ins_by_expiry", "expires_at"),
)

# An owner is suspended while any row of theirs is not lifted.
suspensions = Table(
    "suspensions",
    schema,
    _key("id", Uuid),
    _required("owner_pubkey", Text),
    _now("suspended_at"),
    Column("lifted_at", DateTime(timezone=True)),
    _required("archived", Boolean, default="false"),
    _partial("suspensions_in_force", "owner_pubkey", where="lifted_at IS NULL"),
    _partial("suspensions_to_archive", "id", where="NOT archived"),
)

# The strangers who were let in. MOORLOG_MAX_SIGN_UPS caps these rows.
sign_ups = Table("sign_ups", schema, _key("owner_pubkey", Text), _now("created_at"))

# Sign-in challenges that were answered, kept until they have expired anyway.
spent_challenges = Table(
    "spent_challenges",
    schema,
    _key("nonce", Text),
    _required("expires_at", DateTime(timezone=True)),
    Index("spent_challenges_by_expiry", "expires_at"),
)

# Unlogged, so that counting a request waits for no disk. A crash forgives a minute's requests.
rate_limits = Table(
    "rate_limits",
    schema,
    _key("caller", Text),
    _required("booked_until", DateTime(timezone=True)),
    prefixes=["UNLOGGED"],
)

# Trouble that holds up every log. A row lasts for as long as its cause does.
alarms = Table(
    "alarms",
    schema,
    _key("name", Text),
    _required("detail", Text),
    _required("failures", Integer, default="1"),
    _now("since"),
    _now("seen_at"),
    _now("retry_at"),
)

# Counters and gauges, kept here so that they add up across processes, machines and restarts.
tallies = Table(
    "tallies",
    schema,
    _key("name", Text),
    _key("label", Text),
    _required("value", Double),
)
