"""Appending the memories of several requests, or of one batch, in one statement and one commit."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

import psycopg
from sqlalchemy import Engine

from moorlog.crypto.envelope import Envelope
from moorlog.crypto.keys import WrappedKey
from moorlog.store.access import Grant
from moorlog.store.appending import limits_of, noticing_refusals
from moorlog.store.database import is_refusal, run_alone
from moorlog.store.memories import size_of

# As in `appending`, access is checked in RETURNING, so after any wait for the user's row.
# The large arrays go in binary: as text, Postgres takes longer to parse a memory than to store it.
_APPEND = """
    WITH locked AS MATERIALIZED (
        SELECT id FROM users WHERE id = ANY(CAST(%(user_id)s AS uuid[])) {locking}
    ), grown AS (
        UPDATE users SET leaf_count = leaf_count + count, stored_bytes = stored_bytes + size
        FROM unnest(
            CAST(%(user_id)s AS uuid[]), CAST(%(data_key_id)s AS bigint[]),
            CAST(%(wrapped)s AS bytea[]), CAST(%(count)s AS bigint[]), CAST(%(size)s AS bigint[]),
            CAST(%(quota_bytes)s AS bigint[]), CAST(%(owner)s AS text[]),
            CAST(%(key_id)s AS text[]), CAST(%(sign_in_id)s AS uuid[])
        ) WITH ORDINALITY asked (
            user_id, data_key_id, wrapped, count, size, quota_bytes, owner, key_id, sign_in_id,
            number
        )
        WHERE users.id = asked.user_id AND users.id = ANY(ARRAY(SELECT id FROM locked))
          AND users.stored_bytes + size <= asked.quota_bytes
          AND asked.wrapped = (SELECT wrapped FROM data_keys
                               WHERE user_id = asked.user_id AND id = asked.data_key_id)
        RETURNING number, users.id, data_key_id, leaf_count - count AS from_count,
                  leaf_count AS to_count, size,
                  CASE WHEN asked.owner IS NOT NULL
                       THEN hold_access(asked.owner, key_id, sign_in_id) END
    ), queued AS (
        INSERT INTO appends (user_id, from_count, to_count, size)
        SELECT id, from_count, to_count, size FROM grown
    ), stored AS (
        INSERT INTO memories (user_id, leaf_index, checksum, leaf_hash, data_key_id, iv, ciphertext,
                              request_key, wrapped_key, metadata, space_digest, key_digest,
                              supersedes)
        SELECT id, from_count + place, checksum # (from_count + place), leaf_hash, data_key_id, iv,
               ciphertext, request_key, wrapped_key, CAST(convert_from(plain, 'utf8') AS jsonb),
               space_digest, key_digest, string_to_array(supersedes, ',')
        FROM grown JOIN unnest(
            CAST(%(number)s AS bigint[]), CAST(%(place)s AS bigint[]),
            CAST(%(checksum)s AS bigint[]), CAST(%(leaf_hash)b AS bytea[]),
            CAST(%(iv)b AS bytea[]), CAST(%(ciphertext)b AS bytea[]),
            CAST(%(wrapped_key)b AS bytea[]), CAST(%(plain)b AS bytea[]),
            CAST(%(request_key)s AS bytea[]), CAST(%(space_digest)s AS bytea[]),
            CAST(%(key_digest)s AS bytea[]), CAST(%(supersedes)s AS text[])
        ) memory (
            number, place, checksum, leaf_hash, iv, ciphertext, wrapped_key, plain, request_key,
            space_digest, key_digest, supersedes
        )
        USING (number)
    )
    SELECT array_agg(id), array_agg(from_count) FROM grown
"""
_WAITING = _APPEND.format(locking="ORDER BY id FOR NO KEY UPDATE")
# The timeout is for the other locks that a write may need, such as that on its tenant's count.
_SKIPPING = _APPEND.format(
    locking="AND set_config('lock_timeout', '50ms', true) IS NOT NULL FOR NO KEY UPDATE SKIP LOCKED"
)
_MOSTLY_NULL = ("request_key", "space_digest", "key_digest", "supersedes")


class Write(NamedTuple):
    """One request's memories, in order, and the data key that encrypted them."""

    key: WrappedKey
    memories: Sequence[Envelope]
    grant: Grant | None


def append_batch(engine: Engine, write: Write) -> int | None:
    """Returns the first index. None, with nothing stored, as for `appending.append_one`."""
    with noticing_refusals():
        return _append(engine, _WAITING, [write]).get(write.key.user_id)


def append_if_free(engine: Engine, writes: Sequence[Write]) -> dict[UUID, int]:
    """Each write is to another log. Returns the first index of those that were stored.

    A write is left out if its log is locked, its data key has changed or its quota is full. If
    Postgres refuses one, all are left out.
    """
    try:
        return _append(engine, _SKIPPING, writes) if writes else {}
    except psycopg.Error as error:
        if is_refusal(error):
            return {}
        raise


def _append(engine: Engine, statement: str, writes: Sequence[Write]) -> dict[UUID, int]:
    logs = [
        limits_of(grant)
        | {
            "user_id": key.user_id,
            "data_key_id": key.id,
            "wrapped": key.wrapped,
            "count": len(memories),
            "size": sum(map(size_of, memories)),
        }
        for key, memories, grant in writes
    ]
    rows = [
        {
            "number": number,
            "place": place,
            "checksum": memory.checksum(write.key.user_id, 0),
            "leaf_hash": memory.leaf_hash,
            "iv": memory.iv,
            "ciphertext": memory.ciphertext,
            "wrapped_key": memory.wrapped_key,
            "plain": memory.labels.plain,
            "request_key": memory.request_key,
            "space_digest": memory.labels.space_digest,
            "key_digest": memory.labels.key_digest,
            "supersedes": memory.labels.supersedes and ",".join(memory.labels.supersedes),
        }
        for number, write in enumerate(writes, 1)
        for place, memory in enumerate(write.memories)
    ]
    arrays = {name: [row[name] for row in table] for table in (logs, rows) for name in table[0]}
    # `unnest` fills up a short array with nulls, and the driver is slow to write each one.
    arrays |= {name: [] for name in _MOSTLY_NULL if not any(arrays[name])}
    stored = run_alone(engine, statement, arrays)
    return dict(zip(*stored, strict=True)) if stored and stored[0] else {}
