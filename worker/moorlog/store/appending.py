"""Appending one memory in one statement, which is its own transaction."""

import msgspec
from psycopg.errors import UniqueViolation
from sqlalchemy import Engine

from moorlog.store.database import run_alone
from moorlog.store.keys import WrappedKey
from moorlog.store.memories import Sealed

# The user's row lock puts writers in order.
_APPEND = """
    WITH grown AS (
        UPDATE users SET leaf_count = leaf_count + 1
        WHERE id = %(user_id)s AND EXISTS (
            SELECT FROM data_keys
            WHERE user_id = %(user_id)s AND id = %(data_key_id)s AND wrapped = %(wrapped)s)
        RETURNING id, leaf_count - 1 AS leaf_index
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


class RepeatedRequestError(Exception):
    """The log already holds a memory with this request key."""


def append(engine: Engine, key: WrappedKey, memory: Sealed) -> int | None:
    """Returns the index; or None, with nothing stored, unless Postgres still holds this very key.

    So a writer may cache keys: a restore, a rotation or damage is noticed at its next write.
    """
    parameters = msgspec.structs.asdict(memory) | {
        "user_id": key.user_id,
        "wrapped": key.wrapped,
        "size": memory.size,
        "checksum": memory.checksum(key.user_id, 0),
    }
    try:
        stored = run_alone(engine, _APPEND, parameters)
    except UniqueViolation as error:
        if error.diag.constraint_name == "memories_request":
            raise RepeatedRequestError from None
        raise
    return stored[0] if stored else None
