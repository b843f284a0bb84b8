"""Which key files may hold the keys of which memories, so that an erasure can find every copy.

A worker that dies between storing a key file and its commit leaves one that has no places. So it
first commits the file's name as *begun*, and every erasure looks into the files that remain so.
"""

from collections.abc import Iterable, Iterator, Mapping
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.orders import Order
from moorlog.store.database import run
from moorlog.store.rows import Rows

# A user's name is filed as if it were the memory at this index.
NAME_INDEX = -1
# No row's span crosses a multiple of this, so a look-up reads few rows however long the log is.
BLOCK = 1024


def covering(user_id: str, index: str) -> str:
    """SQL for the places of one memory."""
    return f"""
        SELECT file FROM key_places place
        WHERE place.user_id = {user_id} AND from_count BETWEEN {index} & -{BLOCK} AND {index}
          AND to_count > {index}
    """


def add(db: Connection, file: str, spans: Iterable[tuple[UUID, int, int]]) -> None:
    parts = ((user_id, *part) for user_id, *span in spans for part in _within_blocks(*span))
    new = Rows("given", "user_id uuid, from_count bigint, to_count bigint", parts)
    run(
        db,
        f"INSERT INTO key_places (user_id, from_count, to_count, file) SELECT *, :file FROM {new}",
        file=file,
        **new.values,
    )


def files_for(db: Connection, orders: Mapping[int, Order]) -> dict[int, dict[bytes, list[str]]]:
    """For each order, the files of each of its leaves; and under empty bytes, those of the name.

    A name is spared if its user has been given it again since.
    """
    wanted = (
        (order_id, order.user_id, leaf)
        for order_id, order in orders.items()
        for leaf in (*order.leaf_hashes, *[b""] * order.erases_name)
    )
    given = Rows("given", "id bigint, user_id uuid, leaf bytea", wanted)
    found = run(
        db,
        f"""
        SELECT given.id, leaf, ARRAY({covering("given.user_id", "leaf_index")})
        FROM {given}, LATERAL (
            SELECT leaf_index FROM memories WHERE user_id = given.user_id AND leaf_hash = leaf
            UNION ALL SELECT {NAME_INDEX} WHERE leaf = '' AND (
                SELECT encrypted FROM users JOIN names USING (owner_pubkey)
                WHERE users.id = given.user_id) IS NULL
        ) held
        """,
        **given.values,
    )
    places: dict[int, dict[bytes, list[str]]] = {order_id: {} for order_id in orders}
    for order_id, leaf, files in found:
        places[order_id][leaf] = files
    return places


def begin_file(db: Connection, name: str) -> None:
    run(
        db,
        """
        INSERT INTO begun_key_files (name) VALUES (:name)
        ON CONFLICT (name) DO UPDATE SET begun_at = now()
        """,
        name=name,
    )


def end_file(db: Connection, name: str) -> None:
    run(db, "DELETE FROM begun_key_files WHERE name = :name", name=name)


def begun_files(db: Connection) -> dict[str, bool]:
    """For each, whether it was begun so long ago that nobody can still be writing it."""
    found = run(db, "SELECT name, begun_at < now() - interval '1 hour' FROM begun_key_files")
    return dict(found.all())


def lock_files(db: Connection, *, waits: bool = True) -> bool:
    """Until commit, let nobody else rewrite a key file, which could put back what was destroyed."""
    function = "pg_advisory_xact_lock" if waits else "pg_try_advisory_xact_lock"
    return run(db, f"SELECT {function}(hashtext('moorlog key files'))").scalar() is not False


def _within_blocks(start: int, end: int) -> Iterator[tuple[int, int]]:
    while start < end:
        yield start, (start := min(end, (start & -BLOCK) + BLOCK))
