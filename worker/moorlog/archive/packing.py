"""Packing: one object takes the place of many small ones. This needs no master key.

A pack holds its members' parts as they are, and lists their names. It is safe because:

1. An object is deleted only by whoever has just stored and read back a newer one that has its
   parts. That rests on no lock, and on nothing that Postgres says.
2. Key files are packed under the erasures' lock, and the pack is noted as begun before it is
   stored. So after a kill, an erasure looks into both the pack and what is left of its members.
3. Postgres commits last. So all that a kill leaves is a pack that Postgres does not know, and the
   next run packs that again, with what is left of its members.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from heapq import nsmallest
from itertools import groupby
from secrets import token_hex
from typing import NamedTuple

import structlog
from sqlalchemy import Connection

from moorlog.archive import ledger, objects, secret
from moorlog.archive.bucket import Bucket, Listed
from moorlog.archive.formats import Contents, Part
from moorlog.archive.objects import KEYS, LEDGER, SEGMENTS, Archive, is_pack, pack_stem
from moorlog.archive.reading import in_parallel
from moorlog.archive.shredding import shred
from moorlog.errors import ArchiveError, DamageError
from moorlog.store import deployment, key_places, packs

log = structlog.get_logger()

PACK_BYTES = 8 * 1024 * 1024

_MOST_MEMBERS = 1_000  # erasures wait while that many key files are read
_NAMES_AT_ONCE = 20_000  # and an audit, while that many are packed


class Packed(NamedTuple):
    objects: int = 0  # that were deleted
    packs: int = 0  # that were written


class BusyError(Exception):
    """An audit, a restore or a rotation is reading the archive."""


def pack_archive(db: Connection, bucket: Bucket, *, waits: bool) -> Packed:
    """`db` is a session of its own. Unless it `waits`, this may raise `BusyError`."""
    with db.begin():
        packer, here = _Packer(db, secret.open_archive(db, bucket)), deployment.read(db)
    for folder in (KEYS, SEGMENTS, *([ledger.folder_of(here)] if here else [])):
        after: str | None = ""
        while after is not None:
            with packs.sole_use(db, waits=waits) as is_taken:
                if not is_taken:
                    raise BusyError
                after = packer.pack_some(folder, after)
    return packer.done


def choose_groups(neighbours: Sequence[Listed]) -> Iterator[Sequence[Listed]]:
    """A pack is packed again only if that doubles it, so each byte is copied just a few times."""
    start = 0
    while start < len(neighbours):
        first, end, size = neighbours[start], start + 1, neighbours[start].size
        while end < min(len(neighbours), start + _MOST_MEMBERS) and (
            size + neighbours[end].size <= PACK_BYTES
        ):
            end, size = end + 1, size + neighbours[end].size
        if end - start > 1 and not (is_pack(first.name) and 2 * first.size > size):
            yield neighbours[start:end]
            start = end
        else:
            start += 1


def merge(members: Iterable[tuple[str, Contents]]) -> Contents:
    """Of a part that comes twice, a slot is kept only if both have it: the other was erased."""
    slots: dict[bytes, dict[bytes, bytes]] = {}
    replaces, is_old = set(), False
    for name, contents in members:
        replaces |= {name, *contents.replaces}
        is_old |= contents.is_old
        for part in contents.parts:
            held = slots.get(part.body, part.slots)
            slots[part.body] = {tag: held[tag] for tag in held if tag in part.slots}
    return Contents([Part(*each) for each in slots.items()], sorted(replaces), is_old)


class _Packer:
    def __init__(self, db: Connection, archive: Archive) -> None:
        self.done = Packed()
        self._db, self._archive, self._bucket = db, archive, archive.bucket
        self._passed_over: set[str] = set()  # what does not read is left for the audit to name

    def pack_some(self, folder: str, after: str) -> str | None:
        """Of the objects whose names come `after` this. Returns where to go on, if anywhere."""
        listed = (each for each in objects.listing(self._bucket, folder) if each.name > after)
        window = nsmallest(_NAMES_AT_ONCE, listed)
        kinds = self._kinds(folder, (each.name for each in window))
        if self._finish_interrupted(folder, (each for each in window if each.name not in kinds)):
            return after
        # A restore goes by the order of the segments, so their packs skip over nothing.
        in_line = [each for each in window if folder == SEGMENTS or each.name in kinds]
        alike = groupby(in_line, lambda each: kinds.get(each.name))
        groups = [group for kind, run in alike if kind for group in choose_groups(list(run))]
        for group in groups:
            self._pack(group)
        if groups:
            return after
        return window[-1].name if len(window) == _NAMES_AT_ONCE else None

    def _kinds(self, folder: str, names: Iterable[str]) -> dict[str, packs.Kind]:
        """Of those that may be packed. Postgres keeps no list of the ledger's objects."""
        names = [name for name in names if name not in self._passed_over]
        with self._db.begin():
            return packs.kinds(self._db, names, even_unknown=folder.startswith(LEDGER))

    def _finish_interrupted(self, folder: str, unknown: Iterable[Listed]) -> bool:
        """Pack again a pack whose members Postgres still knows. Returns whether there was one."""
        found = [it for it in unknown if is_pack(it.name) and it.name not in self._passed_over]
        replaced = {name: set(contents.replaces) for name, contents in self._read(found)}
        for name, members in replaced.items():
            if self._kinds(folder, members):
                tries = [each for each in found if members & replaced.get(each.name, set())]
                left = self._kinds(folder, set().union(*(replaced[it.name] for it in tries)))
                self._pack(tries, leftovers=[Listed(each, 0, "") for each in sorted(left)])
                return True
            self._passed_over.add(name)  # a lost database wrote it, and a restore will note it
        return False

    def _pack(self, group: Sequence[Listed], leftovers: Sequence[Listed] = ()) -> None:
        """`leftovers` are members of the packs in the `group`, so any of them may be gone."""
        db, archive, bucket = self._db, self._archive, self._bucket
        names, stem = [each.name for each in (*group, *leftovers)], pack_stem(group[0].name)
        if not self.done.packs:  # without that right, each try would only add to the archive
            bucket.delete(f"{SEGMENTS}/may-delete")
        if key_file := f"{stem}-{token_hex(32)}" if stem.startswith(KEYS) else None:
            with db.begin():
                shred(db, bucket, waits=True)  # so that a long packing holds up no erasure
            with db.begin():
                key_places.begin_file(db, key_file)
        with db.begin():
            if key_file:
                key_places.lock_files(db)
                key_places.end_file(db, key_file)
            contents = merge(self._read([*group, *leftovers]))
            if self._passed_over.intersection(each.name for each in group):
                return
            if name := key_file:
                archive.put(name, contents)
            else:
                name = archive.add(stem, contents)
            self._read_back(name, contents)
            packs.replace(db, names, name, is_old=contents.is_old)  # fails if a lock was lost
            bucket.delete(*names)
        self.done = Packed(self.done.objects + len(names), self.done.packs + 1)
        log.info("packed", pack=name, objects=len(names))

    def _read(self, listed: Iterable[Listed]) -> Iterator[tuple[str, Contents]]:
        for each, reading in in_parallel(self._archive.read, listed):
            try:
                yield each.name, reading.result()
            except DamageError:
                self._passed_over.add(each.name)

    def _read_back(self, name: str, contents: Contents) -> None:
        with suppress(DamageError):
            if self._archive.read(name) == contents:
                return
        raise ArchiveError(f"the archive can't be used: {name} does not read back as it was stored")
