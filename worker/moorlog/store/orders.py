"""The queue of orders to destroy keys in the archive. An order is deleted once it is done."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from msgspec.structs import asdict
from sqlalchemy import Connection

from moorlog.crypto.orders import Order
from moorlog.store.database import IN_SCOPE, run


class Pending(NamedTuple):
    erasures: int
    lag_seconds: float
    error: str | None  # of an order that has failed


def add(db: Connection, order: Order) -> None:
    run(
        db,
        """
        INSERT INTO erasure_orders (user_id, record, leaves, erases_name, signature)
        VALUES (:user_id, :record, :leaves, :erases_name, :signature)
        """,
        **asdict(order),
    )


def ready(db: Connection, limit: int, only: UUID | None) -> dict[int, Order]:
    """By id, the oldest whose record is in the archive.

    Until then, losing Postgres would leave a key that is gone, and nothing to say why.
    """
    rows = run(
        db,
        f"""
        SELECT id, user_id, record, leaves, erases_name, signature FROM erasure_orders o
        WHERE last_error IS NULL AND {IN_SCOPE} AND (is_record_archived OR NOT EXISTS (
            SELECT FROM appends WHERE user_id = o.user_id AND NOT archived AND from_count <= (
                SELECT leaf_index FROM memories WHERE user_id = o.user_id AND leaf_hash = record)))
        ORDER BY id LIMIT :limit
        """,
        only=only,
        limit=limit,
    )
    return {order_id: Order(*fields) for order_id, *fields in rows}


def finish(db: Connection, order_ids: Collection[int]) -> None:
    run(db, "DELETE FROM erasure_orders WHERE id = ANY(CAST(:ids AS int8[]))", ids=list(order_ids))


def fail(db: Connection, order_id: int, error: str) -> None:
    """It is not tried again. A restore replaces it, if its erasure is real."""
    sql = "UPDATE erasure_orders SET last_error = :error WHERE id = :id"
    run(db, sql, id=order_id, error=error)


def drop_failed(db: Connection) -> None:
    run(db, "DELETE FROM erasure_orders WHERE last_error IS NOT NULL")


def measure(db: Connection) -> Pending:
    row = run(
        db,
        """
        SELECT count(DISTINCT (user_id, record)),
               greatest(date_part('epoch', clock_timestamp() - min(ordered_at)), 0), min(last_error)
        FROM erasure_orders
        """,
    )
    return Pending(*row.one())


def count_waiting(db: Connection, only: UUID | None, since: datetime) -> tuple[int, str | None]:
    """Of the orders that were given by `since`: how many may yet be done, and why one can't."""
    waiting, error = run(
        db,
        f"""
        SELECT count(*) - count(last_error), min(last_error) FROM erasure_orders
        WHERE ordered_at <= :since AND {IN_SCOPE}
        """,
        only=only,
        since=since,
    ).one()
    return waiting, error
