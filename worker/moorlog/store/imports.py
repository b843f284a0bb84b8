"""What `import` asks of the logs, to learn which of a file's records they hold already."""

from collections.abc import Collection, Iterator, Sequence
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.envelope import Envelope
from moorlog.store.database import run, stream
from moorlog.store.memories import COLUMNS, row_of
from moorlog.store.rows import Rows


def take_turn(db: Connection, *, waits: bool) -> bool:
    """Keep other imports waiting until this transaction ends. False if one has the turn."""
    function = "pg_advisory_xact_lock" if waits else "pg_try_advisory_xact_lock"
    return run(db, f"SELECT {function}(hashtext('moorlog import'))").scalar() is not False


def held_among(db: Connection, memories: Sequence[tuple[UUID, bytes]]) -> dict[int, bool]:
    """By their places in this list, the leaves that their logs hold, and if each is erased."""
    numbered = ((place, *memory) for place, memory in enumerate(memories))
    wanted = Rows("wanted", "place bigint, user_id uuid, leaf_hash bytea", numbered)
    found = run(
        db,
        f"""
        SELECT place, erased_by IS NOT NULL FROM {wanted}, LATERAL (
            SELECT erased_by FROM memories
            WHERE user_id = wanted.user_id AND leaf_hash = wanted.leaf_hash LIMIT 1) held
        """,
        **wanted.values,
    )
    return dict(found.all())


def candidates(
    db: Connection, user_ids: Collection[UUID], lengths: Collection[int]
) -> Iterator[tuple[UUID, Envelope]]:
    """Log by log, the memories whose ciphertext has one of these lengths.

    Those with a request key are left out, since no import wrote them.
    """
    found = stream(
        db,
        f"""
        SELECT user_id, {COLUMNS} FROM memories
        WHERE user_id = ANY(CAST(:user_ids AS uuid[])) AND request_key IS NULL AND erased_by IS NULL
          AND length(ciphertext) = ANY(CAST(:lengths AS integer[]))
        ORDER BY user_id, leaf_index
        """,
        at_once=32,
        user_ids=list(user_ids),
        lengths=list(lengths),
    )
    return ((stored[0], row_of(stored[1:]).memory) for stored in found)


def count_unnamed(db: Connection, owners: list[str]) -> int:
    """How many of these owners are no tenant's users yet."""
    sql = "SELECT count(*) FROM names WHERE owner_pubkey = ANY(CAST(:owners AS text[]))"
    return len(owners) - int(run(db, sql, owners=owners).scalar_one())


def room_for_users(db: Connection, tenant_id: str) -> int:
    sql = "SELECT greatest(max_users - user_count, 0) FROM tenants WHERE id = :id"
    return int(run(db, sql, id=tenant_id).scalar_one())
