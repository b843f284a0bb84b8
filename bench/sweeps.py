"""A deployment as very many sweeps leave it, made in bulk. Running them would take hours.

The memories are imported and anchored for real, in one commit for each log. The archive and its
rows in Postgres are then written again, as if each memory had had a sweep and a batch of its own.
"""

import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from itertools import pairwise
from secrets import token_hex
from uuid import UUID

from msgspec.structs import astuple

from bench import data
from bench.lab import Stack
from moorlog.archive import key_file, secret, segment
from moorlog.archive.formats import Contents
from moorlog.archive.key_file import KeyFile, MemoryKey
from moorlog.archive.objects import KEYS, SEGMENTS
from moorlog.archive.segment import Run, Segment
from moorlog.crypto.hashes import user_id_of
from moorlog.proof.tree import EMPTY_ROOT, Span, roots_at
from moorlog.store import batches, deployment, keys, memories
from moorlog.store.batches import Finalized
from moorlog.store.database import copy_in, run

LOGS = 100

_INTERVAL = timedelta(seconds=30)

Sweep = list[tuple[str, bytes]]  # the names and bytes of its key file and its segment


def sweeps(stack: Stack, number: int) -> Iterator[Sweep]:
    """Empties the archive. Postgres has each sweep's rows by the time that it is yielded."""
    owners, length = {user_id_of(each): each for each in data.owners(LOGS)}, number // LOGS
    data.grow(stack, dict.fromkeys(owners.values(), length))
    stack.anchor()
    for folder in (KEYS, SEGMENTS):
        shutil.rmtree(stack.archive / folder)
    with stack.engine.begin() as db:
        archive, here = secret.open_archive(db, stack.context.bucket), deployment.read(db)
        rows = memories.read(db, dict.fromkeys(owners, Span(0, length)))
        data_keys = keys.by_user(db, owners)
        landed = run(db, "SELECT user_id, tx_signature, slot FROM batches ORDER BY to_count")
        commits = {user_id: commit for user_id, *commit in landed}
        run(db, "TRUNCATE batches, segments, key_files, key_places")
    roots = {
        each: {0: EMPTY_ROOT}
        | roots_at((row.memory.leaf_hash for row in rows[each]), set(range(length + 1)))
        for each in owners
    }
    time = datetime.now(UTC) - number * _INTERVAL

    def one_sweep(user_id: UUID, start: int, end: int) -> tuple[Finalized, Sweep]:
        row, stem = rows[user_id][start], f"{time:%Y/%m/%d/%H%M%S.%f}"
        memory, its_roots = row.memory, roots[user_id]
        batch = Finalized(user_id, start, end, its_roots[end], *commits[user_id])
        held = MemoryKey(user_id, memory.leaf_hash, memory.data_key_id, memory.wrapped_key or b"")
        file = KeyFile([] if start else data_keys[user_id], [], [held])
        file_name = f"{KEYS}/{stem}-{token_hex(32)}"
        runs = [Run(str(owners[user_id]), its_roots[start], its_roots[end], [row])]
        contents = segment.pack([Segment(here, runs, [batch], key_file=file_name)], public_key)
        stored = archive.frame(f"{SEGMENTS}/{stem}", contents)
        return batch, [
            (file_name, archive.frame(file_name, Contents(key_file.seal(file, public_key)))),
            (f"{SEGMENTS}/{stem}-{sha256(stored).hexdigest()}", stored),
        ]

    public_key = archive.public_key
    for start, end in pairwise(range(length + 1)):
        made = []
        for user_id in owners:
            time += _INTERVAL
            made.append(one_sweep(user_id, start, end))
        _record(stack, made)
        yield from (sweep for _, sweep in made)


def _record(stack: Stack, made: list[tuple[Finalized, Sweep]]) -> None:
    files = [(it.user_id, it.from_count, it.to_count, sweep[0][0]) for it, sweep in made]
    held = [(sweep[1][0], [it.user_id], [it.from_count], [it.to_count]) for it, sweep in made]
    spans = {"user_ids": "uuid[]", "from_counts": "int8[]", "to_counts": "int8[]"}
    places = {"user_id": "uuid", "from_count": "int8", "to_count": "int8", "file": "text"}
    with stack.engine.begin() as db:
        known = (astuple(batch) for batch, _ in made)
        batches.add_known(db, ((*each[:4], "finalized", *each[4:], True) for each in known))
        copy_in(db, "segments", {"name": "text", **spans}, held)
        copy_in(db, "key_files", {"name": "text"}, (each[3:] for each in files))
        copy_in(db, "key_places", places, files)
