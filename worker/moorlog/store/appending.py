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

import msgspec
from psycopg.errors import UniqueViolation
from sqlalchemy import Connection, Engine

from moorlog.crypto.envelope import Envelope
from moorlog.crypto.keys import WrappedKey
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
                          metadata, request_key)
    SELECT id, leaf_index, CAST(%(checksum)s AS bigint) # leaf_index, %(leaf_hash)s,
           %(data_key_id)s, %(iv)s, %(ciphertext)s,
           CAST(convert_from(%(metadata)s, 'utf8') AS jsonb), %(request_key)s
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
    "metadata": "bytea",  # already JSON, so it skips the driver's encoder
    "request_key": "bytea",
}


class RepeatedRequestError(Exception):
    """The log already holds a memory with this request key."""


@contextmanager
def noticing_repeats() -> Iterator[None]:
    try:
        yield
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
    parameters = msgspec.structs.asdict(memory) | {
        "user_id": key.user_id,
        "wrapped": key.wrapped,
        "size": size_of(memory),
        "checksum": memory.checksum(key.user_id, 0),
    }
    with noticing_repeats():
        stored = run_alone(engine, _APPEND, parameters | limits_of(grant))
    return int(stored[0]) if stored else None


def append_new(
    db: Connection,
    logs: Logs,
    lengths: Mapping[UUID, int],
    on_sent: Callable[[], object],
    times: Mapping[bytes, datetime],
    own_counts: Mapping[UUID, int],
) -> int:
    """Append those memories that their logs don't hold yet, and return how many.

    `lengths` comes from `users.lock`. `on_sent` is called once the last row is on its way.
    `times` says, by their leaves, when those that come from another deployment were first stored.
    `own_counts` is how many other memories the caller has put in each log: a log that holds no more
    than those need not be searched.
    """
    held = _held(db, {it: log for it, log in logs.items() if lengths[it] != own_counts.get(it, 0)})
    now = clock.now(db) if times else None
    new = {
        user_id: missing
        for user_id, offered in logs.items()
        if (missing := [it for it in offered if not held or (user_id, it.leaf_hash) not in held])
    }

    def rows() -> Iterator[tuple[object, ...]]:
        for user_id, log in new.items():
            for index, it in enumerate(log, lengths[user_id]):
                place = user_id, index, it.checksum(user_id, index)
                encrypted = it.leaf_hash, it.data_key_id, it.iv, it.ciphertext
                time = (times.get(it.leaf_hash, now),) if times else ()
                yield *place, *encrypted, _JSONB_VERSION + it.metadata, it.request_key, *time
        on_sent()

    columns = _COPIED_COLUMNS | ({"created_at": "timestamptz"} if times else {})
    copy_in(db, "memories", columns, rows())
    ranges = (
        (user_id, lengths[user_id], lengths[user_id] + len(log), sum(map(size_of, log)))
        for user_id, log in new.items()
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
    return sum(map(len, new.values()))


def _held(db: Connection, logs: Logs) -> set[tuple[UUID, bytes]]:
    if not logs:
        return set()
    found = run(
        db,
        """
        SELECT log.user_id, held.leaf_hash
        FROM unnest(CAST(:user_ids AS uuid[]), CAST(:joined AS bytea[])) log (user_id, joined),
             generate_series(1, length(joined), 32) at,
             LATERAL (SELECT leaf_hash FROM memories WHERE user_id = log.user_id
                      AND leaf_hash = substring(joined FROM at FOR 32) LIMIT 1) held
        """,
        user_ids=list(logs),
        joined=[b"".join(each.leaf_hash for each in log) for log in logs.values()],
    )
    return set(map(tuple, found))
