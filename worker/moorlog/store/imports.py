"""What `import` asks of the logs, to learn which of a file's records they hold already."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import run, stream
from moorlog.store.rows import Rows


class Candidate(NamedTuple):
    """`metadata` is JSON as Postgres spells it."""

    user_id: UUID
    leaf_hash: bytes
    data_key_id: int
    iv: bytes
    ciphertext: bytes
    metadata: str


def held_among(db: Connection, memories: Sequence[tuple[UUID, bytes]]) -> list[int]:
    """The places in this list of those leaves that their user's log holds."""
    numbered = ((place, *memory) for place, memory in enumerate(memories))
    wanted = Rows("wanted", "place bigint, user_id uuid, leaf_hash bytea", numbered)
    found = run(
        db,
        f"""
        SELECT place FROM {wanted}, LATERAL (
            SELECT FROM memories
            WHERE user_id = wanted.user_id AND leaf_hash = wanted.leaf_hash LIMIT 1) held
        """,
        **wanted.values,
    )
    return list(found.scalars())


def candidates(
    db: Connection, user_ids: Collection[UUID], lengths: Collection[int]
) -> Iterator[Candidate]:
    """Log by log, the memories whose ciphertext has one of these lengths.

    Those with a request key are left out, since no import wrote them.
    """
    found = stream(
        db,
        """
        SELECT user_id, leaf_hash, data_key_id, iv, ciphertext, CAST(metadata AS text)
        FROM memories
        WHERE user_id = ANY(CAST(:user_ids AS uuid[])) AND request_key IS NULL
          AND length(ciphertext) = ANY(CAST(:lengths AS integer[]))
        ORDER BY user_id, leaf_index
        """,
        at_once=32,
        user_ids=list(user_ids),
        lengths=list(lengths),
    )
    return map(Candidate._make, found)


def count_unnamed(db: Connection, owners: list[str]) -> int:
    """How many of these owners are no tenant's users yet."""
    sql = "SELECT count(*) FROM names WHERE owner_pubkey = ANY(CAST(:owners AS text[]))"
    return len(owners) - int(run(db, sql, owners=owners).scalar_one())


def room_for_users(db: Connection, tenant_id: str) -> int:
    sql = "SELECT greatest(max_users - user_count, 0) FROM tenants WHERE id = :id"
    return int(run(db, sql, id=tenant_id).scalar_one())
