"""Importing a file: check all of it, then append it in chunks.

A memory's salt is a keyed hash of the file's fingerprint and the record's place in it. To anyone
without the root secret that is as good as random. But importing the same file again gives the same
leaves, so a rerun adds only those that are missing. No record of progress is kept, which a crash or
a restore could leave out of step.
"""

import os
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from tempfile import TemporaryFile
from typing import IO

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from solders.pubkey import Pubkey

from moorlog.memory import writing
from moorlog.memory.files import Record
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import SALT_SIZE, Draft
from moorlog.store import memories
from moorlog.store.appending import Logs

# One chunk is one transaction, during which other writers to the same logs wait.
_CHUNK_BYTES = 4 * 1024 * 1024

_Entry = tuple[bytes, str, bytes]  # owner, content, canonical metadata
_LENGTH = struct.Struct(">I")


class Imported(msgspec.Struct, frozen=True):
    memories: int
    added: int


class _Spool:
    """Checked records, kept on disk under a throwaway key until the whole file has passed.

    What is stored is thus exactly what was checked, even from a pipe or a file that changes.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._cipher = AESGCM(AESGCM.generate_key(256))
        self._fingerprint = sha256()
        self.count = 0

    @property
    def fingerprint(self) -> bytes:
        return self._fingerprint.digest()

    def add(self, chunk: list[_Entry]) -> None:
        for owner, content, metadata in chunk:
            # Canonical metadata holds no NUL, and the length marks where the content ends.
            self._fingerprint.update(b"%b%b\0%d\0" % (owner, metadata, len(content)))
            self._fingerprint.update(content.encode())
        iv = os.urandom(12)
        encrypted = iv + self._cipher.encrypt(iv, msgspec.msgpack.encode(chunk), None)
        self._file.write(_LENGTH.pack(len(encrypted)) + encrypted)
        self.count += len(chunk)

    def __iter__(self) -> Iterator[list[_Entry]]:
        self._file.seek(0)
        while head := self._file.read(_LENGTH.size):
            encrypted = self._file.read(*_LENGTH.unpack(head))
            plain = self._cipher.decrypt(encrypted[:12], encrypted[12:], None)
            yield msgspec.msgpack.decode(plain, type=list[_Entry])


def import_records(
    vault: Vault,
    records: Iterable[Record],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Imported:
    with TemporaryFile() as file, ThreadPoolExecutor(1) as background:
        spool = _Spool(file)
        for chunk in _chunks(records):
            spool.add(chunk)
        done = added = 0
        chunks = _encrypted(vault, spool)
        upcoming = [background.submit(next, chunks, None)]

        def encrypt_next() -> None:
            """Runs while Postgres indexes a chunk. Any sooner, both threads would want the GIL."""
            upcoming.append(background.submit(next, chunks, None))

        while logs := upcoming.pop().result():
            with vault.engine.begin() as db:
                added += writing.append_many(db, logs, on_sent=encrypt_next)
            done += sum(map(len, logs.values()))
            on_progress(done, spool.count)
    return Imported(memories=done, added=added)


def _chunks(records: Iterable[Record]) -> Iterator[list[_Entry]]:
    chunk: list[_Entry] = []
    size = 0
    for owner, (content, metadata) in records:
        chunk.append((bytes(owner), content, metadata))
        size += len(content) + len(metadata) + memories.ROW_OVERHEAD
        if size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _encrypted(vault: Vault, spool: _Spool) -> Iterator[Logs]:
    """Each chunk's memories, by log."""
    salts = vault.secret.digests("import salt", prefix=spool.fingerprint)
    for chunk in spool:
        logs: dict[bytes, list[writing.Salted]] = defaultdict(list)
        for (owner, content, metadata), salt in zip(chunk, salts, strict=False):
            logs[owner].append((Draft(content, metadata), salt[:SALT_SIZE], None))
        yield writing.encrypt_many(vault, {Pubkey(owner): log for owner, log in logs.items()})
