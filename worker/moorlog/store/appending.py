"""Appending one memory in one statement, which is its own transaction."""

import msgspec
from psycopg.errors import UniqueViolation
from sqlalchemy import Engine

from moorlog.crypto.envelope import Envelope
from moorlog.crypto.keys import WrappedKey
from moorlog.store import access
from moorlog.store.access import Grant
from moorlog.store.database import run_alone
from moorlog.store.memories import size_of

# The user's row lock puts writers in order. Access is checked after the wait for that lock.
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


class RepeatedRequestError(Exception):
    """The log already holds a memory with this request key."""


def append(engine: Engine, key: WrappedKey, memory: Envelope, grant: Grant | None) -> int | None:
    """Returns the index; or None, with nothing stored, unless Postgres still holds this very key.

    So a writer may cache keys: a restore, a rotation or damage is noticed at its next write.
    """
    parameters = msgspec.structs.asdict(memory) | {
        "user_id": key.user_id,
        "wrapped": key.wrapped,
        "size": size_of(memory),
        "checksum": memory.checksum(key.user_id, 0),
    }
    parameters |= grant.parameters | {"quota_bytes": grant.quota_bytes} if grant else _AS_OPERATOR
    try:
        with access.explaining_refusals():
            stored = run_alone(engine, _APPEND, parameters)
    except UniqueViolation as error:
        if error.diag.constraint_name == "memories_request":
            raise RepeatedRequestError from None
        raise
    if stored:
        return int(stored[0])
    with engine.connect() as db:
        access.require_room(db, grant, size_of(memory))
    return None
