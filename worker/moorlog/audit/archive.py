"""Reading the whole archive into the scratch tables, one object at a time."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, count
from uuid import UUID

from msgspec.structs import astuple

from moorlog.archive import key_file, ownership, reading
from moorlog.archive.segment import KEYS, SEGMENTS, ForeignError, Run, old_key_file_name
from moorlog.audit.guesses import nearby_owner, parse_owner
from moorlog.audit.rows import key_fault
from moorlog.audit.session import Session
from moorlog.audit.tenants import decrypts
from moorlog.chain.errors import WrongClusterError
from moorlog.crypto.envelope import is_sound
from moorlog.crypto.hashes import key_tag, user_id_of
from moorlog.crypto.keys import RootSecret
from moorlog.crypto.names import Name
from moorlog.errors import DamageError
from moorlog.store import deployment, earlier, segments
from moorlog.store.deployment import Deployment
from moorlog.store.scratch import erasures, findings, objects, tables
from moorlog.store.scratch.tables import CopyBuffer
from moorlog.store.tenants import Tenant

_OBJECTS_AT_ONCE = 500


class ArchiveReader:
    """Objects are read in the order of their names, so a run with a lower number is the older.

    Without the root secret they are checked, and not opened.
    """

    def __init__(
        self, session: Session, here: Deployment, secret: RootSecret | None, keep_contents: bool
    ) -> None:
        self.here = here
        # Those that the segments name. `here` stands for the registries that it has left, too.
        self.writers: set[Deployment] = set()
        self._session, self._db, self._bucket = session, session.db, session.site.bucket
        self.secret, self._keep_contents = secret, keep_contents
        self._run_numbers = count()
        self._holders_of = cache(partial(objects.holders_of, self._db))
        self._claimed = ownership.read_all(self._bucket)
        self.earlier = self._find_earlier()

    def read_listed(self) -> None:
        db = self._db
        with db.begin():
            objects.add(db, chain(*(reading.names(self._bucket, at) for at in (SEGMENTS, KEYS))))
            total = objects.add_expected(db)
        for done in range(0, total, _OBJECTS_AT_ONCE):
            with db.begin():
                self._read_some(done, total)
        with db.begin():
            tables.analyze(db)
            self._refuse_anothers_archive()

    def read_expected(self) -> None:
        """In the caller's transaction: read what Postgres says was written since the listing."""
        total = objects.add_expected(self._db)
        for done in range(0, total, _OBJECTS_AT_ONCE):
            self._read_some(done, total)
        objects.drop_what_is_not_ours(self._db)
        for name in erasures.suspect_files(self._db):
            with suppress(DamageError):
                erasures.keep_slots(
                    self._db, name, key_file.tags_in(reading.get(self._bucket, name))
                )

    def _find_earlier(self) -> list[Deployment]:
        """The registries that `here` has left. Postgres and the archive each have a list."""
        is_claimed = self.here in self._claimed
        theirs = self._claimed[: self._claimed.index(self.here)] if is_claimed else []
        with self._db.begin():
            if len(ours := earlier.deployments(self._db)) > len(theirs):
                detail = "it is damaged, or does not name every registry that was left"
                findings.add(self._db, "unarchived", detail, name=ownership.NAME)
                return ours
            if ours != theirs:
                detail = "it differs from the archive's list of the registries that were left"
                findings.add(self._db, "missing", detail, name="earlier_registries")
        return theirs

    def _refuse_anothers_archive(self) -> None:
        """One that two deployments wrote to, as release 0.1 allowed, is read by either."""
        if self.here in (*self.writers, *self._claimed):
            return
        owner = self._claimed[-1] if self._claimed else deployment.read(self._db)
        if (owner := owner or next(iter(self.writers), self.here)) not in (
            *self.earlier,
            self.here,
        ):
            raise WrongClusterError(f"this archive is anchored to {owner}, not to {self.here}")

    def _read_some(self, done: int, total: int) -> None:
        for number, name in enumerate(objects.unread(self._db, _OBJECTS_AT_ONCE), done + 1):
            fault = None
            try:
                (self._read_key_file if name.startswith(KEYS) else self._read_segment)(name)
            except ForeignError as error:
                if segments.has(self._db, name):  # so something has replaced our own
                    fault = str(error)
                else:
                    objects.mark_foreign(self._db, [name, old_key_file_name(name)], str(error))
            except DamageError as error:
                fault = str(error)
            objects.mark_read(self._db, name, fault)
            self._session.on_progress("Reading the archive", number, total)

    def _read_key_file(self, name: str) -> None:
        data = reading.get(self._bucket, name)
        with CopyBuffer(self._db, "slots") as slots:
            if self.secret is None:
                for tag in key_file.tags_in(data):
                    slots.add(name, tag, None, None, None, None)
                return
            file = key_file.unpack(data, self.secret)
            for held in file.memory_keys:
                if is_sound(held.data_key_id, held.wrapped):
                    slots.add(name, key_tag(held.user_id, held.leaf_hash), *held)
        with CopyBuffer(self._db, "archived_keys") as keys:
            for key in file.keys:
                keys.add(name, not key_fault(key, self._session.site.master_keys), *astuple(key))
        with CopyBuffer(self._db, "archived_names") as names:
            for each in file.names:
                if each.encrypted is None or self._decrypts(each):
                    names.add(name, key_file.user_of(each), *astuple(each))

    def _decrypts(self, record: Tenant | Name) -> bool:
        return self.secret is not None and decrypts(record, self.secret)

    def _read_segment(self, name: str) -> None:
        if (segment := reading.read_segment(self._bucket, name, self.secret)) is None:
            return
        batches: dict[str, Iterable[Sequence[object]]]
        batches = {"archived_batches": map(astuple, segment.batches)}
        if (writer := segment.deployment) in self.earlier:
            left, writer = self.earlier.index(writer), self.here
            batches = {"archived_earlier_batches": ((left, *astuple(b)) for b in segment.batches)}
        if writer:
            self.writers.add(writer)
            if writer != self.here:
                raise ForeignError(f"it is from another deployment, with {writer}")

        objects.note_key_file(self._db, name, segment.key_file or old_key_file_name(name))
        user_ids = [self._user_of(each) for each in segment.runs]
        with CopyBuffer(self._db, "copies") as copies, CopyBuffer(self._db, "runs") as runs:
            for each, user_id, number in zip(
                segment.runs, user_ids, self._run_numbers, strict=False
            ):
                if user_id is None:
                    continue
                owner, named = nearby_owner(user_id, each.owner), parse_owner(each.owner)
                names = owner and str(owner), str(named) if named and named != owner else None
                runs.add(
                    number, name, user_id, *names, *each.span, each.root_before, each.root_after
                )
                for row in each.rows:
                    objects.add_copy(copies, number, user_id, row, whole=self._keep_contents)
        for table, records in {
            **batches,
            "archived_api_keys": ((name, *astuple(key)) for key in segment.api_keys),
            "archived_suspensions": map(astuple, segment.suspensions),
            "archived_tenants": map(astuple, filter(self._decrypts, segment.tenants)),
            "archived_write_offs": ((lost,) for lost in segment.writes_off),
        }.items():
            with CopyBuffer(self._db, table) as buffer:
                for record in records:
                    buffer.add(*record)
        if None in user_ids:
            raise DamageError("it holds memories of no owner or data key that is known")

    def _user_of(self, run: Run) -> UUID | None:
        """Release 0.1 could name the wrong owner. A row's checksum covers the right user's id."""
        if not run.rows:
            return None
        row, named = run.rows[0], parse_owner(run.owner)
        if named and row.is_intact(user_id := user_id_of(named)):
            return user_id
        return next(filter(row.is_intact, self._holders_of(row.memory.data_key_id)), None)
