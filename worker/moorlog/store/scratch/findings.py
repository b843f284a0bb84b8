"""The damage that an audit has found, and its summary of each log."""

from collections.abc import Iterator
from typing import Any, Literal
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.store.database import AnyRow, run, stream

Kind = Literal[
    "altered",
    "api_key",
    "batch",
    "chain_only",
    "data_key",
    "diverged",
    "key_file",
    "ledger",
    "log",
    "memory_key",
    "metadata",
    "missing",
    "node",
    "root_secret",
    "segment",
    "stalled",
    "swapped",
    "tenant",
    "unarchived",
    "unerased",
    "walrus",
]

ABOUT_ROWS = ("altered", "memory_key", "metadata", "missing", "swapped")


class Finding(msgspec.Struct, frozen=True, rename="camel"):
    """It concerns `count` memories from `leaf_index` on, or an `object`, or both."""

    kind: Kind
    owner: str | None
    leaf_index: int | None
    count: int | None
    object: str | None
    detail: str

    def __str__(self) -> str:
        places = [self.object, self.owner]
        if (first := self.leaf_index) is not None:
            last = first + (self.count or 1) - 1
            places.append(f"index {first}" if first == last else f"indices {first} to {last}")
        return f"{self.kind}: {', '.join(filter(None, places))}: {self.detail}"


def owner_of(user_id: str) -> str:
    """SQL for a user's owner. Postgres is asked last: it may lack the user, or be wrong."""
    return f"""coalesce(
        (SELECT owner FROM tips WHERE tips.user_id = {user_id}),
        (SELECT owner FROM runs WHERE runs.user_id = {user_id} AND owner IS NOT NULL LIMIT 1),
        (SELECT owner_pubkey FROM users WHERE users.id = {user_id}),
        'user ' || {user_id})"""


def add(
    db: Connection,
    kind: Kind,
    detail: str,
    user_id: UUID | None = None,
    span: tuple[int, int] | None = None,
    name: str | None = None,
) -> None:
    run(
        db,
        "INSERT INTO findings VALUES (:kind, :user_id, :index, nullif(:count, 0), :name, :detail)",
        kind=kind,
        user_id=user_id,
        index=span and span[0],
        count=span and span[1] - span[0],
        name=name,
        detail=detail,
    )


def add_each(db: Connection, kind: Kind, query: str, **parameters: Any) -> None:
    """`query` selects a user's id, an index, a count, an object and a detail."""
    run(
        db,
        f"""
        INSERT INTO findings
        SELECT :kind, CAST(user_id AS uuid), CAST(leaf_index AS bigint), CAST(count AS bigint),
               object, detail
        FROM ({query}) found (user_id, leaf_index, count, object, detail)
        """,
        kind=kind,
        **parameters,
    )


def count(db: Connection) -> dict[str, int]:
    rows = run(db, "SELECT kind, count(*) AS found FROM findings GROUP BY kind ORDER BY kind")
    return {row.kind: row.found for row in rows}


def read(db: Connection) -> Iterator[Finding]:
    """Those about no one owner come first, since they tend to be the cause of the rest."""
    rows = stream(
        db,
        f"""
        SELECT kind, {owner_of("found.user_id")}, leaf_index, count, object, detail
        FROM (SELECT * FROM findings
              ORDER BY user_id NULLS FIRST, leaf_index, kind, object, detail) found
        """,
    )
    return (Finding(*row) for row in rows)


def totals(db: Connection) -> AnyRow:
    return run(
        db,
        """
        SELECT count(v.size) AS users, CAST(coalesce(sum(v.size), 0) AS bigint) AS memories,
               count(t.size) AS accounts, CAST(coalesce(sum(t.size), 0) AS bigint) AS leaves,
               (SELECT count(*) FROM objects WHERE starts_with(name, 'segments')
                  AND fault IS NULL AND why_foreign IS NULL) AS segments,
               bool_and(roots_agree IS TRUE AND v.size = coalesce(t.size, 0)) IS NOT false AS agree
        FROM verdicts v FULL JOIN tips t USING (user_id)
        """,
    ).one()


def list_logs(db: Connection, limit: int) -> list[AnyRow]:
    """Each one's owner, its two lengths, whether its roots agree, and its state. Worst first."""
    rows = run(
        db,
        f"""
        SELECT {owner_of("listed.user_id")}, ours, theirs, roots_agree, state FROM (
            SELECT user_id, coalesce(v.size, 0) AS ours, coalesce(t.size, 0) AS theirs,
                   roots_agree IS TRUE AS roots_agree,
                   CASE WHEN damaged THEN 'damaged'
                        WHEN v.size > coalesce(t.size, 0) THEN 'pending'
                        ELSE 'anchored' END AS state
            FROM verdicts v FULL JOIN tips t USING (user_id)
            LEFT JOIN (SELECT DISTINCT user_id, true AS damaged FROM findings) f USING (user_id)
            ORDER BY damaged, v.size = coalesce(t.size, 0), user_id LIMIT :limit
        ) listed
        """,
        limit=limit,
    )
    return list(rows)
