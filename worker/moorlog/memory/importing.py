"""Importing a file: check all of it, find the records that are new, and append those in chunks.

A record is new unless its log holds an equal one, which is found by decrypting. So no record of
progress is kept, which a crash or a restore could leave out of step. Salts are random, since one
that was derived from its record would confirm a guess at it even after an erasure. Imports
therefore take turns: two at once would both find the same record new.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from itertools import groupby, islice
from operator import attrgetter
from os import urandom
from typing import NamedTuple

import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.errors import InputError
from moorlog.memory import writing
from moorlog.memory.files import Erased, Record
from moorlog.memory.matching import Matcher, Verdict
from moorlog.memory.spool import Item, Spool
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import SALT_SIZE, Draft
from moorlog.store import imports, memories
from moorlog.store.appending import Logs, StaleKeyError

# One chunk is one transaction, during which other writers to the same logs wait.
_CHUNK_BYTES = 4 * 1024 * 1024
_LOGS_AT_ONCE = 1_000
_MOST_RECENT_LOGS = 50_000

Progress = Callable[[int, int], None]


class Imported(msgspec.Struct, frozen=True):
    memories: int
    added: int


class LogReport(msgspec.Struct, frozen=True, omit_defaults=True):
    """How many of the file's memories are for one log, and how many of those are new."""

    owner: str
    memories: int
    added: int
    user: str = ""


class _Entry(Item):
    """A record in the spool. Sorting by owner first lets each chunk touch few logs."""

    owner: bytes
    place: int
    content: str
    metadata: bytes
    exported: tuple[bytes, bytes, datetime | None] | None  # its id, its salt and its time

    def weight(self) -> int:
        return len(self.content) + len(self.metadata) + memories.ROW_OVERHEAD


class _Log(Item):
    owner: bytes
    user: str


class _Chunk(NamedTuple):
    logs: dict[Pubkey, list[writing.Salted]]
    encrypted: Logs
    times: dict[bytes, datetime]


class Plan:
    """A file that has passed every check, and what importing it would add.

    It keeps its own copy of the records, so what is stored is exactly what was checked, even from
    a pipe or a file that changes.
    """

    def __init__(
        self, vault: Vault, turn: Connection, records: Iterable[Record | Erased], cleanup: ExitStack
    ) -> None:
        self._vault, self._turn = vault, turn
        self._entries = cleanup.enter_context(closing(Spool(_Entry)))
        self._logs = cleanup.enter_context(closing(Spool(_Log)))
        self._verdicts = cleanup.enter_context(closing(Spool(Verdict)))
        self.erased = 0  # memories that the file gives as erased, which are left out
        with closing(Matcher(vault)) as matcher:
            self.memories = self.new = self._read(records, matcher)
            for page in self._pages():
                matcher.add_logs([Pubkey(log.owner) for log in page])
            for verdict in matcher.verdicts():
                self._verdicts.add(verdict)
                self.new -= verdict.is_held
        # How many exported memories were superseded by one that neither the file nor the log has.
        self.missing_successors = matcher.missing_successors
        if refused := min(self._refusals(), key=attrgetter("place"), default=None):
            raise InputError(refused.refusal)

    def require_room(self, tenant_id: str) -> None:
        """Refuse a file whose users would take the tenant past its cap."""
        with self._vault.connect() as db:
            pages = ([str(Pubkey(log.owner)) for log in page] for page in self._pages())
            new = sum(imports.count_unnamed(db, page) for page in pages)
            if (excess := new - imports.room_for_users(db, tenant_id)) > 0:
                raise InputError(
                    f"the file's users would pass the tenant's cap by {excess:,}: "
                    "raise it with `moorlog tenant cap`"
                )

    def users(self) -> Iterator[list[str]]:
        """The names of the tenant's users that the file is for, a page at a time."""
        return ([log.user for log in page] for page in self._pages())

    def reports(self) -> Iterator[LogReport]:
        logs = (log for page in self._pages() for log in page)
        by_log = groupby(self._judged(), lambda judged: judged[0].owner)
        for log, (_, judged) in zip(logs, by_log, strict=True):
            count = added = 0
            for _, verdict in judged:
                count, added = count + 1, added + (not verdict.is_held)
            yield LogReport(str(Pubkey(log.owner)), count, added, log.user)

    def store(self, on_progress: Progress = lambda done, total: None) -> Imported:
        added, chunks = 0, self._chunks()
        with ThreadPoolExecutor(1) as background:
            upcoming = [background.submit(next, chunks, None)]

            def encrypt_next() -> None:
                """Runs while Postgres indexes a chunk. Any sooner, both would want the GIL."""
                if not upcoming:
                    upcoming.append(background.submit(next, chunks, None))

            while chunk := upcoming.pop().result():
                try:
                    self._append(chunk.encrypted, chunk.times, encrypt_next)
                except StaleKeyError:  # a rotation has begun
                    encrypted = writing.encrypt_many(self._vault, chunk.logs)
                    self._append(encrypted, chunk.times, encrypt_next)
                added += sum(map(len, chunk.logs.values()))
                on_progress(added, self.new)
        return Imported(self.memories, added)

    def _append(
        self, logs: Logs, times: dict[bytes, datetime], on_sent: Callable[[], None]
    ) -> None:
        imports.take_turn(self._turn, waits=True)  # which fails if its connection has been lost
        with self._vault.engine.begin() as db:
            writing.append_many(db, logs, None, on_sent, times)

    def _read(self, records: Iterable[Record | Erased], matcher: Matcher) -> int:
        place, recent = 0, set[bytes]()
        for record in records:
            if isinstance(record, Erased):
                matcher.add_erased(bytes(record.owner), record.leaf_hash, place, record.line)
                self.erased += 1
                continue
            place += 1
            if (owner := bytes(record.owner)) not in recent:
                if len(recent) >= _MOST_RECENT_LOGS:
                    recent.clear()
                recent.add(owner)
                self._logs.add(_Log(owner, record.user))
            digest = matcher.add_record(record, owner, place)
            content, metadata = record.draft
            exported = record.exported and (digest, *record.exported[:2])
            self._entries.add(_Entry(owner, place, content, metadata, exported))
        return place

    def _pages(self) -> Iterator[list[_Log]]:
        distinct = (log for log, _ in groupby(self._logs))
        while page := list(islice(distinct, _LOGS_AT_ONCE)):
            yield page

    def _refusals(self) -> Iterator[Verdict]:
        """A record that its log holds is not refused: release 0.1 did not check `supersedes`."""
        held = None
        for verdict in self._verdicts:
            if verdict.is_held:
                held = verdict.place
            elif verdict.refusal and (verdict.place != held or verdict.is_of_erased):
                yield verdict

    def _judged(self) -> Iterator[tuple[_Entry, Verdict]]:
        """Both spools are in the same order, so one pass gives each record its verdict."""
        verdicts, plain = (each for each in self._verdicts if not each.refusal), Verdict(b"", 0)
        upcoming = next(verdicts, plain)
        for entry in self._entries:
            if entry.place == upcoming.place:
                yield entry, upcoming
                upcoming = next(verdicts, plain)
            else:
                yield entry, plain

    def _chunks(self) -> Iterator[_Chunk]:
        judged = self._judged()
        while True:
            logs: dict[bytes, list[writing.Salted]] = defaultdict(list)
            times, size = {}, 0
            for entry, verdict in judged:
                if verdict.is_held:
                    continue
                leaf, salt, created_at = entry.exported or (b"", urandom(SALT_SIZE), None)
                logs[entry.owner].append((Draft(entry.content, entry.metadata), salt, None))
                if created_at:
                    times[leaf] = created_at
                if (size := size + entry.weight()) >= _CHUNK_BYTES:
                    break
            if not logs:
                return
            by_owner = {Pubkey(owner): log for owner, log in logs.items()}
            yield _Chunk(by_owner, writing.encrypt_many(self._vault, by_owner), times)


@contextmanager
def plan_import(
    vault: Vault, records: Iterable[Record | Erased], on_wait: Callable[[], None] = lambda: None
) -> Iterator[Plan]:
    """Wait for any other import, and then read and check all the records. This stores nothing."""
    with vault.engine.begin() as turn, ExitStack() as cleanup:
        if not imports.take_turn(turn, waits=False):
            on_wait()
            imports.take_turn(turn, waits=True)
        yield Plan(vault, turn, records, cleanup)


def import_records(
    vault: Vault,
    records: Iterable[Record | Erased],
    on_progress: Progress = lambda done, total: None,
) -> Imported:
    with plan_import(vault, records) as plan:
        return plan.store(on_progress)
