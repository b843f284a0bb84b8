"""Finding memories by their space and key, and finding what has superseded them.

Postgres derives the indexes for this from the rows of `memories`, so they are right whoever wrote
the rows: a request, an import or a restore. No query outside this module looks into metadata.

The conditions leave `user_id` to the digest, or to a later step. Given it, Postgres might follow
the primary key, and read the whole log.
"""

from collections.abc import Iterable
from hashlib import sha256
from uuid import UUID

from sqlalchemy import Connection

from moorlog.protocol.fields import Place
from moorlog.store.database import run
from moorlog.store.rows import Rows

# Each is the condition of an index, and then what that index holds.
_KEY_DIGEST = """
    jsonb_typeof(metadata #> '{moorlog,key}') = 'string'
    AND place_digest(user_id, metadata #> '{moorlog,space}', metadata #> '{moorlog,key}')
"""
_SPACE_DIGEST = """
    jsonb_typeof(metadata #> '{moorlog,space}') = 'string'
    AND place_digest(user_id, metadata #> '{moorlog,space}', NULL)
"""


def _digest(user_id: UUID, place: Place) -> bytes:
    """What the SQL function `place_digest` gives."""
    return sha256(user_id.bytes + f"{place.space}\0{place.key}".encode()).digest()


def indices_in(db: Connection, user_id: UUID, place: Place, among: range, limit: int) -> list[int]:
    """The first of `among`, in its order, that have this key; or with none, are in this space."""
    if not among:
        return []
    found = run(
        db,
        f"""
        SELECT leaf_index FROM memories
        WHERE {_KEY_DIGEST if place.key else _SPACE_DIGEST} = :digest
          AND leaf_index BETWEEN :lowest AND :highest
        ORDER BY leaf_index {"ASC" if among.step > 0 else "DESC"} LIMIT :limit
        """,
        digest=_digest(user_id, place),
        lowest=min(among[0], among[-1]),
        highest=max(among[0], among[-1]),
        limit=limit,
    )
    return list(found.scalars())


def superseders(
    db: Connection, user_id: UUID, memories: Iterable[tuple[int, str, Place]], as_of: int | None
) -> dict[str, str]:
    """For each of these that is superseded, the id of the first memory that did it.

    Each is given as its index, id and place. With `as_of`, only that much of the log counts.
    """
    given = (
        (index, memory_id, _digest(user_id, place) if place.key else b"")
        for index, memory_id, place in memories
    )
    old = Rows("given", "index bigint, id text, digest bytea", given)
    found = run(
        db,
        f"""
        SELECT given.id, leaf_hash FROM {old}, LATERAL (
            SELECT leaf_hash FROM (
                (SELECT user_id, leaf_index, leaf_hash FROM memories
                 WHERE metadata ? 'supersedes' AND metadata -> 'supersedes' ? given.id OFFSET 0)
                UNION ALL
                (SELECT user_id, leaf_index, leaf_hash FROM memories
                 WHERE length(given.digest) > 0 AND {_KEY_DIGEST} = given.digest
                   AND leaf_index > given.index
                 ORDER BY leaf_index LIMIT 1)
            ) by_id_or_key
            WHERE user_id = :user_id AND leaf_index < :end ORDER BY leaf_index LIMIT 1
        ) earliest
        """,
        user_id=user_id,
        end=2**63 - 1 if as_of is None else as_of,
        **old.values,
    )
    return {memory_id: leaf_hash.hex() for memory_id, leaf_hash in found}
