"""Holding Postgres and the archive to what the erasure records say.

A record counts only once it has been decrypted, so nobody without the master key can forge one.
"""

from collections.abc import Iterable, Sequence
from uuid import UUID

from sqlalchemy import Connection

from moorlog.proof.erasure import Erasure
from moorlog.store import key_places
from moorlog.store.database import run
from moorlog.store.erasing import IS_BLANK
from moorlog.store.memories import Row
from moorlog.store.scratch import findings
from moorlog.store.scratch.mirror import ITS_SLOTS, in_ranges
from moorlog.store.scratch.tables import IN_PAGE, CopyBuffer

# The records that erase the memory `m` beyond doubt. One that a restore has moved no longer stands
# at its `before`, and then speaks only for those that are blank already.
ITS_RECORDS = """
    SELECT record FROM (
        SELECT * FROM records WHERE user_id = m.user_id AND named = m.leaf_hash
        UNION ALL SELECT * FROM records
        WHERE user_id = m.user_id AND before > m.leaf_index
          AND (before = leaf_index OR m.wrapped_key IS NULL AND m.version <> 1)
    ) r WHERE r.leaf_index > m.leaf_index AND NOT m.is_record
"""
_HAS_ORDER = """EXISTS (
    SELECT FROM erasure_orders o WHERE o.user_id = {} AND last_error IS NULL AND {})"""
_OUTLIVING_SLOTS = f"""
    SELECT m.user_id, m.leaf_index, s.file FROM memories m, LATERAL ({ITS_SLOTS}) s
    WHERE m.erased_by IS NOT NULL AND m.wrapped_key IS NULL
      AND NOT {_HAS_ORDER.format("m.user_id", "o.record = m.erased_by")}
"""
_OUTLIVING_NAMES = f"""
    SELECT a.user_id, a.file FROM archived_names a JOIN names n USING (owner_pubkey)
    WHERE a.encrypted IS NOT NULL AND n.encrypted IS NULL
      AND NOT {_HAS_ORDER.format("a.user_id", "erases_name")}
"""
UNKNOWN_PLACES = f"""
    SELECT s.user_id, m.leaf_index, s.file FROM {{}} s JOIN memories m USING (user_id, leaf_hash)
    WHERE s.file IS NOT NULL AND s.file NOT IN (SELECT name FROM begun_key_files)
      AND ({key_places.covering("m.user_id", "m.leaf_index")} AND file = s.file LIMIT 1) IS NULL
"""
OLD_COPIES = """
    SELECT m.user_id, m.leaf_index, m.erased_by
    FROM copies c JOIN memories m USING (user_id, leaf_hash)
    WHERE c.version = 1 AND NOT c.is_held
"""


def add_record(records: CopyBuffer, user_id: UUID, row: Row, erasure: Erasure) -> None:
    record = user_id, row.memory.leaf_hash, row.leaf_index, row.created_at
    if erasure.before is not None:
        records.add(*record, None, erasure.before)
    for memory_id in erasure.ids:
        records.add(*record, bytes.fromhex(memory_id), None)


def check_rows(db: Connection, page: Sequence[UUID], *, are_records_open: bool) -> None:
    """Each blank row must have a record, and each memory that a record names must be blank."""
    has_record = """EXISTS (
        SELECT FROM memories WHERE (user_id, leaf_hash) = (m.user_id, m.erased_by)
          AND is_record AND leaf_index > m.leaf_index)"""
    must_be_blank = "erased_by IS NOT NULL"
    if are_records_open:
        has_record = f"EXISTS ({ITS_RECORDS} AND record = m.erased_by)"
        must_be_blank += f" OR EXISTS ({ITS_RECORDS})"
    rows = f"SELECT user_id, leaf_index FROM memories m WHERE {IN_PAGE}"
    findings.add_each(
        db,
        "memory_key",
        in_ranges(f"{rows} AND erased_by IS NOT NULL AND NOT {has_record}", unless="false"),
        page=page,
        detail="it is marked as erased, but no erasure record that opens names it",
    )
    findings.add_each(
        db,
        "unerased",
        in_ranges(f"{rows} AND NOT {IS_BLANK} AND ({must_be_blank})", unless="kind = 'memory_key'"),
        page=page,
        detail="Postgres holds its key or its labels, though a record erases it",
    )


def suspect_files(db: Connection) -> Sequence[str]:
    """Those that held what is erased by now. A worker may have rewritten them since."""
    suspects = (
        f"SELECT file FROM ({_OUTLIVING_SLOTS}) a UNION SELECT file FROM ({_OUTLIVING_NAMES}) b"
    )
    return run(db, suspects).scalars().all()


def keep_slots(db: Connection, file: str, tags: Iterable[bytes]) -> None:
    """Forget the file's other slots."""
    run(
        db,
        """
        WITH kept AS (SELECT unnest(CAST(:tags AS bytea[]))), keys AS (
            DELETE FROM slots WHERE file = :file AND tag NOT IN (SELECT * FROM kept))
        UPDATE archived_names SET encrypted = NULL WHERE file = :file
          AND substring(sha256(uuid_send(user_id)) FOR 16) NOT IN (SELECT * FROM kept)
        """,
        file=file,
        tags=list(tags),
    )


def check_archive(db: Connection) -> None:
    """A slot is expected to outlive its record only while an order to destroy it is waiting."""
    outliving = f"SELECT DISTINCT user_id, leaf_index FROM ({_OUTLIVING_SLOTS}) slots"
    erased_but_old = (
        f"SELECT DISTINCT user_id, leaf_index FROM ({OLD_COPIES}) old WHERE erased_by NOTNULL"
    )
    for rows, detail in (
        (outliving, "the archive still holds its key"),
        (erased_but_old, "the archive holds it as release 0.1 wrote it: run `moorlog reencrypt`"),
    ):
        findings.add_each(db, "unerased", in_ranges(rows, "kind = 'memory_key'"), detail=detail)
    each_log = "SELECT DISTINCT user_id, NULL, NULL, NULL, :detail FROM"
    findings.add_each(
        db,
        "unerased",
        f"{each_log} ({_OUTLIVING_NAMES}) names",
        detail="the archive holds the user's name, which Postgres has as erased",
    )
    findings.add_each(
        db,
        "unerased",
        """
        SELECT DISTINCT (SELECT id FROM users WHERE id = user_id), NULL, NULL, NULL, last_error
        FROM erasure_orders WHERE last_error IS NOT NULL
        """,
    )
    findings.add_each(
        db,
        "log",
        f"""
        {each_log} (
            SELECT user_id FROM ({UNKNOWN_PLACES.format("slots")}) places
            UNION SELECT user_id FROM ({OLD_COPIES} AND run NOT IN (
                SELECT id FROM runs JOIN written_off USING (segment))) old
            JOIN users ON id = user_id WHERE leaf_index >= old_count
        ) unknown WHERE NOT EXISTS (
            SELECT FROM findings
            WHERE user_id = unknown.user_id AND kind NOT IN ('segment', 'key_file'))
        """,
        detail="the archive has copies that Postgres does not know, so an erasure would miss them",
    )
