"""Bringing what release 0.1 stored to today's form, in which it can be erased.

A memory always encrypts to the same bytes, so its row and each of its copies in the archive can be
done apart. Each step changes only what is not done yet: to resume, run it again.
"""

from uuid import UUID

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection

from moorlog.archive import objects, segment
from moorlog.archive.objects import SEGMENTS, ForeignError
from moorlog.archive.segment import Run, name_key_file
from moorlog.archive.writing import write_successor
from moorlog.audit.guesses import parse_owner
from moorlog.crypto.envelope import NO_KEY, Envelope
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError
from moorlog.ops.rekeying import LogKeys, Rekeying
from moorlog.store import deployment, earlier, key_places, keys, rewriting, segments, users
from moorlog.store.memories import Row


class Reencrypted(msgspec.Struct, rename="camel"):
    memories: int = 0
    segments: int = 0
    problems: list[str] = []  # while there is any, what release 0.1 stored can't be erased


def reencrypt(work: Rekeying, *, only_old: bool = False) -> Reencrypted:
    """Unless `only_old`, it also gives every memory the plain metadata that is now asked for."""
    with work.step() as db:
        has_old = rewriting.has_old_logs(db) or segments.has_any(db, only_old=True)
    report = Reencrypted(memories=_renew_rows(work, only_old), problems=work.problems)
    if has_old:
        for number, name in enumerate(objects.names(work.bucket, SEGMENTS)):
            report.segments += _renew_segment(work, name)
            work.on_progress("Reading segments", number, 0)
    if has_old and not work.problems:
        for page in rewriting.user_pages(work.db, only_old=True):
            with work.step() as db:
                users.lock(db, page)
                rewriting.mark_renewed(db, page)
    return report


def _renew_rows(work: Rekeying, only_old: bool) -> int:
    with work.step() as db:
        _, total = users.totals(db)
    seen = renewed = 0
    for page in rewriting.user_pages(work.db, only_old=only_old):
        logs, after = work.keys_of(page), rewriting.START
        while True:
            with work.step() as db:
                users.lock(db, logs)
                if not (rows := rewriting.read_rows(db, logs, after)):
                    break
                changed = [
                    (user_id, row.leaf_index, memory)
                    for user_id, row in rows
                    if (memory := _renewed_or_same(work, user_id, row, logs[user_id])) != row.memory
                ]
                rewriting.put(db, changed)
            after = rows[-1][0], rows[-1][1].leaf_index
            seen, renewed = seen + len(rows), renewed + len(changed)
            work.on_progress("Encrypting memories", seen, total)
        work.wait_for_sweeps(logs)
    return renewed


def _renewed_or_same(work: Rekeying, user_id: UUID, row: Row, log: LogKeys) -> Envelope:
    try:
        return row.memory if row.is_erased else _renewed(work, user_id, row, log)
    except DamageError as error:
        work.complain(f"memory {row.leaf_index} of user {user_id}: {error}")
        return row.memory


def _renewed(work: Rekeying, user_id: UUID, row: Row, log: LogKeys) -> Envelope:
    if not row.is_intact(user_id):  # a fresh checksum would hide that
        raise DamageError("it does not match its checksum")
    memory = row.memory
    draft, salt = memory.open(log.keyring)
    labels = work.labeller.labels(user_id, draft.metadata)
    if memory.version != 1:
        return replace(memory, labels=labels)
    return Envelope.encrypt(draft, salt, log.in_use, labels, memory.request_key)


def _renew_segment(work: Rekeying, name: str) -> bool:
    """Store its successor, and then delete it. Its key file stays, for the data keys."""
    with work.step() as db:
        ours = None, deployment.read(db), *earlier.deployments(db)
        is_replaced = segments.is_written_off(db, name)
    try:
        if not (stored := work.archive.read(name)).is_old:
            return False
        old = segment.unpack(stored, work.secret)
        if any(each.deployment not in ours for each in old):
            return False
        *new, last = [replace(it, runs=_renewed_runs(work, it.runs), key_file=None) for it in old]
    except ForeignError:
        return False
    except DamageError as error:
        if not is_replaced:
            work.complain(f"{name}: {error}")
        return False
    with work.step() as db:
        key_places.begin_file(db, key_file := name_key_file(name))
    with work.step() as db:
        key_places.end_file(db, key_file)
        if not (is_replaced and segments.has(db, key_file)):
            new.append(replace(last, writes_off=[*last.writes_off, *stored.replaces, name]))
            write_successor(db, work.bucket, name, new)
            segments.write_off(db, [*stored.replaces, name])
    work.bucket.delete(name)
    return True


def _renewed_runs(work: Rekeying, runs: list[Run]) -> list[Run]:
    """Release 0.1 could name the wrong owner in a run, so each goes by its rows' checksums."""
    if not runs:
        return runs
    with work.step() as db:
        user_ids = [_user_of(db, run) for run in runs]
        owners = rewriting.owners_of(db, user_ids)
        held = zip(user_ids, runs, strict=True)
        erased = rewriting.erased_among(
            db, ((it, row.memory.leaf_hash) for it, run in held for row in run.rows)
        )
    logs = work.keys_of(owners)
    if not logs.keys() >= set(user_ids):
        raise DamageError("it holds memories of a user whom Postgres lacks, or can't open")

    def renewed(user_id: UUID, row: Row) -> Row:
        if row.memory.version != 1:
            return row
        memory = _renewed(work, user_id, row, logs[user_id])
        if (user_id, memory.leaf_hash) in erased:
            memory = replace(memory, data_key_id=NO_KEY, wrapped_key=None)
        return replace(row, memory=memory, checksum=memory.checksum(user_id, row.leaf_index))

    return [
        replace(run, owner=owners[user_id], rows=[renewed(user_id, row) for row in run.rows])
        for user_id, run in zip(user_ids, runs, strict=True)
    ]


def _user_of(db: Connection, run: Run) -> UUID:
    row, named = run.rows[0], parse_owner(run.owner)
    if named and row.is_intact(user_id_of(named)):
        return user_id_of(named)
    for user_id in filter(row.is_intact, keys.holders_of(db, row.memory.data_key_id)):
        return user_id
    raise DamageError("it holds memories of no owner that is known")
