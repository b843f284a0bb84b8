"""Reading the whole archive into the desk's tables, one object at a time."""

from dataclasses import dataclass, field
from itertools import count
from uuid import UUID

import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.archive import reading
from moorlog.archive.segment import KEYS, SEGMENTS, KeyFile, Segment
from moorlog.audit.desk import Desk, Spill
from moorlog.audit.rows import key_fault
from moorlog.chain.transport import WrongClusterError
from moorlog.store.database import run
from moorlog.store.deployment import Deployment
from moorlog.store.encryption import DamageError, RootSecret, user_id_of
from moorlog.store.memories import Row

# SQL for `segment.key_file_name`, on a row of `segments`.
KEY_FILE = f"'{KEYS}' || substr(segments.name, {len(SEGMENTS) + 1})"

_OBJECTS_AT_ONCE = 500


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
            size=memory.size,
        )


@dataclass
class Stager:
    """Objects are read in the order of their names, so a run with a lower id is the older."""

    desk: Desk
    here: Deployment
    secret: RootSecret | None
    whole: bool = False
    _run_ids: "count[int]" = field(default_factory=count)

    def stage(self) -> None:
        db = self.desk.db
        with db.begin():
            run(
                db,
                """
                TRUNCATE objects, runs, copies, archived_batches, archived_keys, archived_api_keys,
                         archived_write_offs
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

    def catch_up(self) -> None:
        """Within a snapshot: read what it knows of, and was written since the listing."""
        total = self._add_expected()
        for done in range(0, total, _OBJECTS_AT_ONCE):
            self._read_some(done, total)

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
            except DamageError as error:
                fault = str(error)
            marked = "UPDATE objects SET is_read = true, fault = :fault WHERE name = :name"
            run(db, marked, name=name, fault=fault)
            self.desk.on_progress("Reading the archive", done := done + 1, total)

    def _stage_keys(self, name: str, file: KeyFile | None) -> None:
        columns = "user_id uuid, id int8, master_key_id bytea, wrapped bytea, checksum int8"
        with Spill(self.desk.db, "archived_keys", f"file text, opens bool, {columns}") as keys:
            for key in file.keys if file else ():
                opens = key_fault(key, self.desk.site.master_keys) is None
                keys.add(name, opens, *msgspec.structs.astuple(key))

    def _stage_segment(self, name: str, segment: Segment | None) -> None:
        if segment is None:
            return
        if segment.deployment not in (None, self.here):
            raise WrongClusterError(
                f"this archive is anchored to {segment.deployment}, not to {self.here}"
            )
        db = self.desk.db
        columns = "id int8, segment text, user_id uuid, owner text, from_count int8, to_count int8"
        copies = Copies(db, whole=self.whole)
        with copies, Spill(db, "runs", f"{columns}, root_before bytea, root_after bytea") as runs:
            for each, run_id in zip(segment.runs, self._run_ids, strict=False):
                user_id = user_id_of(Pubkey.from_string(each.owner))
                span = each.rows[0].leaf_index, each.rows[-1].leaf_index + 1
                roots = each.root_before, each.root_after
                runs.add(run_id, name, user_id, each.owner, *span, *roots)
                for row in each.rows:
                    copies.add_row(run_id, user_id, row)

        columns = "user_id uuid, from_count int8, to_count int8, tx_signature text, slot int8"
        with Spill(db, "archived_batches", columns) as batches:
            for b in segment.batches:
                batches.add(b.user_id, b.from_count, b.to_count, b.tx_signature, b.slot)
        columns = "segment text, id text, owner_pubkey text, digest bytea, created_at timestamptz"
        with Spill(db, "archived_api_keys", f"{columns}, revoked_at timestamptz") as api_keys:
            for key in segment.api_keys:
                api_keys.add(name, *msgspec.structs.astuple(key))
        with Spill(db, "archived_write_offs", "segment text") as write_offs:
            for lost in segment.writes_off:
                write_offs.add(lost)
