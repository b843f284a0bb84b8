"""Owners and memories to measure with. They are the same in every run."""

import os
import random
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path

import msgspec
from solders.pubkey import Pubkey

from bench.lab import Stack
from moorlog.crypto.hashes import user_id_of
from moorlog.memory.files import Exported, Record
from moorlog.memory.importing import import_records
from moorlog.proof.leaf import MAX_CONTENT_BYTES, SALT_SIZE, Draft, Metadata, draft

CONTENT_CHARACTERS = 1_000

_WORDS = 'the user said "never deploy on Fridays" and prefers tea, vim or a short answer.\n'
_PROSE = " ".join(random.Random(1).choices(_WORDS.split(" "), k=20_000))
_draw = random.Random(2)
_turns = count()


def owners(number: int) -> list[Pubkey]:
    return [Pubkey(_draw.randbytes(32)) for _ in range(number)]


def memory() -> tuple[str, Metadata]:
    """No two have the same metadata, so no cache helps with it."""
    start = _draw.randrange(len(_PROSE) - CONTENT_CHARACTERS)
    return _PROSE[start : start + CONTENT_CHARACTERS], {"source": "chat", "turn": next(_turns)}


def large_content() -> str:
    """As long as a memory may be."""
    start = _draw.randrange(len(_PROSE))
    return (_PROSE * (MAX_CONTENT_BYTES // len(_PROSE) + 2))[start : start + MAX_CONTENT_BYTES]


def write_file(path: Path, writers: Iterable[Pubkey]) -> Path:
    """JSON Lines, with one memory for each of `writers`."""
    with path.open("wb") as file:
        for owner in writers:
            content, metadata = memory()
            line = {"owner": str(owner), "content": content, "metadata": metadata}
            file.write(msgspec.json.encode(line) + b"\n")
    return path


def grow(stack: Stack, counts: Mapping[Pubkey, int]) -> None:
    """As if exported, so that each is looked up by its id, and no long log is read through."""
    records = (
        Record(owner, draft(*memory()), Exported(os.urandom(SALT_SIZE))) for owner in _each(counts)
    )
    import_records(stack.vault, records)


def one_to_four(logs: Iterable[Pubkey]) -> dict[Pubkey, int]:
    return {owner: _draw.randint(1, 4) for owner in logs}


def anchored_logs(stack: Stack, number: int, longest: int) -> list[Pubkey]:
    """Logs of 1 to `longest` short memories, each with its account on the chain."""
    lengths = {owner: _draw.randint(1, longest) for owner in owners(number)}
    import_records(stack.vault, (Record(owner, Draft("old", b"{}")) for owner in _each(lengths)))
    stack.anchor()
    return list(lengths)


def _each(counts: Mapping[Pubkey, int]) -> Iterator[Pubkey]:
    return (owner for owner, number in counts.items() for _ in range(number))


_IDLE_ROWS = """
    INSERT INTO users (id, owner_pubkey, leaf_count) SELECT id, owner, 1 FROM idle;
    INSERT INTO data_keys (user_id, id, master_key_id, wrapped, checksum, archived)
        SELECT id, 1, '12345678', hash || hash, 0, true FROM idle;
    INSERT INTO memories (user_id, leaf_index, data_key_id, checksum, leaf_hash, iv, metadata,
                          ciphertext)
        SELECT id, 0, 1, 0, hash, '123456789012', '{}', hash FROM idle;
    INSERT INTO logs (user_id, folded_count, sealed_count, frontier, merkle_root)
        SELECT id, 1, 1, hash, hash FROM idle;
    INSERT INTO batches (user_id, from_count, to_count, merkle_root, state, tx_signature, slot,
                         archived)
        SELECT id, 0, 1, hash, 'finalized', owner || owner, 1, true FROM idle;
"""


def add_idle_users(stack: Stack, number: int) -> None:
    """A row in each table, as one anchored memory leaves it. The chain does not know them."""
    with stack.sql.transaction(), stack.sql.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")  # no triggers
        cursor.execute("CREATE TEMP TABLE idle (id uuid, owner text, hash bytea) ON COMMIT DROP")
        with cursor.copy("COPY idle FROM STDIN") as copy:
            for name, owner in sorted((user_id_of(each).hex, each) for each in owners(number)):
                copy.write_row((name, str(owner), bytes(owner)))
        cursor.execute(_IDLE_ROWS)
