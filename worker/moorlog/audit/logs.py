"""Checking every log in Postgres: its rows, the hashes stored for it, and its tip on the chain."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple
from uuid import UUID

from moorlog.audit.rows import erasure_in, has_right_labels, judge_row, key_fault, keyring_of
from moorlog.audit.session import Session
from moorlog.crypto.envelope import Keyring
from moorlog.crypto.hashes import owner_of
from moorlog.crypto.keys import MasterKeys, WrappedKey
from moorlog.crypto.labels import Labeller
from moorlog.proof.tree import EMPTY_ROOT, HASH_SIZE, Frontier, in_rows, split_hashes
from moorlog.store import keys, memories, tiles, users
from moorlog.store.database import per_log
from moorlog.store.memories import Row
from moorlog.store.scratch import erasures, findings, logs, tables
from moorlog.store.scratch.logs import StoredLog
from moorlog.wording import counted

_ROWS_BETWEEN_REPORTS = 1_000

# A level of the tree, and a position in it.
_Node = tuple[int, int]


class _Batch(NamedTuple):
    id: UUID
    from_count: int
    to_count: int
    root: bytes
    state: str


def check_logs(
    session: Session, catch_up: Callable[[list[UUID]], None], labeller: Labeller | None
) -> None:
    """The chain was read first, and each page is one snapshot, so live work raises no alarm.

    `catch_up` notes what the chain has gained since, for a page of logs.
    """
    db, seen = session.db, count(1)
    with db.begin():
        _, total = users.totals(db)

    def tallied(rows: Iterable[tuple[Row]]) -> Iterator[Row]:
        for (row,) in rows:
            if (done := next(seen)) % _ROWS_BETWEEN_REPORTS == 0:
                session.on_progress("Checking memories", done, total)
            yield row

    for page in logs.user_pages(db):
        catch_up(page)
        with tables.snapshot(db), tables.CopyBuffer(db, "verdicts") as verdicts:
            stored = logs.read(db, page)
            page, wrapped = [log.user_id for log in stored], keys.by_user(db, page)
            scans = memories.scan(db, page), logs.scan_batches(db, page), logs.scan_tiles(db, page)
            parts = (per_log(scan, page) for scan in scans)
            records, erasing = tables.CopyBuffer(db, "records"), []
            for log, rows, batches, its_tiles in zip(stored, *parts, strict=True):
                report = partial(findings.add, db, user_id=log.user_id)
                check = _LogCheck(log, list(map(_Batch._make, batches)), report, records, labeller)
                leaves = check.rows(tallied(rows), wrapped[log.user_id], session.site.master_keys)
                roots_agree = check.tree(leaves, {(n, at): row for n, at, row in its_tiles})
                check.bookkeeping()
                verdicts.add(log.user_id, log.length, roots_agree)
                erasing += [log.user_id] * check.has_erasures
            if erasing:
                records.flush()
                erasures.check_rows(db, erasing, are_records_open=labeller is not None)
    with db.begin():
        logs.find_missing_users(db)


class _LogCheck:
    """`report` takes a kind of finding, a detail, and perhaps the `span` that it concerns."""

    def __init__(
        self,
        log: StoredLog,
        batches: list[_Batch],
        report: Callable[..., None],
        records: tables.CopyBuffer,
        labeller: Labeller | None,
    ) -> None:
        self._log, self._batches, self._report = log, batches, report
        self._records, self._labeller = records, labeller
        self.has_erasures = False
        self._first_bad_row: int | None = None

    def rows(
        self, rows: Iterable[Row], wrapped: Sequence[WrappedKey], master_keys: MasterKeys | None
    ) -> Iterator[bytes]:
        """Check each row, and yield the leaves as they are stored, up to the first gap."""
        log = self._log
        if (owner := owner_of(log.user_id, log.owner)) is None:
            self._report("log", f"users.owner_pubkey is not the owner of user {log.user_id}")
        for key in wrapped:
            if key_is_wrong := key_fault(key, master_keys):
                self._report("data_key", f"data key {key.id} {key_is_wrong}")
        keyring, key_ids = keyring_of(owner, wrapped, master_keys), {key.id for key in wrapped}

        keyless: dict[int, tuple[int, int]] = {}  # each missing key's first row, and how many
        reached = 0
        for seen, row in enumerate(rows):
            index, key_id = row.leaf_index, row.memory.data_key_id
            if index > reached:
                self._report_rows("missing", "not in Postgres", reached, index)
            self._check_row(row, keyring)
            if key_id not in key_ids and row.memory.has_sound_key:
                first, before = keyless.get(key_id, (index, 0))
                keyless[key_id] = first, before + 1
            if index == seen:
                yield row.memory.leaf_hash
            reached = index + 1

        for key_id, (first, number) in keyless.items():
            self._report("data_key", f"data key {key_id} is missing", span=(first, first + number))
        if log.length > reached:
            self._report_rows("missing", "not in Postgres", reached, log.length)
        elif log.length < reached:
            self._report("log", f"users.leaf_count is {log.length}, but the log holds {reached}")

    def tree(self, leaves: Iterable[bytes], stored: Mapping[_Node, bytes]) -> bool:
        """Hash the leaves anew, and compare. Returns whether they lead to the chain's root."""
        log, folded = self._log, self._log.folded_count
        sizes = {batch.to_count for batch in self._batches} | {folded, log.tip and log.tip.size}
        frontier, roots = Frontier(), {0: EMPTY_ROOT}
        at_folded = frontier if folded == 0 else None
        wrong_nodes = list(_surplus_nodes(stored, folded or 0))
        for row in in_rows(leaves, sizes):
            frontier, grown = tiles.fold(log.user_id, frontier, row)
            roots[frontier.size] = frontier.root
            if frontier.size <= (folded or 0):
                wrong_nodes += _differing_nodes(stored, grown)
            if frontier.size == folded:
                at_folded = frontier

        roots_agree = log.tip is None or roots.get(log.tip.size) == log.tip.root
        if not roots_agree:
            self._explain_divergence(roots)
        # A wrong leaf spoils every hash above it, so those are judged only if the leaves are sound.
        are_leaves_sound = roots_agree and self._first_bad_row is None
        if at_folded and (are_leaves_sound or at_folded.root == log.merkle_root):
            self._check_hashes(at_folded, wrong_nodes, roots)
        return roots_agree

    def bookkeeping(self) -> None:
        """Any of these would keep memories from ever being anchored, and nobody would be told."""
        log = self._log
        covered = sum(batch.to_count - batch.from_count for batch in self._batches)
        reached = self._batches[-1].to_count if self._batches else 0
        if log.folded_count is None:
            self._report("log", "its row in logs is missing")
        elif log.folded_count > log.length:
            self._report("log", "more leaves are folded than written")
        elif not log.sealed_count == covered == reached:
            self._report("log", "its batches do not tile the leaves that are sealed")
        elif log.length > log.folded_count and not (log.stall or log.is_queued):
            self._report("log", "its newest memories are not queued for the sweep")
        if log.stall:
            self._report("stalled", f"it is {log.stall}: {log.stall_reason}")

    def _check_row(self, row: Row, keyring: Keyring) -> None:
        user_id, index = self._log.user_id, row.leaf_index
        opened, fault = judge_row(user_id, row, keyring, self._log.length)
        self.has_erasures |= row.memory.is_record or row.erased_by is not None
        if opened and row.memory.is_record:
            erasures.add_record(self._records, user_id, row, erasure_in(opened))
        if fault:
            self._report_rows(*fault, index, index + 1)
        elif (
            opened
            and self._labeller
            and not has_right_labels(user_id, row.memory, opened, self._labeller)
        ):
            self._report("metadata", "its labels are not its metadata's", span=(index, index + 1))

    def _report_rows(self, kind: findings.Kind, detail: str, start: int, end: int) -> None:
        self._report(kind, detail, span=(start, end))
        if self._first_bad_row is None:
            self._first_bad_row = start

    def _explain_divergence(self, roots: Mapping[int, bytes]) -> None:
        """Unless a row is to blame, the last batch whose root is right narrows it down."""
        assert self._log.tip
        size, length = self._log.tip.size, self._log.length
        if self._first_bad_row is not None and self._first_bad_row < size:
            return
        finalized = (batch for batch in self._batches if batch.state == "finalized")
        agreed = [
            b.to_count for b in finalized if b.to_count < size and roots.get(b.to_count) == b.root
        ]
        detail = (
            f"the chain holds {counted(size, 'leaf')}, and Postgres only {length}"
            if size > length
            else f"the leaves do not lead to the chain's root of {size}"
        )
        self._report("diverged", detail, span=(max(agreed, default=0), size))

    def _check_hashes(
        self, folded: Frontier, wrong_nodes: Iterable[tuple[_Node, str]], roots: Mapping[int, bytes]
    ) -> None:
        if (folded.root, b"".join(folded.hashes)) != (self._log.merkle_root, self._log.frontier):
            detail = "the stored root or frontier is not what the leaves give"
            self._report("node", detail, span=(0, folded.size))
        for (level, position), fault in wrong_nodes:
            detail = f"the stored node at level {level}, position {position} is {fault}"
            self._report("node", detail, span=_leaves_under(level, position))
        for batch in self._batches:
            if roots.get(batch.to_count) != batch.root:
                detail = f"the root of batch {batch.id} is not what the leaves give"
                self._report("batch", detail, span=(batch.from_count, batch.to_count))


def _leaves_under(level: int, position: int) -> tuple[int, int] | None:
    """None for a node whose place is itself so damaged that no log could have it."""
    is_possible = 0 <= level < 62 and 0 <= position < 1 << 62 - level
    return (position << level, position + 1 << level) if is_possible else None


def _differing_nodes(
    stored: Mapping[_Node, bytes], grown: Iterable[tiles.Growth]
) -> Iterator[tuple[_Node, str]]:
    for _, level, first, hashes in grown:
        offset = first % tiles.WIDTH
        held = split_hashes(stored.get((level, first - offset), b"")[offset * HASH_SIZE :])
        for at, node in enumerate(split_hashes(hashes)):
            if at >= len(held):
                yield (level, first + at), "missing"
            elif held[at] != node:
                yield (level, first + at), "not what the leaves give"


def _surplus_nodes(stored: Mapping[_Node, bytes], folded: int) -> Iterator[tuple[_Node, str]]:
    for (level, first), hashes in stored.items():
        is_tile = level > 0 and level % tiles.HEIGHT == first % tiles.WIDTH == 0
        for position, _ in enumerate(split_hashes(hashes), first):
            if not (is_tile and 0 <= position < min(folded >> level, first + tiles.WIDTH)):
                yield (level, position), "not what the leaves give"
