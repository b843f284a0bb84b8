"""Working out the true ledger from its two copies, and comparing Postgres's with it.

`true_batches` and `true_entries` hold the outcome. An entry comes from the archive if that has its
whole batch, and otherwise from Postgres.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import Connection

from moorlog.proof.tree import EMPTY_ROOT, EMPTY_TIP, HASH_SIZE, Tip
from moorlog.store import tiles
from moorlog.store.database import fetch, run, stream
from moorlog.store.ledger.entries import LEDGER_ID
from moorlog.store.rows import Rows
from moorlog.store.scratch import findings
from moorlog.store.scratch.tables import IN_PAGE

_TABLES = "ledger_parts, archived_entries, known_batches, true_batches, true_entries"
_ENTRY = "position, to_count, user_id, entry, consistency"
_NOTE_TIPS = """
    INSERT INTO tips (user_id, size, root)
    SELECT DISTINCT ON (user_id) user_id, to_count, substring(entry FROM 42) FROM {}
    WHERE user_id IS NOT NULL AND position >= :start AND position < :end AND {}
    ORDER BY user_id, position DESC
    ON CONFLICT (user_id) DO UPDATE SET size = excluded.size, root = excluded.root
"""


def begin(db: Connection) -> Tip:
    """Start afresh, from the batches that Postgres has now. Returns the last one's tip."""
    run(db, f"TRUNCATE {_TABLES}, tips; DELETE FROM findings WHERE kind = 'ledger'")
    run(
        db,
        """
        INSERT INTO known_batches
        SELECT from_count, lag(merkle_root, 1, :empty) OVER (ORDER BY to_count), to_count,
               merkle_root, false, state = 'finalized', tx_signature, slot
        FROM ledger_batches
        """,
        empty=EMPTY_ROOT,
    )
    last = run(db, "SELECT to_count, root FROM known_batches ORDER BY 1 DESC LIMIT 1").first()
    return Tip(*last) if last else EMPTY_TIP


def note_archived(db: Connection) -> None:
    """Add the batches of which the archive has every part."""
    run(
        db,
        """
        DELETE FROM ledger_parts WHERE id NOT IN (SELECT min(id) FROM ledger_parts
                                                  GROUP BY root, start);
        INSERT INTO known_batches (from_count, root_before, to_count, root, is_archived)
        SELECT from_count, root_before, to_count, root, true FROM ledger_parts
        GROUP BY 1, 2, 3, 4 HAVING sum(length) = to_count - from_count;
        ANALYZE ledger_parts, archived_entries, known_batches
        """,
    )


def last_final_tip(db: Connection, most: int, landed: Iterable[Tip]) -> Tip:
    """The longest that known batches reach from the start, of those that are known to be final.

    Those are `landed`, Postgres's finalized ones, and any on which another batch was begun.
    """
    past = Rows("landed", "size bigint, root bytea", landed)
    found = run(
        db,
        f"""
        WITH RECURSIVE reached (size, root) AS (
            SELECT CAST(0 AS int8), CAST(:empty AS bytea)
            UNION SELECT to_count, b.root FROM reached JOIN known_batches b
                  ON (from_count, root_before) = (size, reached.root) AND to_count <= :most)
        SELECT * FROM reached INTERSECT (
            SELECT * FROM {past} UNION ALL SELECT from_count, root_before FROM known_batches
            UNION ALL SELECT to_count, root FROM known_batches WHERE is_final)
        ORDER BY size DESC LIMIT 1
        """,
        empty=EMPTY_ROOT,
        most=most,
        **past.values,
    ).first()
    return Tip(*found) if found else EMPTY_TIP


def choose(db: Connection, end: Tip, through: Iterable[Tip] = ()) -> bool:
    """Take the batches that lead to `end`, unless they have a gap or miss one of `through`."""
    run(db, "TRUNCATE true_batches")
    run(
        db,
        """
        WITH RECURSIVE walk (from_count, root_before, to_count, root, is_archived) AS (
            SELECT CAST(:size AS int8), CAST(:root AS bytea), CAST(NULL AS int8),
                   CAST(NULL AS bytea), false
            UNION ALL SELECT earlier.* FROM walk, LATERAL (
                SELECT from_count, root_before, to_count, root, is_archived FROM known_batches
                WHERE (to_count, root) = (walk.from_count, walk.root_before)
                  AND from_count < to_count
                ORDER BY is_archived DESC LIMIT 1) earlier)
        INSERT INTO true_batches
        SELECT from_count, walk.root_before, to_count, root, walk.is_archived, tx_signature, slot
        FROM walk LEFT JOIN (SELECT * FROM known_batches WHERE is_final) held
                  USING (from_count, to_count, root)
        WHERE to_count IS NOT NULL
        """,
        size=end.size,
        root=end.root,
    )
    passes = "SELECT true FROM true_batches WHERE (to_count, root) = (:size, :root)"
    is_whole = run(db, "SELECT true FROM true_batches WHERE from_count = 0").scalar()
    if (end.size and not is_whole) or not all(
        run(db, passes, size=size, root=root).scalar() for size, root in through if size
    ):
        return False
    _gather_entries(db)
    return True


def _gather_entries(db: Connection) -> None:
    run(
        db,
        f"""
        TRUNCATE true_entries;
        ANALYZE true_batches;
        INSERT INTO true_entries
        SELECT {_ENTRY} FROM archived_entries WHERE part IN (
            SELECT id FROM ledger_parts JOIN true_batches USING (from_count, to_count, root)
            WHERE is_archived)
        UNION ALL SELECT held.* FROM true_batches b, LATERAL (
            SELECT {_ENTRY} FROM ledger_entries
            WHERE position >= b.from_count AND position < b.to_count OFFSET 0) held
        WHERE NOT is_archived;
        ANALYZE true_entries
        """,
    )


def scan_entries(db: Connection) -> Iterator[tuple[Any, ...]]:
    """Each one's user, entry and proof."""
    return stream(db, "SELECT user_id, entry, consistency FROM true_entries ORDER BY position")


def scan_batches(db: Connection) -> Iterator[tuple[Any, ...]]:
    """Each one's start and the root there, its end and the root there, and if it is archived."""
    columns = "from_count, root_before, to_count, root, is_archived"
    return stream(db, f"SELECT {columns} FROM true_batches ORDER BY to_count")


def count_unarchived(db: Connection) -> tuple[int, int | None]:
    """How many batches the archive lacks, and where the first starts.

    An object that a daily audit has skipped is taken to hold the entries that it held before.
    """
    lacking, first = run(
        db,
        """
        WITH held (first, past) AS (
            SELECT first_entry, past_entry FROM objects WHERE is_skipped AND first_entry NOTNULL
            UNION ALL SELECT start, start + length FROM ledger_parts JOIN true_batches USING (root)
        ), gaps (first, past) AS (
            SELECT coalesce(max(past) OVER earlier, 0), first
            FROM (SELECT * FROM held UNION ALL SELECT max(to_count), NULL FROM true_batches) spans
            WINDOW earlier AS (ORDER BY first ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))
        SELECT count(DISTINCT from_count), min(from_count) FROM gaps JOIN true_batches
          ON first < past AND to_count > first AND from_count < past AND NOT is_archived
        """,
    ).one()
    return lacking, first


def scan_newest(db: Connection, start: int, end: int) -> Iterator[bytes]:
    """Each tag's last checkpoint among these entries, in the order of the tags."""
    rows = stream(
        db,
        """
        SELECT DISTINCT ON (substring(entry FOR 33)) entry FROM true_entries
        WHERE user_id IS NOT NULL AND position >= :start AND position < :end
        ORDER BY substring(entry FOR 33), position DESC
        """,
        start=start,
        end=end,
    )
    return (entry for (entry,) in rows)


def note_tips(db: Connection, size: int) -> None:
    run(db, _NOTE_TIPS.format("true_entries", "true"), start=0, end=size)


def note_newer_tips(db: Connection, page: Sequence[UUID], start: int, end: int) -> None:
    """From Postgres's entries, which were appended while the audit ran."""
    run(db, _NOTE_TIPS.format("ledger_entries", IN_PAGE), page=page, start=start, end=end)


def first_wrong_entry(db: Connection) -> int | None:
    """The first that Postgres lacks, or holds differently."""
    return run(
        db,
        """
        SELECT min(t.position) FROM true_entries t LEFT JOIN ledger_entries e USING (position)
        WHERE (t.to_count, t.user_id, t.entry, t.consistency)
              IS DISTINCT FROM (e.to_count, e.user_id, e.entry, e.consistency)
        """,
    ).scalar()


def first_wrong_batch(db: Connection) -> int | None:
    """Where the first starts that Postgres lacks, or has and should not."""
    return run(
        db,
        """
        SELECT min(from_count) FROM true_batches t
        FULL JOIN (SELECT * FROM known_batches WHERE NOT is_archived) held
             USING (from_count, to_count, root)
        WHERE t.is_archived IS NULL OR held.is_archived IS NULL
        """,
    ).scalar()


def has_nodes(db: Connection, growth: Sequence[tiles.Growth]) -> bool:
    grown = Rows("grown", "id uuid, height int, first bigint, wanted bytea", growth)
    wrong = run(
        db,
        f"""
        SELECT true FROM {grown} WHERE wanted IS DISTINCT FROM (
            SELECT substring(hashes FROM CAST(mod(first, {tiles.WIDTH}) AS int) * {HASH_SIZE} + 1
                             FOR length(wanted))
            FROM tiles WHERE (user_id, level) = (id, height)
              AND position = first / {tiles.WIDTH} * {tiles.WIDTH}) LIMIT 1
        """,
        **grown.values,
    )
    return not wrong.scalar()


def has_surplus(db: Connection, size: int) -> bool:
    """Whether Postgres holds more entries or nodes than a ledger of this size has."""
    entries, hashed = run(
        db,
        """
        SELECT (SELECT count(*) FROM ledger_entries),
               (SELECT coalesce(sum(length(hashes)), 0) FROM tiles WHERE user_id = :id)
        """,
        id=LEDGER_ID,
    ).one()
    nodes = sum(size >> level for level in range(tiles.HEIGHT, 64, tiles.HEIGHT))
    return bool(entries > size or hashed > nodes * HASH_SIZE)


def find_stranded_batches(db: Connection) -> None:
    findings.add_each(
        db,
        "batch",
        """
        SELECT user_id, from_count, to_count - from_count, NULL,
               'this batch is neither finalized nor on its way to the ledger'
        FROM batches b WHERE (state = 'sealed' OR state IN ('submitted', 'confirmed'))
          AND NOT EXISTS (SELECT FROM logs WHERE user_id = b.user_id AND stall IS NOT NULL)
          AND NOT EXISTS (SELECT FROM ledger_queue WHERE user_id = b.user_id)
          AND NOT EXISTS (
              SELECT FROM ledger_entries WHERE (user_id, to_count) = (b.user_id, b.to_count)
                AND position >= (SELECT from_count FROM ledger_batches WHERE state <> 'finalized'))
        """,
    )


def find_unbatched_checkpoints(db: Connection, start: int) -> None:
    """So that those logs are rebuilt."""
    findings.add_each(
        db,
        "batch",
        """
        SELECT user_id, NULL, NULL, NULL, 'Postgres lacks a batch that the ledger holds'
        FROM true_entries e WHERE position >= :start AND user_id IS NOT NULL AND NOT EXISTS (
            SELECT FROM batches WHERE (user_id, to_count) = (e.user_id, e.to_count))
        """,
        start=start,
    )


def newest_archived_slot(db: Connection) -> int:
    return run(db, "SELECT max(slot) FROM archived_batches").scalar() or 0


def take_archived_signatures(db: Connection, size: int) -> int | None:
    """Take each batch's from its first log's batch. Returns the start of the first left without."""
    run(
        db,
        """
        UPDATE true_batches b SET (tx_signature, slot) = (
            SELECT a.tx_signature, a.slot FROM true_entries e JOIN archived_batches a
                ON (a.user_id, a.to_count) = (e.user_id, e.to_count)
            WHERE position = b.from_count AND a.root = substring(entry FROM 42)
            ORDER BY a.tx_signature IS NULL, a.slot DESC LIMIT 1)
        WHERE tx_signature IS NULL AND to_count <= :size
        """,
        size=size,
    )
    lacking = "FROM true_batches WHERE tx_signature IS NULL AND to_count <= :size"
    return run(db, f"SELECT min(from_count) {lacking}", size=size).scalar()


def note_commits(db: Connection, commits: Iterable[tuple[int, bytes, str | None, int]]) -> None:
    """Each is a ledger's size and root, and the signature and slot of the commit that left it."""
    past = Rows("past", "size bigint, tip bytea, signature text, landed bigint", commits)
    run(
        db,
        f"""
        UPDATE true_batches SET tx_signature = coalesce(signature, tx_signature), slot = landed
        FROM {past} WHERE (to_count, root) = (size, tip)
        """,
        **past.values,
    )


def copy_batches(db: Connection, final_size: int) -> None:
    """One that is not final is sealed. If it has landed, the sweep adopts it."""
    run(
        db,
        """
        INSERT INTO ledger_batches (from_count, to_count, merkle_root, state, tx_signature, slot)
        SELECT from_count, to_count, root, 'finalized', tx_signature, slot
        FROM true_batches WHERE to_count <= :size
        UNION ALL SELECT from_count, to_count, root, 'sealed', NULL, NULL
        FROM true_batches WHERE to_count > :size
        """,
        size=final_size,
    )
    run(db, "ANALYZE ledger_batches, ledger_entries, ledger_map")


def read_checkpoints(db: Connection, page: Sequence[UUID]) -> Sequence[tuple[Any, ...]]:
    """Each one's user, position, count and root, and its commit's signature and slot."""
    return fetch(
        db,
        f"""
        SELECT user_id, position, to_count, substring(entry FROM 42), commit.*
        FROM true_entries, LATERAL (
            SELECT tx_signature, slot FROM true_batches WHERE to_count > position
            ORDER BY to_count LIMIT 1) commit
        WHERE {IN_PAGE} ORDER BY position
        """,
        page=page,
    )
