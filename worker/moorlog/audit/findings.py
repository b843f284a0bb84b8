"""Damage, as an audit records and reports it."""

from collections.abc import Iterator
from typing import Any, Literal
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.store.database import run, stream

Kind = Literal[
    "altered",
    "api_key",
    "batch",
    "chain_only",
    "data_key",
    "diverged",
    "key_file",
    "log",
    "metadata",
    "missing",
    "node",
    "root_secret",
    "segment",
    "stalled",
    "swapped",
    "unarchived",
]

# The kinds that name rows of `memories`, for use in SQL.
ABOUT_ROWS = "kind IN ('altered', 'metadata', 'missing', 'swapped')"


def owner_of(user_id: str) -> str:
    """SQL for a user's owner. Postgres is asked last: it may lack the user, or be wrong."""
    return f"""coalesce(
        (SELECT owner FROM tips WHERE tips.user_id = {user_id}),
        (SELECT owner FROM runs WHERE runs.user_id = {user_id} AND owner IS NOT NULL LIMIT 1),
        (SELECT owner_pubkey FROM users WHERE users.id = {user_id}),
        'user ' || {user_id})"""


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
        "INSERT INTO findings VALUES (:kind, :user_id, :index, :count, :name, :detail)",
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
