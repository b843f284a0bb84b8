"""The statements with which a restore finds each memory's key, and keeps erased ones erased."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.envelope import NO_KEY
from moorlog.store import key_places, keys
from moorlog.store.database import AnyRow, run, stream
from moorlog.store.erasing import IS_BLANK
from moorlog.store.key_places import NAME_INDEX
from moorlog.store.memories import Row, row_of
from moorlog.store.rows import Rows
from moorlog.store.scratch.erasures import ITS_RECORDS, OLD_COPIES, UNKNOWN_PLACES
from moorlog.store.scratch.mirror import ITS_SLOTS
from moorlog.store.scratch.rebuilding import usable_keys
from moorlog.store.scratch.tables import IN_PAGE

# The records that may be why the copy `m` has no key, wherever they will stand in the log.
_COVERING = """
    SELECT record FROM records WHERE user_id = m.user_id AND named = m.leaf_hash
    UNION ALL SELECT record FROM records WHERE user_id = m.user_id AND before > m.leaf_index
"""


def give_keys(db: Connection, key_ids: Mapping[UUID, Iterable[int]]) -> None:
    """Give each copy a key of its memory that opens: if it can, one under a data key in use."""
    usable = usable_keys(key_ids)
    run(
        db,
        f"""
        UPDATE copies SET data_key_id = best.data_key_id, wrapped_key = best.wrapped_key
        FROM (
            SELECT m.ctid, chosen.* FROM copies m, LATERAL (
                SELECT data_key_id, wrapped_key FROM ({ITS_SLOTS}) s
                WHERE ((user_id, data_key_id) IN (SELECT * FROM {usable})) IS TRUE
                ORDER BY (SELECT {keys.IS_RETIRED} FROM data_keys
                          WHERE (user_id, id) = (s.user_id, s.data_key_id)), file NULLS FIRST
                LIMIT 1) chosen
            WHERE {IN_PAGE} AND version = 2 AND fault IS NULL
              AND (chosen.data_key_id, chosen.wrapped_key)
                  IS DISTINCT FROM (m.data_key_id, m.wrapped_key)
        ) best WHERE copies.ctid = best.ctid
        """,
        page=list(key_ids),
        **usable.values,
    )


def scan_record_copies(db: Connection, page: Sequence[UUID]) -> Iterator[tuple[UUID, Row]]:
    """One copy of each record that has a key. Forgets what the audit had read of the records."""
    run(db, f"DELETE FROM records WHERE {IN_PAGE}", page=page)
    found = stream(
        db,
        f"""
        SELECT DISTINCT ON (user_id, leaf_hash) user_id, leaf_index, checksum, created_at, NULL,
               leaf_hash, data_key_id, iv, ciphertext, NULL, request_key, version, true, wrapped_key
        FROM copies WHERE {IN_PAGE} AND is_record AND fault IS NULL AND wrapped_key IS NOT NULL
        """,
        at_once=32,
        page=page,
    )
    return ((stored[0], row_of(stored[1:])) for stored in found)


def judge_keyless(db: Connection, key_ids: Mapping[UUID, Iterable[int]], no_key: str) -> None:
    """A copy with no key that opens is erased if a record covers it, and is otherwise at fault."""
    usable = usable_keys(key_ids)
    keyless = f"""
        {IN_PAGE} AND version = 2 AND fault IS NULL AND (
            wrapped_key IS NULL OR (user_id, data_key_id) NOT IN (SELECT * FROM {usable}))
    """
    for change in (
        f"""SET wrapped_key = NULL, data_key_id = {NO_KEY}, erased_by = ({_COVERING} LIMIT 1)
            WHERE {keyless} AND NOT is_record AND ({_COVERING} LIMIT 1) IS NOT NULL""",
        f"SET fault = :no_key WHERE {keyless} AND is_held AND erased_by IS NULL",
    ):
        run(db, f"UPDATE copies m {change}", page=list(key_ids), no_key=no_key, **usable.values)


def place_records(db: Connection, page: Sequence[UUID]) -> Sequence[AnyRow]:
    """Note where each record stands now, if anywhere. Returns those that erase all, by age."""
    run(
        db,
        f"""
        UPDATE records r SET leaf_index = (
            SELECT leaf_index FROM memories WHERE (user_id, leaf_hash) = (r.user_id, r.record))
        WHERE {IN_PAGE}
        """,
        page=page,
    )
    found = f"SELECT * FROM records WHERE {IN_PAGE} AND before IS NOT NULL ORDER BY created_at"
    return run(db, found, page=page).all()


def logs_with_records(db: Connection, page: Sequence[UUID]) -> Sequence[UUID]:
    return (
        run(db, f"SELECT DISTINCT user_id FROM records WHERE {IN_PAGE}", page=page).scalars().all()
    )


class Due(NamedTuple):
    """A memory that is to be erased, or whose erasure is not complete."""

    leaf_index: int
    leaf_hash: bytes
    record: bytes
    is_named: bool  # in a way that a verifier accepts. If not, it needs a record of its own


def scan_due(
    db: Connection, user_id: UUID, doubtful: Iterable[tuple[bytes, datetime, int, int]]
) -> Iterator[Due]:
    """Each of `doubtful` is a record, its time, and a span in which it erases what is older."""
    spans = Rows("span", "record bytea, time timestamptz, first int8, past int8", doubtful)
    found = stream(
        db,
        f"""
        SELECT leaf_index, leaf_hash, coalesce(own, owed), own IS NOT NULL FROM (
            SELECT m.leaf_index, m.leaf_hash, m.erased_by, {IS_BLANK} AS is_blank,
                   ({ITS_RECORDS} ORDER BY record = m.erased_by DESC, leaf_index LIMIT 1) AS own,
                   coalesce(
                       (SELECT record FROM records WHERE user_id = m.user_id
                          AND named = m.leaf_hash AND leaf_index IS NULL LIMIT 1),
                       (SELECT record FROM {spans} WHERE m.created_at <= time
                          AND m.leaf_index >= first AND m.leaf_index < past LIMIT 1),
                       (SELECT record FROM records WHERE m.wrapped_key IS NULL
                          AND user_id = m.user_id AND record = m.erased_by LIMIT 1)) AS owed,
                   EXISTS ({ITS_SLOTS} AND file IS NOT NULL) AS has_slot
            FROM memories m WHERE user_id = :user_id AND NOT is_record OFFSET 0
        ) judged
        WHERE coalesce(own, owed) IS NOT NULL
          AND (own IS NULL OR own IS DISTINCT FROM erased_by OR NOT is_blank OR has_slot)
        ORDER BY leaf_index
        """,
        user_id=user_id,
        **spans.values,
    )
    return map(Due._make, found)


def has_written_since(db: Connection, user_id: UUID, time: datetime) -> bool:
    found = run(
        db,
        """
        SELECT true FROM memories WHERE user_id = :user_id AND NOT is_record
          AND (created_at > :time OR erased_by IS NULL) LIMIT 1
        """,
        user_id=user_id,
        time=time,
    )
    return bool(found.scalar())


def restore_names(db: Connection, user_ids: Sequence[UUID]) -> None:
    """Undo the erasure of these users' names, if the archive still has them."""
    run(
        db,
        f"""
        UPDATE names n SET encrypted = a.encrypted FROM archived_names a
        WHERE a.owner_pubkey = n.owner_pubkey AND {IN_PAGE} AND n.encrypted IS NULL
          AND a.encrypted IS NOT NULL
        """,
        page=user_ids,
    )


def note_places(db: Connection, page: Sequence[UUID]) -> None:
    """Note each copy that a later erasure has to find, by where its memory stands now."""
    of_page = f"(SELECT s.* FROM memories m, LATERAL ({ITS_SLOTS} OFFSET 0) s WHERE m.{IN_PAGE})"
    run(
        db,
        f"""
        INSERT INTO key_places (user_id, from_count, to_count, file)
        SELECT user_id, min(leaf_index), max(leaf_index) + 1, file
        FROM ({UNKNOWN_PLACES.format(of_page)}) unknown
        GROUP BY user_id, file, leaf_index / {key_places.BLOCK}
        """,
        page=page,
    )
    run(
        db,
        f"""
        UPDATE users SET old_count = coalesce((
            SELECT max(leaf_index) + 1 FROM (
                SELECT leaf_index FROM memories WHERE user_id = users.id AND version = 1
                UNION ALL SELECT leaf_index FROM ({OLD_COPIES} AND c.user_id = users.id) old
            ) each_one), 0)
        WHERE id = ANY(CAST(:page AS uuid[]))
        """,
        page=page,
    )


def note_places_of_names(db: Connection) -> None:
    run(
        db,
        f"""
        INSERT INTO key_places (user_id, from_count, to_count, file)
        SELECT user_id, {NAME_INDEX}, {NAME_INDEX + 1}, file FROM archived_names a
        WHERE encrypted IS NOT NULL
          AND NOT EXISTS ({key_places.covering("a.user_id", str(NAME_INDEX))} AND file = a.file)
        """,
    )


def release_orders(db: Connection) -> None:
    """Those whose records are in the archive need not wait for a sweep to put them there again."""
    run(
        db,
        """
        UPDATE erasure_orders SET is_record_archived = true WHERE (user_id, record) IN (
            SELECT user_id, leaf_hash FROM copies WHERE is_record AND NOT is_held)
        """,
    )
