"""Reading the whole archive into the desk's tables, one object at a time."""

from dataclasses import dataclass, field
from itertools import count
from uuid import UUID

import msgspec
from sqlalchemy import Connection

from moorlog.archive import ownership, reading
from moorlog.archive.segment import (
    KEYS,
    SEGMENTS,
    ForeignError,
    KeyFile,
    Run,
    Segment,
    key_file_name,
)
from moorlog.audit import owners
from moorlog.audit.desk import Desk, Spill
from moorlog.audit.rows import key_fault
from moorlog.chain.errors import WrongClusterError
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import RootSecret
from moorlog.errors import DamageError
from moorlog.store import deployment
from moorlog.store.database import run
from moorlog.store.deployment import Deployment
from moorlog.store.memories import Row, size_of

# SQL for `segment.key_file_name`, on a row of `segments`.
KEY_FILE = f"'{KEYS}' || substr(segments.name, {len(SEGMENTS) + 1})"

_OBJECTS_AT_ONCE = 500

_DROP_FOREIGN_KEYS = """
    DELETE FROM archived_keys WHERE file IN (SELECT name FROM objects WHERE why_foreign IS NOT NULL)
"""
# Release 0.1 committed a new log to whichever account `users.owner_pubkey` named. That account
# then holds one of the log's roots, which the log's own account did not get first. The batches up
# to there anchored nothing for the log's owner.
_DROP_MISDIRECTED_BATCHES = """
    DELETE FROM archived_batches b
    USING tips JOIN runs ON (to_count, root_after) = (size, root) AND runs.user_id <> tips.user_id
    WHERE b.user_id = runs.user_id AND b.to_count <= size AND b.slot <= tips.slot AND NOT EXISTS (
        SELECT FROM archived_batches
        WHERE user_id = b.user_id AND to_count >= size AND slot < tips.slot)
"""


class Copies(Spill):
    """Memories on their way into `copies`. An audit needs no more than tells them apart."""

    def __init__(self, db: Connection, *, whole: bool = True) -> None:
        columns = "run int8, user_id uuid, leaf_index int8, checksum int8, created_at timestamptz"
        columns += ", leaf_hash bytea, data_key_id int8, request_key bytea"
        super().__init__(db, "copies", columns + ", iv bytea, metadata bytea, ciphertext bytea")
        self._whole = whole

    def add_row(self, run_id: int, user_id: UUID, row: Row) -> None:
        memory = row.memory
        body = (memory.iv, memory.metadata, memory.ciphertext) if self._whole else (None,) * 3
        self.add(
            *(run_id, user_id, row.leaf_index, row.checksum, row.created_at),
            *(memory.leaf_hash, memory.data_key_id, memory.request_key, *body),
            size=size_of(memory),
        )


@dataclass
class Stager:
    """Objects are read in the order of their names, so a run with a lower id is the older."""

    desk: Desk
    here: Deployment
    secret: RootSecret | None
    whole: bool = False
    _run_ids: "count[int]" = field(default_factory=count)
    writers: set[Deployment] = field(default_factory=set)  # those that the segments name
    _holders: dict[int, list[UUID]] = field(default_factory=dict)

    def stage(self) -> None:
        db = self.desk.db
        with db.begin():
            run(
                db,
                """
                TRUNCATE objects, runs, copies, archived_batches, archived_keys, archived_api_keys,
                         archived_suspensions, archived_write_offs
                """,
            )
            with Spill(db, "objects", "name text") as objects:
                for folder in (SEGMENTS, KEYS):
                    for name in reading.names(self.desk.site.bucket, folder):
                        objects.add(name)
        with db.begin():
            self._add_expected()
            total = run(db, "SELECT count(*) FROM objects").scalar_one()
        for done in range(0, total, _OBJECTS_AT_ONCE):
            with db.begin():
                self._read_some(done, total)
        with db.begin():
            run(db, "ANALYZE objects, runs, copies, archived_batches, archived_keys")
            self._refuse_anothers_archive()

    def catch_up(self) -> None:
        """Within a snapshot: read what it knows of, and was written since the listing."""
        total = self._add_expected()
        for done in range(0, total, _OBJECTS_AT_ONCE):
            self._read_some(done, total)
        run(self.desk.db, _DROP_FOREIGN_KEYS)
        run(self.desk.db, _DROP_MISDIRECTED_BATCHES)

    def _refuse_anothers_archive(self) -> None:
        """One that two deployments wrote to, as release 0.1 allowed, is read by either."""
        if self.here in self.writers:
            return
        owner = ownership.read(self.desk.site.bucket) or deployment.read(self.desk.db)
        if (owner := owner or next(iter(self.writers), self.here)) != self.here:
            raise WrongClusterError(f"this archive is anchored to {owner}, not to {self.here}")

    def _add_expected(self) -> int:
        return run(
            self.desk.db,
            f"""
            INSERT INTO objects (name)
            SELECT name FROM segments UNION ALL SELECT {KEY_FILE} FROM segments WHERE has_keys
            ON CONFLICT DO NOTHING
            """,
        ).rowcount

    def _read_some(self, done: int, total: int) -> None:
        db, bucket = self.desk.db, self.desk.site.bucket
        unread = "SELECT name FROM objects WHERE is_read IS NULL ORDER BY name LIMIT :limit"
        for name in run(db, unread, limit=_OBJECTS_AT_ONCE).scalars().all():
            fault = None
            try:
                if name.startswith(KEYS):
                    self._stage_keys(name, reading.read_key_file(bucket, name, self.secret))
                else:
                    self._stage_segment(name, reading.read_segment(bucket, name, self.secret))
            except ForeignError as error:
                fault = self._pass_over(name, str(error))
            except DamageError as error:
                fault = str(error)
            marked = "UPDATE objects SET is_read = true, fault = :fault WHERE name = :name"
            run(db, marked, name=name, fault=fault)
            self.desk.on_progress("Reading the archive", done := done + 1, total)

    def _pass_over(self, name: str, why: str) -> str | None:
        """Returns a fault instead, if Postgres says that this deployment wrote the object."""
        segment = SEGMENTS + name.removeprefix(KEYS).removeprefix(SEGMENTS)
        db, names = self.desk.db, [name, key_file_name(segment)]
        if run(db, "SELECT true FROM segments WHERE name = :name", name=segment).scalar():
            return why
        marked = "UPDATE objects SET why_foreign = :why, fault = NULL WHERE name = ANY(:names)"
        run(db, marked, why=why, names=names)
        return None

    def _stage_keys(self, name: str, file: KeyFile | None) -> None:
        columns = "user_id uuid, id int8, master_key_id bytea, wrapped bytea, checksum int8"
        with Spill(self.desk.db, "archived_keys", f"file text, opens bool, {columns}") as keys:
            for key in file.keys if file else ():
                opens = key_fault(key, self.desk.site.master_keys) is None
                keys.add(name, opens, *msgspec.structs.astuple(key))

    def _stage_segment(self, name: str, segment: Segment | None) -> None:
        if segment is None:
            return
        if writer := segment.deployment:
            self.writers.add(writer)
            if writer != self.here:
                raise ForeignError(f"it is from another deployment, with {writer}")
        db = self.desk.db
        columns = "id int8, segment text, user_id uuid, owner text, named text, from_count int8"
        columns += ", to_count int8, root_before bytea, root_after bytea"
        user_ids = [self._user_of(each) for each in segment.runs]
        with Copies(db, whole=self.whole) as copies, Spill(db, "runs", columns) as runs:
            for each, user_id, run_id in zip(segment.runs, user_ids, self._run_ids, strict=False):
                if user_id is None:
                    continue
                owner, named = owners.nearby_owner(user_id, each.owner), owners.parse(each.owner)
                names = owner and str(owner), str(named) if named and named != owner else None
                span = each.rows[0].leaf_index, each.rows[-1].leaf_index + 1
                runs.add(run_id, name, user_id, *names, *span, each.root_before, each.root_after)
                for row in each.rows:
                    copies.add_row(run_id, user_id, row)

        columns = "user_id uuid, from_count int8, to_count int8, root bytea, tx_signature text"
        with Spill(db, "archived_batches", f"{columns}, slot int8") as batches:
            for batch in segment.batches:
                batches.add(*msgspec.structs.astuple(batch))
        columns = "segment text, id text, owner_pubkey text, digest bytea, created_at timestamptz"
        columns += ", revoked_at timestamptz, made_with text"
        with Spill(db, "archived_api_keys", columns) as api_keys:
            for key in segment.api_keys:
                api_keys.add(name, *msgspec.structs.astuple(key))
        columns = "id uuid, owner_pubkey text, suspended_at timestamptz, lifted_at timestamptz"
        with Spill(db, "archived_suspensions", columns) as suspensions:
            for suspension in segment.suspensions:
                suspensions.add(*msgspec.structs.astuple(suspension))
        with Spill(db, "archived_write_offs", "segment text") as write_offs:
            for lost in segment.writes_off:
                write_offs.add(lost)
        if None in user_ids:
            raise DamageError("it holds memories of no owner or data key that is known")

    def _user_of(self, stretch: Run) -> UUID | None:
        """Release 0.1 could name the wrong owner. A row's checksum covers the right user's id."""
        if not stretch.rows:
            return None
        row, named = stretch.rows[0], owners.parse(stretch.owner)
        if named and row.is_intact(user_id := user_id_of(named)):
            return user_id
        if (key_id := row.memory.data_key_id) not in self._holders:
            holders = """
                SELECT user_id FROM archived_keys WHERE id = :id
                UNION SELECT user_id FROM data_keys WHERE id = :id
            """
            self._holders[key_id] = list(run(self.desk.db, holders, id=key_id).scalars())
        return next(filter(row.is_intact, self._holders[key_id]), None)
