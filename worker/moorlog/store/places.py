"""Finding memories by their space and key, and finding what has superseded them.

These queries use the labels that a writer stores beside each memory. A digest names its user, so
the conditions leave `user_id` out: given it, Postgres might follow the primary key, and read the
whole log.
"""

from collections.abc import Collection, Iterable
from uuid import UUID

from sqlalchemy import Connection

from moorlog.store.database import run
from moorlog.store.rows import Rows


def indices_in(
    db: Connection, digest: bytes, among: range, limit: int, *, is_of_key: bool
) -> list[int]:
    """The first of `among`, in its order, that have this key, or are in this space."""
    if not among:
        return []
    found = run(
        db,
        f"""
        SELECT leaf_index FROM memories
        WHERE {"key_digest" if is_of_key else "space_digest"} = :digest
          AND leaf_index BETWEEN :lowest AND :highest
        ORDER BY leaf_index {"ASC" if among.step > 0 else "DESC"} LIMIT :limit
        """,
        digest=digest,
        lowest=min(among[0], among[-1]),
        highest=max(among[0], among[-1]),
        limit=limit,
    )
    return list(found.scalars())


def superseders(
    db: Connection, user_id: UUID, memories: Iterable[tuple[int, str, bytes]], as_of: int | None
) -> dict[str, str]:
    """For each of these that is superseded, the id of the first memory that did it.

    Each is given as its index, its id, and its key's digest or else empty. With `as_of`, only that
    much of the log counts, and any later record that speaks for a memory erased from that part.
    """
    old = Rows("given", "index bigint, id text, digest bytea", memories)
    found = run(
        db,
        f"""
        SELECT given.id, leaf_hash FROM {old}, LATERAL (
            SELECT leaf_hash FROM (
                (SELECT user_id, leaf_index, leaf_hash, is_record FROM memories
                 WHERE supersedes IS NOT NULL AND supersedes @> ARRAY[given.id] OFFSET 0)
                UNION ALL
                (SELECT user_id, leaf_index, leaf_hash, is_record FROM memories
                 WHERE length(given.digest) > 0 AND key_digest = given.digest
                   AND leaf_index > given.index
                 ORDER BY leaf_index LIMIT 1)
            ) later
            WHERE user_id = :user_id AND (leaf_index < :end OR is_record AND (
                SELECT min(leaf_index) FROM memories
                WHERE erased_by = later.leaf_hash AND leaf_index > given.index) < :end)
            ORDER BY leaf_index LIMIT 1
        ) earliest
        """,
        user_id=user_id,
        end=2**63 - 1 if as_of is None else as_of,
        **old.values,
    )
    return {memory_id: leaf_hash.hex() for memory_id, leaf_hash in found}


def superseded_by_these(db: Connection, user_id: UUID, indices: Collection[int]) -> list[str]:
    """The ids of the other memories that these supersede, by id or by key, but for erased ones."""
    found = run(
        db,
        """
        SELECT DISTINCT encode(old.leaf_hash, 'hex')
        FROM unnest(CAST(:indices AS bigint[])) wanted,
             LATERAL (SELECT leaf_index, key_digest, supersedes FROM memories
                      WHERE user_id = :user_id AND leaf_index = wanted LIMIT 1) new,
             LATERAL (
                 (SELECT named.* FROM unnest(new.supersedes) id, LATERAL (
                      SELECT leaf_index, leaf_hash, erased_by FROM memories
                      WHERE user_id = :user_id AND leaf_hash = decode(id, 'hex') LIMIT 1) named)
                 UNION ALL
                 (SELECT leaf_index, leaf_hash, erased_by FROM memories
                  WHERE key_digest = new.key_digest AND leaf_index < new.leaf_index
                  ORDER BY leaf_index DESC LIMIT 1)
             ) old
        WHERE old.erased_by IS NULL AND old.leaf_index <> ALL(CAST(:indices AS bigint[]))
        """,
        user_id=user_id,
        indices=list(indices),
    )
    return list(found.scalars())
