"""Mending the archive from Postgres. No segment is changed or deleted: new ones make up for it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.archive import secret
from moorlog.archive.segment import KEYS, SEGMENTS, KeyFile, Run, Segment, pack
from moorlog.archive.writing import write_segment
from moorlog.audit import mirror
from moorlog.audit.desk import Desk
from moorlog.audit.rows import key_fault
from moorlog.audit.staging import KEY_FILE
from moorlog.crypto.keys import MasterKeys, WrappedKey
from moorlog.proof.tree import Span
from moorlog.store import api_keys, batches, deployment, keys, memories, suspensions, tiles
from moorlog.store.database import run, stream
from moorlog.store.memories import ROW_OVERHEAD

_PIECE_BYTES = 4 * 1024 * 1024
_RECORDS = 10_000


class _Piece(NamedTuple):
    owner: str
    span: Span
    is_stalled: bool


def mend_archive(desk: Desk, master_keys: MasterKeys, *, set_aside: bool) -> None:
    """In this order, so that nothing is written off before it is made up for."""
    db = desk.db
    with db.begin():
        _note_segments(db)
    _archive_keys(desk, master_keys)
    with db.begin():
        _mend_key_files(desk, master_keys, set_aside)
    with db.begin():
        for pieces in _pieces(db):
            _write(desk, runs=_as_runs(db, pieces))
    _archive_records(desk)
    with db.begin():
        _write_off(desk, set_aside)


def _write(
    desk: Desk,
    *,
    runs: list[Run] | None = None,
    data_keys: list[WrappedKey] | None = None,
    writes_off: list[str] | None = None,
) -> None:
    segment = Segment(deployment.read(desk.db), runs or [], writes_off=writes_off or [])
    write_segment(desk.db, desk.site.bucket, segment, data_keys or [])


def _note_segments(db: Connection) -> None:
    """So that an audit without the key can tell when one of them goes missing."""
    run(
        db,
        f"""
        INSERT INTO segments (name, has_keys, user_ids, from_counts, to_counts)
        SELECT name, EXISTS (SELECT FROM objects WHERE objects.name = {KEY_FILE}),
               coalesce(user_ids, '{{}}'), coalesce(from_counts, '{{}}'),
               coalesce(to_counts, '{{}}')
        FROM objects segments LEFT JOIN (
            SELECT segment, array_agg(user_id ORDER BY id), array_agg(from_count ORDER BY id),
                   array_agg(to_count ORDER BY id)
            FROM runs GROUP BY segment
        ) held (segment, user_ids, from_counts, to_counts) ON segment = name
        WHERE starts_with(name, '{SEGMENTS}') AND fault IS NULL AND why_foreign IS NULL
        ON CONFLICT DO NOTHING
        """,
    )


def _archive_keys(desk: Desk, master_keys: MasterKeys) -> None:
    db = desk.db
    with db.begin():
        run(
            db,
            f"""
            CREATE TEMP TABLE keys_due AS
            SELECT DISTINCT user_id FROM data_keys k WHERE {mirror.KEY_IS_UNARCHIVED};
            CREATE INDEX ON keys_due (user_id)
            """,
        )
    for page in desk.pages("keys_due"):
        with db.begin():
            due = "UPDATE data_keys SET archived = false WHERE user_id = ANY(CAST(:page AS uuid[]))"
            run(db, due, page=page)
            taken = keys.take_unarchived(db, page)
            if good := [key for key in taken if key_fault(key, master_keys) is None]:
                _write(desk, data_keys=good)


def _mend_key_files(desk: Desk, master_keys: MasterKeys, set_aside: bool) -> None:
    """By now every good key is in some key file. One that no copy replaces is never dropped."""
    db, bucket = desk.db, desk.site.bucket
    public_key = secret.public_key(db, bucket)
    for (name,) in stream(db, "SELECT DISTINCT file FROM archived_keys WHERE NOT opens"):
        found = run(
            db,
            "SELECT user_id, id, master_key_id, wrapped, checksum FROM archived_keys "
            "WHERE file = :name",
            name=name,
        )
        held = [WrappedKey(*row) for row in found]
        ours = keys.read(db, {key.user_id for key in held})
        good = {(key.user_id, key.id): key for key in ours if not key_fault(key, master_keys)}
        mended = [good.get((key.user_id, key.id), key) for key in held]
        if mended != held:
            bucket.put(name, pack(KeyFile(mended), public_key), replace=True)

    # An unreadable file may hold the very key that a stalled log lacks.
    if run(db, "SELECT true FROM logs WHERE stall IS NOT NULL LIMIT 1").scalar():
        return
    unreadable = f"SELECT name FROM objects WHERE fault IS NOT NULL AND starts_with(name, '{KEYS}')"
    for (name,) in stream(db, unreadable):
        if set_aside and (remains := bucket.get(name)):
            bucket.put(f"set-aside/{name}", remains)
        bucket.put(name, pack(KeyFile([]), public_key), replace=True)


def _pieces(db: Connection) -> Iterator[dict[UUID, _Piece]]:
    """The folded memories that the archive lacks, a segment's worth at a time."""
    found = stream(
        db,
        f"""
        SELECT user_id, (SELECT owner_pubkey FROM users WHERE id = user_id),
               (SELECT stall IS NOT NULL FROM logs WHERE logs.user_id = sized.user_id),
               min(leaf_index), max(leaf_index) + 1, sum(bytes)
        FROM (SELECT user_id, leaf_index, bytes, leaf_index - row_number() OVER log AS island,
                     div(sum(bytes) OVER log, {_PIECE_BYTES}) AS part
              FROM (SELECT user_id, leaf_index, {ROW_OVERHEAD} + length(ciphertext)
                           + length(CAST(metadata AS text)) AS bytes
                    FROM ({mirror.UNARCHIVED_ROWS}) lacking) lacking
              WINDOW log AS (PARTITION BY user_id ORDER BY leaf_index)) sized
        GROUP BY user_id, island, part ORDER BY user_id, part, island
        """,
    )
    pieces: dict[UUID, _Piece] = {}
    used = 0
    for user_id, owner, is_stalled, start, end, size in found:
        if user_id in pieces or used > _PIECE_BYTES:
            yield pieces
            pieces, used = {}, 0
        pieces[user_id] = _Piece(owner, Span(start, end), is_stalled)
        used += size
    if pieces:
        yield pieces


def _as_runs(db: Connection, pieces: Mapping[UUID, _Piece]) -> list[Run]:
    rows = memories.read(db, {user_id: piece.span for user_id, piece in pieces.items()})
    trees = tiles.read(
        db, {user_id: [Span(0, size) for size in piece.span] for user_id, piece in pieces.items()}
    )
    runs = []
    for user_id, (owner, span, is_stalled) in pieces.items():
        intact = [row for row in rows[user_id] if row.is_intact(user_id)]
        if not is_stalled and len(intact) == span.end - span.start:
            before, after = (trees[user_id].tip(size).root for size in span)
            runs.append(Run(owner, before, after, intact))
        elif intact:
            runs.append(Run(owner, None, None, intact))
    return runs


def _archive_records(desk: Desk) -> None:
    db = desk.db
    with db.begin():
        run(db, f"UPDATE batches b SET archived = false WHERE {mirror.BATCH_IS_UNARCHIVED}")
    with db.begin():
        run(db, f"UPDATE api_keys k SET archived = false WHERE {mirror.API_KEY_IS_UNARCHIVED}")
    with db.begin():
        lost = mirror.SUSPENSION_IS_UNARCHIVED
        run(db, f"UPDATE suspensions s SET archived = false WHERE {lost}")
    is_full = True
    while is_full:
        with db.begin():
            finalized = batches.take_unarchived(db, _RECORDS)
            changed_keys = api_keys.unarchived(db, _RECORDS)
            suspended = suspensions.unarchived(db, _RECORDS)
            if finalized or changed_keys or suspended:
                segment = Segment(
                    deployment.read(db), [], finalized, changed_keys, suspensions=suspended
                )
                write_segment(db, desk.site.bucket, segment)
                api_keys.mark_archived(db, changed_keys)
                suspensions.mark_archived(db, suspended)
        is_full = _RECORDS in (len(finalized), len(changed_keys), len(suspended))


def _write_off(desk: Desk, set_aside: bool) -> None:
    """Postgres can vouch only for a segment that it knew, and only if its logs are whole."""
    db = desk.db
    run(
        db,
        f"""
        INSERT INTO written_off
        SELECT segment FROM archived_write_offs
        UNION SELECT name FROM ({mirror.BAD_SEGMENTS}) bad LEFT JOIN segments USING (name)
        WHERE :set_aside OR user_ids IS NOT NULL AND NOT EXISTS (
            SELECT FROM logs WHERE user_id = ANY(user_ids) AND stall IS NOT NULL)
        ON CONFLICT DO NOTHING
        """,
        set_aside=set_aside,
    )
    new = run(db, "SELECT segment FROM written_off EXCEPT SELECT segment FROM archived_write_offs")
    for names in new.scalars().partitions(_RECORDS):
        _write(desk, writes_off=list(names))
