"""Reading the archive into the scratch tables."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, lru_cache
from itertools import count
from uuid import UUID

from msgspec.structs import astuple

from moorlog.archive import key_file, ownership, segment
from moorlog.archive.bucket import Listed
from moorlog.archive.formats import Contents
from moorlog.archive.objects import KEYS, SEGMENTS, Archive, ForeignError, listing
from moorlog.archive.reading import in_parallel
from moorlog.archive.segment import Run, Segment, old_key_file_name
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
from moorlog.store.scratch.tables import CopyBuffers
from moorlog.store.tenants import Tenant


class ArchiveReader:
    """Objects are read in the order of their names, so a run with a lower number is the older.

    Without the root secret they are checked, and not opened.
    """

    def __init__(
        self,
        session: Session,
        signed: Archive,
        here: Deployment,
        secret: RootSecret | None,
        keep_contents: bool,
    ) -> None:
        self.signed, self.here = signed, here
        # Those that the segments name. `here` stands for the registries that it has left, too.
        self.writers: set[Deployment] = set()
        self._session, self._db, self._rows = session, session.db, CopyBuffers(session.db)
        self.secret, self._keep_contents = secret, keep_contents
        self._run_numbers = count()
        self._holders_of = cache(self._find_holders)
        self._claimed = ownership.read_all(signed)
        self.earlier = self._find_earlier()

    def read_listed(self) -> None:
        db = self._db
        with db.begin():
            objects.add(db, listing(self.signed.bucket, SEGMENTS, KEYS))
            if self._session.is_daily:
                objects.skip_audited(db)
            total = objects.count_unread(db)
        done = 0
        while done < total:
            with db.begin():
                done = self._read_some(done, total)
        with db.begin():
            tables.analyze(db)
            self._refuse_anothers_archive()

    def read_expected(self) -> None:
        """In the caller's transaction: read what Postgres says was written since the listing."""
        objects.add_expected(self._db)
        done, total = 0, objects.count_unread(self._db)
        while done < total:
            done = self._read_some(done, total)
        objects.drop_what_is_not_ours(self._db)
        for name in erasures.suspect_files(self._db):
            with suppress(DamageError):
                erasures.keep_slots(self._db, name, key_file.tags_in(self.signed.read(name)))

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

    def _read_some(self, done: int, total: int) -> int:
        page = map(Listed._make, objects.unread(self._db))
        outcomes = []
        for number, (each, reading) in enumerate(in_parallel(self.signed.read, page), done + 1):
            outcomes.append((each.name, *self._take_in(each.name, reading)))
            self._session.on_progress("Reading the archive", number, total)
        self._rows.flush()
        objects.mark_read(self._db, outcomes)
        return done + len(outcomes)

    def _take_in(self, name: str, reading: Future[Contents]) -> tuple[str | None, bool]:
        """Returns what is wrong with the object, and whether it is from release 0.1."""
        try:
            contents = reading.result()
            if name.startswith(KEYS):
                self._add_key_file(name, contents)
            elif self.secret:
                self._add_segments(name, segment.unpack(contents, self.secret))
        except DamageError as error:
            # A foreign one under a name of ours means that something has replaced our own.
            if not isinstance(error, ForeignError) or segments.has(self._db, name):
                return str(error), False
            objects.mark_foreign(self._db, [name], str(error))
            return None, False
        if contents.replaces and self.signed.signing_key and not segments.has(self._db, name):
            for member in contents.replaces:
                self._rows["replaced"].add(member, name)
        return None, contents.is_old

    def _add_key_file(self, name: str, contents: Contents) -> None:
        slots, master_keys = self._rows["slots"], self._session.site.master_keys
        if self.secret is None:
            for tag in key_file.tags_in(contents):
                slots.add(name, tag, None, None, None, None)
            return
        file = key_file.unseal(contents, self.secret)
        for held in file.memory_keys:
            if is_sound(held.data_key_id, held.wrapped):
                slots.add(name, key_tag(held.user_id, held.leaf_hash), *held)
        for key in file.keys:
            self._rows["archived_keys"].add(name, not key_fault(key, master_keys), *astuple(key))
        for each in file.names:
            if each.encrypted is None or self._decrypts(each):
                self._rows["archived_names"].add(name, key_file.user_of(each), *astuple(each))

    def _decrypts(self, record: Tenant | Name) -> bool:
        return self.secret is not None and decrypts(record, self.secret)

    def _add_segments(self, name: str, parts: Sequence[Segment]) -> None:
        named = {each.deployment for each in parts if each.deployment}
        self.writers |= (writers := {self.here if it in self.earlier else it for it in named})
        for writer in writers - {self.here}:
            why = f"it is from another deployment, with {writer}"
            its_keys = {each.key_file or old_key_file_name(name) for each in parts}
            objects.mark_foreign(self._db, its_keys, why)
            raise ForeignError(why)
        are_owners_known = True
        for each in parts:
            self._add_records(name, each)
            for run in each.runs:
                if user_id := self._user_of(run):
                    self._add_run(name, user_id, run)
                are_owners_known &= user_id is not None
        if not are_owners_known:
            raise DamageError("it holds memories of no owner or data key that is known")

    def _add_run(self, name: str, user_id: UUID, run: Run) -> None:
        number, owners = next(self._run_numbers), _owners_of(user_id, run.owner)
        ends = *run.span, run.root_before, run.root_after
        self._rows["runs"].add(number, name, user_id, *owners, *ends)
        for row in run.rows:
            objects.add_copy(self._rows["copies"], number, user_id, row, whole=self._keep_contents)

    def _add_records(self, name: str, part: Segment) -> None:
        batches: dict[str, Iterable[Sequence[object]]]
        batches = {"archived_batches": map(astuple, part.batches)}
        if part.deployment in self.earlier:
            left = self.earlier.index(part.deployment)
            batches = {"archived_earlier_batches": ((left, *astuple(b)) for b in part.batches)}
        for table, records in {
            **batches,
            "archived_api_keys": ((name, *astuple(key)) for key in part.api_keys),
            "archived_suspensions": map(astuple, part.suspensions),
            "archived_tenants": map(astuple, filter(self._decrypts, part.tenants)),
            "archived_write_offs": ((lost,) for lost in part.writes_off),
        }.items():
            for record in records:
                self._rows[table].add(*record)

    def _user_of(self, run: Run) -> UUID | None:
        """Release 0.1 could name the wrong owner. A row's checksum covers the right user's id."""
        if not run.rows:
            return None
        row, named = run.rows[0], parse_owner(run.owner)
        if named and row.is_intact(user_id := user_id_of(named)):
            return user_id
        return next(filter(row.is_intact, self._holders_of(row.memory.data_key_id)), None)

    def _find_holders(self, key_id: int) -> Sequence[UUID]:
        self._rows.flush()
        return objects.holders_of(self._db, key_id)


@lru_cache(maxsize=10_000)
def _owners_of(user_id: UUID, stored: str) -> tuple[str | None, str | None]:
    """The user's true owner if it can be found, and the one that a run names if that is another."""
    owner, named = nearby_owner(user_id, stored), parse_owner(stored)
    return str(owner) if owner else None, str(named) if named and named != owner else None
