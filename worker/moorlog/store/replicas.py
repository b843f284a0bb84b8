"""The archive's replicas on Walrus: their blobs, and which objects the newest one holds."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection

from moorlog.store.database import run
from moorlog.store.rows import Rows

_BLOB = "number, blob_id, digest, end_epoch"
# The newest replica, if it can be extended.
_CURRENT = """
    SELECT * FROM replicas WHERE id = (SELECT max(id) FROM replicas) AND NOT is_incomplete
      AND master_key_id = (SELECT master_key_id FROM root_secret)
"""


class Replica(NamedTuple):
    id: int
    master_key_id: bytes
    begun_at: datetime
    is_whole: bool  # it has caught up with the archive at least once


class Blob(NamedTuple):
    number: int
    blob_id: str
    digest: bytes
    end_epoch: int


class Head(msgspec.Struct, frozen=True, rename="camel"):
    """The blob that a restore should start from."""

    blob_id: str
    published_at: datetime
    is_whole: bool
    is_under_current_key: bool
    awaits_reencryption: bool  # segments of release 0.1 are held back


def current(db: Connection) -> Replica | None:
    columns = "id, master_key_id, begun_at, caught_up_at IS NOT NULL"
    row = run(db, f"SELECT {columns} FROM ({_CURRENT}) newest").first()
    return Replica(*row) if row else None


def begin(db: Connection) -> Replica:
    """Any other that never became whole is given up."""
    run(
        db,
        """
        DELETE FROM replica_objects;
        DELETE FROM replica_blobs WHERE NOT is_read_back;
        DELETE FROM replicas WHERE caught_up_at IS NULL;
        INSERT INTO replicas (master_key_id) SELECT master_key_id FROM root_secret
        """,
    )
    replica = current(db)
    assert replica is not None
    return replica


def mark_caught_up(db: Connection, replica_id: int) -> None:
    """The replicas before it are left to lapse."""
    run(db, "UPDATE replicas SET caught_up_at = now() WHERE id = :id", id=replica_id)
    run(db, "DELETE FROM replicas WHERE id < :id", id=replica_id)


def last_caught_up(db: Connection) -> datetime:
    """Or else when the first replica was begun."""
    sql = "SELECT coalesce(max(caught_up_at), min(begun_at), now()) FROM replicas"
    moment: datetime = run(db, sql).scalar_one()
    return moment


def age_of_whole_replica(db: Connection) -> float | None:
    """The seconds since its last blob. None unless the current replica is whole, and has one."""
    age: float | None = run(
        db,
        f"""
        SELECT date_part('epoch', now() - max(published_at)) FROM replica_blobs
        WHERE replica_id = (SELECT id FROM ({_CURRENT}) newest WHERE caught_up_at IS NOT NULL)
        """,
    ).scalar()
    return age


def held_or_old(db: Connection, names: Collection[str]) -> set[str]:
    """Those that the newest replica has, or that wait for `moorlog reencrypt`."""
    found = run(
        db,
        """
        SELECT name FROM replica_objects WHERE name = ANY(CAST(:names AS text[]))
        UNION SELECT name FROM segments WHERE name = ANY(CAST(:names AS text[])) AND is_old
        """,
        names=list(names),
    )
    return set(found.scalars())


def last_blobs(db: Connection, replica_id: int, limit: int) -> list[Blob]:
    sql = f"SELECT {_BLOB} FROM replica_blobs WHERE replica_id = :id ORDER BY 1 DESC LIMIT :limit"
    return sorted(Blob(*row) for row in run(db, sql, id=replica_id, limit=limit))


def add_unread(
    db: Connection, replica_id: int, blobs: Sequence[Blob], names: Collection[str]
) -> None:
    new = Rows("given", "number int8, blob_id text, digest bytea, end_epoch int8", blobs)
    sql = f"INSERT INTO replica_blobs (replica_id, {_BLOB}) SELECT :id, * FROM {new}"
    run(db, sql, id=replica_id, **new.values)
    sql = "INSERT INTO replica_objects (name) SELECT unnest(CAST(:names AS text[]))"
    run(db, sql, names=list(names))


def unread_blobs(db: Connection) -> list[Blob]:
    sql = f"SELECT {_BLOB} FROM replica_blobs WHERE NOT is_read_back ORDER BY number"
    return [Blob(*row) for row in run(db, sql)]


def mark_read_back(db: Connection) -> None:
    for table in ("replica_blobs", "replica_objects"):
        run(db, f"UPDATE {table} SET is_read_back = true WHERE NOT is_read_back")


def drop_unread(db: Connection, older_than: float) -> None:
    run(
        db,
        """
        WITH gone AS (
            DELETE FROM replica_blobs WHERE NOT is_read_back
              AND published_at < now() - make_interval(secs => :seconds) RETURNING number)
        DELETE FROM replica_objects WHERE NOT is_read_back AND EXISTS (SELECT FROM gone)
        """,
        seconds=older_than,
    )


def blob_ids(db: Connection) -> Sequence[str]:
    sql = "SELECT blob_id FROM replica_blobs WHERE is_read_back ORDER BY replica_id, number"
    return run(db, sql).scalars().all()


def ending_by(db: Connection, epoch: int) -> list[Blob]:
    sql = f"SELECT {_BLOB} FROM replica_blobs WHERE is_read_back AND end_epoch <= :epoch"
    return [Blob(*row) for row in run(db, sql, epoch=epoch)]


def set_ends(db: Connection, ends: Mapping[str, int]) -> None:
    given = Rows("given", "id text, epoch int8", ends.items())
    run(
        db,
        f"""
        UPDATE replica_blobs SET end_epoch = epoch FROM {given}
        WHERE blob_id = id AND end_epoch <> epoch
        """,
        **given.values,
    )


def mark_lost(db: Connection, blob_id: str) -> None:
    its_replica = "SELECT replica_id FROM replica_blobs WHERE blob_id = :id"
    run(db, f"UPDATE replicas SET is_incomplete = true WHERE id IN ({its_replica})", id=blob_id)


def give_up_current(db: Connection) -> None:
    run(db, f"UPDATE replicas SET is_incomplete = true WHERE id = (SELECT id FROM ({_CURRENT}) it)")


def head(db: Connection) -> Head | None:
    """While a new replica is being filled, that is still the last blob of the one before."""
    row = run(
        db,
        """
        SELECT blob_id, published_at, caught_up_at IS NOT NULL AND NOT is_incomplete,
               master_key_id = (SELECT master_key_id FROM root_secret),
               EXISTS (SELECT FROM segments WHERE is_old)
        FROM replicas, LATERAL (
            SELECT * FROM replica_blobs WHERE replica_id = replicas.id AND is_read_back
            ORDER BY number DESC LIMIT 1) newest
        ORDER BY caught_up_at IS NULL, id DESC LIMIT 1
        """,
    ).first()
    return Head(*row) if row else None
