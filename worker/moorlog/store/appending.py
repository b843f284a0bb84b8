"""Appending to logs. The row of a log's user is its lock, which puts its writers in order.

There are three ways, since each takes several times the CPU when it does another's job:
`append_one` is one statement for one memory, `writes` has one for a batch or a group of
requests, and `append_new` is a COPY inside a longer transaction.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec.structs import asdict
from psycopg.errors import ForeignKeyViolation, UniqueViolation
from sqlalchemy import Connection, Engine

from moorlog.crypto.envelope import Envelope
from moorlog.crypto.keys import WrappedKey
from moorlog.errors import MoorlogError
from moorlog.store import clock
from moorlog.store.access import Grant
from moorlog.store.database import copy_in, run, run_alone
from moorlog.store.memories import size_of
from moorlog.store.rows import Rows

# The memories to append to each user's log, in order.
Logs = Mapping[UUID, Sequence[Envelope]]

# Access is checked in RETURNING, so after any wait for the user's row.
_APPEND = """
    WITH grown AS (
        UPDATE users SET leaf_count = leaf_count + 1, stored_bytes = stored_bytes + %(size)s
        WHERE id = %(user_id)s AND stored_bytes + %(size)s <= %(quota_bytes)s AND EXISTS (
            SELECT FROM data_keys
            WHERE user_id = %(user_id)s AND id = %(data_key_id)s AND wrapped = %(wrapped)s)
        RETURNING id, leaf_count - 1 AS leaf_index,
                  CASE WHEN CAST(%(owner)s AS text) IS NOT NULL
                       THEN hold_access(%(owner)s, %(key_id)s, %(sign_in_id)s) END
    ), queued AS (
        INSERT INTO appends (user_id, from_count, to_count, size)
        SELECT id, leaf_index, leaf_index + 1, %(size)s FROM grown
    )
    INSERT INTO memories (user_id, leaf_index, checksum, leaf_hash, data_key_id, iv, ciphertext,
                          request_key, wrapped_key, metadata, space_digest, key_digest, supersedes)
    SELECT id, leaf_index, CAST(%(checksum)s AS bigint) # leaf_index, %(leaf_hash)s,
           %(data_key_id)s, %(iv)s, %(ciphertext)s, %(request_key)s, %(wrapped_key)s,
           CAST(convert_from(%(plain)s, 'utf8') AS jsonb), %(space_digest)s, %(key_digest)s,
           CAST(%(supersedes)s AS text[])
    FROM grown RETURNING leaf_index
"""
_AS_OPERATOR = {"owner": None, "key_id": None, "sign_in_id": None, "quota_bytes": 2**63 - 1}
_JSONB_VERSION = b"\x01"
_COPIED_COLUMNS = {
    "user_id": "uuid",
    "leaf_index": "int8",
    "checksum": "int8",
    "leaf_hash": "bytea",
    "data_key_id": "int8",
    "iv": "bytea",
    "ciphertext": "bytea",
    "request_key": "bytea",
    "is_record": "bool",
    "wrapped_key": "bytea",
    "metadata": "bytea",  # already JSON, so it skips the driver's encoder
    "space_digest": "bytea",
    "key_digest": "bytea",
    "supersedes": "text[]",
}


class RepeatedRequestError(Exception):
    """The log already holds a memory with this request key."""


class StaleKeyError(MoorlogError):
    """A rotation or a restore has replaced the data key since the writer read it."""

    def __init__(self) -> None:
        super().__init__("the owner's data key keeps changing; nothing was stored")


@contextmanager
def noticing_refusals() -> Iterator[None]:
    try:
        yield
    except ForeignKeyViolation:
        raise StaleKeyError from None
    except UniqueViolation as error:
        if error.diag.constraint_name == "memories_request":
            raise RepeatedRequestError from None
        raise


def limits_of(grant: Grant | None) -> dict[str, Any]:
    """The parameters with which a statement holds a write to its grant."""
    return grant.parameters | {"quota_bytes": grant.quota_bytes} if grant else _AS_OPERATOR


def append_one(
    engine: Engine, key: WrappedKey, memory: Envelope, grant: Grant | None
) -> int | None:
    """Returns the index. None, with nothing stored, if `key` has changed or the quota is full.

    So a writer may cache keys: a restore, a rotation or damage is noticed at its next write.
    """
    parameters = (
        asdict(memory)
        | asdict(memory.labels)
        | {
            "user_id": key.user_id,
            "wrapped": key.wrapped,
            "size": size_of(memory),
            "checksum": memory.checksum(key.user_id, 0),
        }
    )
    with noticing_refusals():
        stored = run_alone(engine, _APPEND, parameters | limits_of(grant))
    return int(stored[0]) if stored else None


def append_new(
    db: Connection,
    logs: Logs,
    lengths: Mapping[UUID, int],
    times: Mapping[bytes, datetime] | None = None,
    on_sent: Callable[[], object] = lambda: None,
) -> None:
    """`lengths` comes from `users.lock`. `on_sent` is called once the last row is on its way.

    `times` gives, by their leaves, the times of those memories that are not to be dated now.
    """
    now = clock.now(db) if times else None

    def rows() -> Iterator[tuple[object, ...]]:
        for user_id, log in logs.items():
            for index, it in enumerate(log, lengths[user_id]):
                labels = it.labels
                row = (
                    *(user_id, index, it.checksum(user_id, index), it.leaf_hash, it.data_key_id),
                    *(it.iv, it.ciphertext, it.request_key, it.is_record, it.wrapped_key),
                    _JSONB_VERSION + labels.plain,
                    *(labels.space_digest, labels.key_digest, labels.supersedes),
                )
                yield (*row, times.get(it.leaf_hash, now)) if times else row
        on_sent()

    columns = _COPIED_COLUMNS | ({"created_at": "timestamptz"} if times else {})
    with noticing_refusals():
        copy_in(db, "memories", columns, rows())
    ranges = (
        (user_id, lengths[user_id], lengths[user_id] + len(log), sum(map(size_of, log)))
        for user_id, log in logs.items()
        if log
    )
    grown = Rows("grown", "user_id uuid, from_count bigint, to_count bigint, size bigint", ranges)
    run(
        db,
        f"""
        WITH queued AS (
            INSERT INTO appends (user_id, from_count, to_count, size) SELECT * FROM {grown}
            RETURNING user_id, to_count, size
        )
        UPDATE users SET leaf_count = to_count, stored_bytes = stored_bytes + size FROM queued
        WHERE id = user_id AND id = ANY(CAST(:grown_user_id AS uuid[]))
        """,
        **grown.values,
    )
