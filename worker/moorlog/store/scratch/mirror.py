"""Comparing Postgres with what the archive holds: neither may have what the other has lost."""

from sqlalchemy import Connection

from moorlog.store import key_places
from moorlog.store.scratch import earlier, findings

_ABOUT_ROWS = f"kind IN {findings.ABOUT_ROWS}"

# Queries that `restore` shares, to mend exactly what is found here.
BAD_KEY_FILES = "SELECT name, fault FROM objects WHERE fault NOTNULL AND starts_with(name, 'keys')"
BAD_SEGMENTS = """
    SELECT name, fault FROM objects WHERE fault IS NOT NULL AND starts_with(name, 'segments')
      AND name NOT IN (SELECT segment FROM written_off)
      AND name NOT IN (SELECT segment FROM archived_write_offs)
"""
# The slots of the memory `m`. This computes `hashes.key_tag`.
ITS_SLOTS = """
    SELECT * FROM slots s
    WHERE tag = substring(sha256(uuid_send(m.user_id) || m.leaf_hash) FOR 16)
"""
# While `moorlog reencrypt` runs, the archive still has the old form of rows that have the new.
UNARCHIVED_ROWS = f"""
    SELECT m.* FROM memories m JOIN logs USING (user_id)
    WHERE leaf_index < folded_count AND NOT EXISTS (
        SELECT FROM copies c WHERE NOT is_held
          AND (c.user_id, c.leaf_index, c.leaf_hash, c.created_at)
            = (m.user_id, m.leaf_index, m.leaf_hash, m.created_at)
          AND (c.version < m.version OR c.checksum = m.checksum AND (m.wrapped_key IS NULL OR (
              SELECT true FROM ({ITS_SLOTS}) s WHERE file IS NOT NULL AND CASE
                  WHEN s.data_key_id = m.data_key_id THEN s.wrapped_key = m.wrapped_key
                  ELSE EXISTS (SELECT FROM data_keys
                               WHERE (user_id, id) = (s.user_id, s.data_key_id))
                    OR EXISTS (SELECT FROM archived_keys
                               WHERE (user_id, id) = (s.user_id, s.data_key_id) AND opens) END
              LIMIT 1))))
"""
_ROWS_WITHOUT_SLOTS = f"""
    SELECT m.* FROM memories m JOIN logs USING (user_id) JOIN users ON id = user_id
    WHERE leaf_index < folded_count AND leaf_index >= old_count AND wrapped_key IS NOT NULL
      AND NOT EXISTS ({ITS_SLOTS})
"""
_ROWS_OF_READ_FILES_WITHOUT_SLOTS = f"""
    SELECT DISTINCT m.user_id, m.leaf_index
    FROM objects JOIN key_places p ON file = name COLLATE "default" AND is_skipped IS NULL,
    LATERAL (
        {_ROWS_WITHOUT_SLOTS} AND user_id = p.user_id AND leaf_index >= from_count
          AND leaf_index < to_count OFFSET 0) m
    WHERE NOT EXISTS ({key_places.covering("m.user_id", "m.leaf_index")}
                      AND file IN (SELECT name FROM objects WHERE is_skipped))
"""
KEY_IS_UNARCHIVED = """
    archived AND NOT EXISTS (
        SELECT FROM archived_keys a WHERE (a.user_id, a.id) = (k.user_id, k.id) AND opens)
"""
BATCH_IS_UNARCHIVED = """
    archived AND NOT EXISTS (
        SELECT FROM archived_batches a WHERE (a.user_id, a.to_count) = (b.user_id, b.to_count)
          AND a.tx_signature IS NOT DISTINCT FROM b.tx_signature)
"""
API_KEY_IS_UNARCHIVED = """
    archived AND NOT EXISTS (
        SELECT FROM archived_api_keys a
        WHERE a.id = k.id AND (a.revoked_at IS NOT NULL OR k.revoked_at IS NULL))
"""
SUSPENSION_IS_UNARCHIVED = """
    archived AND NOT EXISTS (
        SELECT FROM archived_suspensions a
        WHERE a.id = s.id AND (a.lifted_at IS NOT NULL OR s.lifted_at IS NULL))
"""
# Each suspension that the archive holds and Postgres does not, or holds without its lifting.
LOST_SUSPENSIONS = """
    SELECT * FROM (
        SELECT DISTINCT ON (id) * FROM archived_suspensions ORDER BY id, lifted_at NULLS LAST) a
    WHERE NOT EXISTS (
        SELECT FROM suspensions s WHERE (s.id, s.owner_pubkey) = (a.id, a.owner_pubkey)
          AND (s.lifted_at IS NOT NULL OR a.lifted_at IS NULL))
"""
# A stale database accepts a key that was revoked, and so lets it make more.
KEYS_OF_REVOKED_KEYS = """
    SELECT made.* FROM api_keys made JOIN api_keys maker ON maker.id = made.made_with
    WHERE made.revoked_at IS NULL AND maker.revoked_at IS NOT NULL
"""
# Each API key as it was first archived, and revoked if it ever was.
TRUE_API_KEYS = """
    SELECT DISTINCT ON (id) id, owner_pubkey, digest, created_at, made_with, can_erase,
           min(revoked_at) OVER (PARTITION BY id) AS revoked_at
    FROM archived_api_keys ORDER BY id, segment COLLATE "C"
"""


def compare(db: Connection, *, with_contents: bool, is_daily: bool) -> None:
    """Without the master key, the objects were only checked, and their contents are not there."""
    _check_objects(db)
    if with_contents:
        _check_memories(db)
        _check_keys(db)
        _check_batches(db)
        earlier.compare(db)
        _check_api_keys(db)
        _check_suspensions(db)
    else:
        rows = _ROWS_OF_READ_FILES_WITHOUT_SLOTS if is_daily else _ROWS_WITHOUT_SLOTS
        lacking = in_ranges(rows, unless=_ABOUT_ROWS)
        findings.add_each(db, "unarchived", lacking, detail="the archive does not hold its key")


def _check_objects(db: Connection) -> None:
    findings.add_each(
        db,
        "segment",
        f"""
        SELECT user_id, from_count, to_count - from_count, name, fault
        FROM ({BAD_SEGMENTS}) bad LEFT JOIN segments USING (name)
        LEFT JOIN unnest(user_ids, from_counts, to_counts) held (user_id, from_count, to_count)
               ON true
        """,
    )
    findings.add_each(db, "key_file", f"SELECT NULL, NULL, NULL, * FROM ({BAD_KEY_FILES}) bad")


def _check_memories(db: Connection) -> None:
    findings.add_each(
        db,
        "missing",
        in_ranges(
            """
            SELECT DISTINCT user_id, leaf_index FROM copies c
            WHERE NOT EXISTS (SELECT FROM memories m
                              WHERE (m.user_id, m.leaf_hash) = (c.user_id, c.leaf_hash))
              AND NOT EXISTS (SELECT FROM set_aside s
                              WHERE (s.user_id, s.leaf_hash) = (c.user_id, c.leaf_hash))
            """,
            unless=f"{_ABOUT_ROWS} OR kind = 'chain_only'",
        ),
        detail="in the archive, but not in Postgres",
    )
    findings.add_each(
        db,
        "unarchived",
        in_ranges(UNARCHIVED_ROWS, unless=f"{_ABOUT_ROWS} OR kind = 'segment'"),
        detail="the archive does not hold it as Postgres does, with its index, time and key",
    )


def in_ranges(query: str, unless: str) -> str:
    """Findings for runs of the memories in `query`, leaving out those that are named already."""
    return f"""
        SELECT user_id, first, count, NULL, :detail FROM (
            SELECT user_id, min(leaf_index) AS first, count(*) FROM (
                SELECT user_id, leaf_index,
                       leaf_index - row_number()
                           OVER (PARTITION BY user_id ORDER BY leaf_index) AS island
                FROM ({query}) each_one
            ) numbered GROUP BY user_id, island
        ) ranges
        WHERE count > (
            SELECT coalesce(sum(least(f.leaf_index + f.count, first + ranges.count)
                                - greatest(f.leaf_index, first)), 0)
            FROM findings f WHERE f.user_id = ranges.user_id AND ({unless})
              AND f.leaf_index < first + ranges.count AND f.leaf_index + f.count > first)
    """


def _check_keys(db: Connection) -> None:
    findings.add_each(
        db,
        "key_file",
        """
        SELECT user_id, NULL, NULL, file, format('its copy of data key %s does not open', id)
        FROM archived_keys JOIN data_keys USING (user_id, id) WHERE NOT opens
        """,
    )
    findings.add_each(
        db,
        "unarchived",
        f"""
        SELECT user_id, NULL, NULL, NULL, format('the archive has no good copy of data key %s', id)
        FROM data_keys k WHERE {KEY_IS_UNARCHIVED}
        """,
    )


def _check_batches(db: Connection) -> None:
    findings.add_each(
        db,
        "batch",
        """
        SELECT DISTINCT user_id, a.from_count, to_count - a.from_count, NULL,
               'Postgres lacks this finalized batch, or has it under another signature'
        FROM archived_batches a LEFT JOIN batches b USING (user_id, to_count)
        WHERE EXISTS (SELECT FROM users WHERE id = user_id)
          AND (state IS DISTINCT FROM 'finalized'
               OR a.tx_signature IS NOT NULL AND b.tx_signature IS DISTINCT FROM a.tx_signature
                  AND NOT EXISTS (SELECT FROM archived_batches same
                                  WHERE (same.user_id, same.to_count, same.tx_signature)
                                      = (b.user_id, b.to_count, b.tx_signature)))
        """,
    )
    findings.add_each(
        db,
        "unarchived",
        f"""
        SELECT user_id, from_count, to_count - from_count, NULL,
               format('the archive does not hold batch %s as Postgres does', id)
        FROM batches b WHERE {BATCH_IS_UNARCHIVED}
        """,
    )


def _check_api_keys(db: Connection) -> None:
    findings.add_each(
        db,
        "api_key",
        f"""
        SELECT NULL, NULL, NULL, format('API key %s of %s', id, a.owner_pubkey), fault
        FROM ({TRUE_API_KEYS}) a LEFT JOIN api_keys k USING (id), LATERAL (SELECT CASE
            WHEN k.digest IS NULL THEN 'it is in the archive, but not in Postgres'
            WHEN (k.owner_pubkey, k.digest, k.can_erase) <> (a.owner_pubkey, a.digest, a.can_erase)
                THEN 'its digest, its owner or its right is not what was archived'
            WHEN k.made_with IS DISTINCT FROM a.made_with
                THEN 'the key that it was made with is not what was archived'
            WHEN k.revoked_at IS NULL AND a.revoked_at IS NOT NULL
                THEN 'it was revoked, but Postgres accepts it'
            END AS fault) judged
        WHERE fault IS NOT NULL
        """,
    )
    findings.add_each(
        db,
        "api_key",
        f"""
        SELECT NULL, NULL, NULL, format('API key %s of %s', id, owner_pubkey),
               'it was made with a key that is revoked, but Postgres accepts it'
        FROM ({KEYS_OF_REVOKED_KEYS}) orphans
        """,
    )
    findings.add_each(
        db,
        "unarchived",
        f"""
        SELECT NULL, NULL, NULL, format('API key %s of %s', id, owner_pubkey),
               'the archive lacks it, or its revocation'
        FROM api_keys k WHERE {API_KEY_IS_UNARCHIVED}
        """,
    )


def _check_suspensions(db: Connection) -> None:
    named = "SELECT NULL, NULL, NULL, format('suspension of %s', owner_pubkey), :detail"
    findings.add_each(
        db,
        "missing",
        f"{named} FROM ({LOST_SUSPENSIONS}) lost",
        detail="Postgres lacks it, or its lifting",
    )
    findings.add_each(
        db,
        "unarchived",
        f"{named} FROM suspensions s WHERE {SUSPENSION_IS_UNARCHIVED}",
        detail="the archive lacks it, or its lifting",
    )
