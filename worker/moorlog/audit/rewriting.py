"""Making Postgres hold what `places` says. Rows that are right already are left alone."""

from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import Connection

from moorlog.audit.desk import IN_PAGE
from moorlog.audit.mirror import HELD
from moorlog.audit.placing import IS_IN_FLIGHT
from moorlog.crypto.envelope import Envelope
from moorlog.store import tiles
from moorlog.store.database import run
from moorlog.store.memories import ROW_OVERHEAD

_APPEND_BYTES = 1024 * 1024

# Each place with its copy. OFFSET 0 holds Postgres to one look-up in an index for each, whatever
# it guesses about tables that were filled a moment ago; so does it below.
_WITH_COPIES = """
    places p, LATERAL (
        SELECT checksum # copy_index # p.leaf_index AS checksum, created_at, data_key_id, iv,
               request_key, ciphertext, CAST(convert_from(metadata, 'utf8') AS jsonb) AS metadata
        FROM copies WHERE (user_id, leaf_index, id) = (p.user_id, copy_index, copy) OFFSET 0) c
"""
_COLUMNS = """
    user_id, leaf_index, checksum, created_at, leaf_hash, data_key_id, iv, request_key, ciphertext,
    metadata
"""
_FIXED = "unnest(CAST(:page AS uuid[]), CAST(:sizes AS bigint[])) fixed (user_id, size)"


def write_memories(db: Connection, page: list[UUID]) -> int:
    """Returns how many rows were written."""
    run(db, "ANALYZE places, losses")
    _free_request_keys(db)
    run(
        db,
        """
        INSERT INTO moves (user_id, leaf_hash, from_index, to_index)
        SELECT user_id, leaf_hash, claims.leaf_index, places.leaf_index
        FROM claims JOIN places USING (user_id, leaf_hash)
        WHERE claims.leaf_index <> places.leaf_index ORDER BY user_id, places.leaf_index
        """,
    )
    run(
        db,
        f"""
        DELETE FROM memories m WHERE {IN_PAGE}
          AND NOT EXISTS (
              SELECT FROM losses l
              WHERE (l.user_id, l.leaf_index) = (m.user_id, m.leaf_index) AND is_stored OFFSET 0)
          AND NOT EXISTS (
              SELECT FROM {_WITH_COPIES} WHERE (p.user_id, p.leaf_index) = (m.user_id, m.leaf_index)
                AND (c.checksum, c.created_at, p.leaf_hash, c.data_key_id, c.iv, c.request_key,
                     c.ciphertext, c.metadata) IS NOT DISTINCT FROM
                    (m.checksum, m.created_at, m.leaf_hash, m.data_key_id, m.iv, m.request_key,
                     m.ciphertext, m.metadata)
              OFFSET 0)
        """,
        page=page,
    )
    return run(
        db,
        f"""
        INSERT INTO memories ({_COLUMNS}) SELECT {_COLUMNS} FROM {_WITH_COPIES}
        ON CONFLICT (user_id, leaf_index) DO NOTHING
        """,
    ).rowcount


def _free_request_keys(db: Connection) -> None:
    """A request that was retried across a loss made two memories. The first keeps its key."""
    repeats = f"""
        SELECT * FROM (
            SELECT p.user_id, p.leaf_index, copy, copy_index,
                   row_number() OVER (PARTITION BY p.user_id, request_key ORDER BY p.leaf_index)
            FROM {_WITH_COPIES} WHERE request_key IS NOT NULL
        ) numbered WHERE row_number > 1
    """
    this = "FROM copies WHERE (user_id, leaf_index, id) = (:user_id, :copy_index, :copy)"
    for repeat in run(db, repeats).mappings().all():
        fields = run(
            db, f"SELECT leaf_hash, data_key_id, iv, ciphertext, metadata {this}", **repeat
        )
        run(
            db,
            f"""
            WITH freed AS (
                INSERT INTO copies (run, checksum, user_id, leaf_index, created_at, leaf_hash,
                                    data_key_id, iv, metadata, ciphertext)
                SELECT {HELD}, :checksum, user_id, leaf_index, created_at, leaf_hash, data_key_id,
                       iv, metadata, ciphertext {this} RETURNING id)
            UPDATE places SET copy = (SELECT id FROM freed)
            WHERE (user_id, leaf_index) = (:user_id, :leaf_index)
            """,
            checksum=Envelope(*fields.one()).checksum(repeat["user_id"], repeat["copy_index"]),
            **repeat,
        )


def write_lengths(db: Connection, page: list[UUID], whole: list[UUID]) -> None:
    """A log with holes gives out no index again."""
    run(
        db,
        """
        UPDATE users SET leaf_count = greatest(
            (SELECT coalesce(max(leaf_index) + 1, 0) FROM places WHERE user_id = id),
            CASE WHEN id <> ALL(CAST(:whole AS uuid[])) THEN leaf_count END)
        WHERE id = ANY(CAST(:page AS uuid[]))
        """,
        page=page,
        whole=whole,
    )


def write_logs(db: Connection, fixed: Mapping[UUID, int]) -> None:
    """Each log is folded as far as it is committed. The sweep takes the rest as new writes."""
    given = {"page": list(fixed), "sizes": list(fixed.values())}
    for statement in (
        f"DELETE FROM tiles WHERE {IN_PAGE}",
        f"""
        INSERT INTO tiles (user_id, level, position, hashes)
        SELECT user_id, level, min(position), string_agg(hash, '' ORDER BY position)
        FROM regrown_nodes GROUP BY user_id, level, position / {tiles.WIDTH}
        """,
        # Those in flight stay, as far as they follow on from the final tip with the right roots.
        f"""
        CREATE TEMP TABLE kept ON COMMIT DROP AS SELECT * FROM (
            SELECT *, bool_and(fits) OVER (PARTITION BY user_id ORDER BY to_count) AS stays FROM (
                SELECT b.*, {IS_IN_FLIGHT} AND merkle_root IS NOT DISTINCT FROM root
                       AND from_count = lag(to_count, 1, final_size)
                                        OVER (PARTITION BY b.user_id ORDER BY to_count) AS fits
                FROM batches b JOIN anchors USING (user_id)
                LEFT JOIN regrown_tips grown ON (grown.user_id, size) = (b.user_id, to_count)
                WHERE b.{IN_PAGE} AND to_count > final_size
            ) judged
        ) chained WHERE stays
        """,
        f"DELETE FROM batches WHERE {IN_PAGE}",
        """
        INSERT INTO batches
            (user_id, from_count, to_count, merkle_root, state, tx_signature, slot, archived)
        SELECT c.user_id,
               coalesce(lag(to_count) OVER (PARTITION BY c.user_id ORDER BY to_count), 0),
               to_count, root, 'finalized', tx_signature, slot, archived
        FROM commits c JOIN regrown_tips grown ON (grown.user_id, size) = (c.user_id, to_count)
        UNION ALL
        SELECT user_id, from_count, to_count, merkle_root, state, tx_signature, slot, archived
        FROM kept
        """,
        f"""
        UPDATE logs SET folded_count = size, frontier = grown.frontier, merkle_root = root,
            sealed_count = (SELECT coalesce(max(to_count), 0) FROM batches
                            WHERE user_id = logs.user_id),
            stall = NULL, stall_reason = NULL
        FROM {_FIXED} JOIN regrown_tips grown USING (user_id, size)
        WHERE logs.user_id = fixed.user_id
        """,
        f"DELETE FROM appends WHERE {IN_PAGE}",
        f"""
        INSERT INTO appends (user_id, from_count, to_count, size, written_at, archived)
        SELECT user_id, min(leaf_index), max(leaf_index) + 1, sum(bytes), min(created_at), archived
        FROM {_FIXED}, LATERAL (
            SELECT *, leaf_index < size AS archived,
                   div(sum(bytes) OVER (ORDER BY leaf_index), {_APPEND_BYTES}) AS part
            FROM (SELECT leaf_index, created_at,
                         length(ciphertext) + length(CAST(metadata AS text))
                         + {ROW_OVERHEAD} AS bytes
                  FROM memories WHERE user_id = fixed.user_id AND leaf_index >= (
                      SELECT coalesce(max(to_count), 0) FROM batches
                      WHERE user_id = fixed.user_id AND state = 'finalized')) unanchored
        ) sized GROUP BY user_id, archived, part
        """,
    ):
        run(db, statement, **given)
