"""The chain's side in a shared registry: the ledger that leads to the on-chain tip.

A database that came back from a backup appends other entries than the lost one did, so the archive
can hold several branches of the ledger. Only a Merkle root shows which of them the chain has.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count, islice, pairwise
from uuid import UUID

from sqlalchemy import Connection

from moorlog.anchoring.cluster import WRONG_KIND
from moorlog.archive import ledger as archived
from moorlog.archive.bucket import Listed
from moorlog.archive.objects import LEDGER, Archive, ForeignError
from moorlog.archive.reading import in_parallel
from moorlog.audit.session import Session, Site
from moorlog.chain import reading
from moorlog.chain.errors import NoAnswerError
from moorlog.chain.reading import PastCommit
from moorlog.errors import DamageError
from moorlog.proof.ledger import hash_entry
from moorlog.proof.map_tiles import check_all
from moorlog.proof.tree import EMPTY_TIP, Frontier, Tip, in_rows
from moorlog.store import tiles
from moorlog.store.deployment import Deployment
from moorlog.store.ledger import commits, entries, maps, state
from moorlog.store.scratch import findings, logs, objects, tables
from moorlog.store.scratch import ledger as scratch
from moorlog.store.scratch.tables import CopyBuffers
from moorlog.wording import counted

_IN_POSTGRES, _IN_ARCHIVE, _ON_CHAIN = (
    f"the ledger {place}" for place in ("in Postgres", "in the archive", "on the chain")
)
_TILES_AT_ONCE = 1_000


@dataclass(frozen=True)
class Tips:
    """Where the ledger stands, on the chain and in Postgres."""

    final: Tip
    slot: int  # of the commit that left `final`
    confirmed: Tip
    held_final: Tip
    held: Tip


@dataclass(frozen=True)
class TrueLedger:
    """What the scratch tables hold. Past `final`, its entries may land yet."""

    seen: Tips
    final: Tip
    end: Tip
    is_held: bool  # whether Postgres has just this ledger, undamaged

    @property
    def reaches_chain(self) -> bool:
        """If not, this is only as much as is known to stand."""
        return self.final == self.seen.final and self.end.size >= self.seen.confirmed.size


def examine_ledger(
    session: Session, archive: Archive, here: Deployment, min_slot: int = 0
) -> TrueLedger | None:
    """Find the true ledger, and note each log's tip in it. None in a registry of accounts."""
    db = session.db
    seen = read_tips(session, min_slot)
    with db.begin():
        if seen:  # before the archive is listed, which then has all that Postgres had
            seen = replace(seen, held=scratch.begin(db))
        if state.exists(db) != bool(seen):
            findings.add(db, "ledger", WRONG_KIND, name=_IN_POSTGRES)
    if seen is None:
        return None
    with db.begin():
        corrupt = _read_archive(session, archive, here)
        final, end, has_nodes = _choose(session, seen)
        _check_archive(db, corrupt, end.size >= seen.confirmed.size)
        scratch.note_tips(db, final.size)
        tables.analyze(db)
    with tables.snapshot(db):
        if fault := _find_fault(db, seen, has_nodes):
            findings.add(db, "ledger", fault, name=_IN_POSTGRES)
        else:
            scratch.find_stranded_batches(db)
    return TrueLedger(seen, final, end, not fault)


def read_tips(session: Session, min_slot: int = 0) -> Tips | None:
    """In this order, each reading is at least as new as the one before it."""
    db, gateway, program = session.db, session.site.gateway, session.site.program
    with db.begin():
        held = commits.last_finalized(db)
    final = reading.read_ledger(gateway, program, "finalized", min_slot)
    if held and reading.tip_of(final).size < held.to_count:  # the node may only be lagging
        final = reading.read_ledger(gateway, program, "finalized", held.slot or 0)
    slot = final.slot if final else 0
    confirmed = reading.read_ledger(gateway, program, "confirmed", max(slot, min_slot))
    if confirmed is None:
        return None
    with db.begin():
        held_tips = held.tip if held else EMPTY_TIP, commits.tip(db)
    return Tips(reading.tip_of(final), slot, reading.tip_of(confirmed), *held_tips)


def catch_up(session: Session, ledger: TrueLedger, page: list[UUID]) -> None:
    """Note the tips of those logs that Postgres says were anchored since the chain was read."""
    db, site = session.db, session.site
    with db.begin():
        ahead = logs.ahead_of_tips(db, page)
    if not ahead:
        return
    min_slot = max(row.slot or 0 for row in ahead)
    tip = reading.tip_of(reading.read_ledger(site.gateway, site.program, "finalized", min_slot))
    with db.begin():
        if commits.has(db, tip):
            scratch.note_newer_tips(db, page, ledger.final.size, tip.size)
        anchored = {row.user_id: row.anchored for row in ahead}
        for log in logs.read(db, list(anchored)):
            if (size := (log.tip or EMPTY_TIP).size) < (called := anchored[log.user_id]):
                detail = f"Postgres calls {called} anchored, but the chain holds {size}"
                findings.add(db, "batch", detail, log.user_id, (size, called))


def history(site: Site, since: int, min_slot: int) -> list[PastCommit]:
    try:
        return reading.commits_to(site.gateway, site.program, site.program.ledger, since, min_slot)
    except NoAnswerError:
        site.gateway.genesis_hash()  # raises if the node is down altogether
        return []


def _read_archive(session: Session, archive: Archive, here: Deployment) -> list[str]:
    """Returns the names of the objects that are corrupt."""
    db, corrupt, numbers, done = session.db, [], count(), count()
    objects.forget_all(db, LEDGER)
    objects.add(db, archived.listing(archive.bucket, here))
    if session.is_daily:
        objects.skip_audited(db)
    rows = CopyBuffers(db)
    while page := list(map(Listed._make, objects.unread(db))):
        spans = []
        for each, found in in_parallel(archive.read, page):
            session.on_progress("Reading the ledger", next(done), 0)
            try:
                parts = archived.unpack(found.result())
            except ForeignError as error:
                objects.mark_foreign(db, [each.name], str(error))
            except DamageError:
                corrupt.append(each.name)
            else:
                _add_parts(rows, zip(parts, numbers, strict=False))
                if parts and all(one.end == other.start for one, other in pairwise(parts)):
                    spans.append((each.name, parts[0].start, parts[-1].end))
        objects.mark_read(db, ((each.name, None, False) for each in page))
        objects.note_entries(db, spans)
    rows.flush()
    scratch.note_archived(db)
    return corrupt


def _add_parts(rows: CopyBuffers, numbered: Iterable[tuple[archived.Part, int]]) -> None:
    for part, number in numbered:
        ends = part.from_count, part.root_before, part.to_count, part.root
        rows["ledger_parts"].add(number, *ends, part.start, len(part.entries))
        for row in entries.as_rows(part.start, part.entries):
            rows["archived_entries"].add(number, *row)


def _choose(session: Session, seen: Tips) -> tuple[Tip, Tip, bool]:
    """The true ledger's final tip and its end, and whether Postgres has all its nodes.

    A batch that Postgres has appended to the chain's ledger is part of it, since it may land yet.
    """
    db, most = session.db, seen.final.size
    may_land = seen.held_final.size <= seen.final.size and seen.held != seen.confirmed
    for end in [seen.held, seen.confirmed] if may_land else [seen.confirmed]:
        if scratch.choose(db, end, through=(seen.final, seen.confirmed)):
            broken_at, has_nodes = _replay(db)
            if broken_at is None:
                return seen.final, end, has_nodes

    # The program lets the ledger only grow, so what was committed before the trouble stands.
    past = history(session.site, scratch.last_final_tip(db, most, ()).size, seen.slot)
    landed = [seen.final, *(Tip(each.commit.new_count, each.commit.new_root) for each in past)]
    while True:
        scratch.choose(db, final := scratch.last_final_tip(db, most, landed))
        broken_at, has_nodes = _replay(db)
        if broken_at is None:
            break
        most = broken_at
    detail = (
        f"its root covers {counted(seen.confirmed.size, 'entry')}, of which Postgres and the "
        f"archive hold only {final.size}. Something else has committed with the authority's key, "
        "or the archive has lost some of the ledger's objects"
    )
    findings.add(db, "ledger", detail, name=_ON_CHAIN)
    return final, final, has_nodes


def _replay(db: Connection) -> tuple[int | None, bool]:
    """Hash the true entries anew.

    Returns the start of the first batch whose root is wrong, and whether Postgres has every node.
    """
    leaves = (hash_entry(entry) for _, entry, _ in scratch.scan_entries(db))
    frontier, growth, has_nodes = Frontier(), list[tiles.Growth](), True
    for start, _, end, root, _ in scratch.scan_batches(db):
        for row in in_rows(islice(leaves, end - start)):
            frontier, grown = tiles.fold(entries.LEDGER_ID, frontier, row)
            if len(growth := growth + grown) >= _TILES_AT_ONCE:
                has_nodes, growth = has_nodes and scratch.has_nodes(db, growth), []
        if frontier.tip != (end, root):
            return start, True
    return None, has_nodes and scratch.has_nodes(db, growth)


def _check_archive(db: Connection, corrupt: list[str], reaches_chain: bool) -> None:
    """A corrupt object of a branch that never landed is no loss."""
    lacking, first = scratch.count_unarchived(db)
    if lacking:
        detail = f"it lacks {lacking:,} of the ledger's batches, from entry {first} on"
        findings.add(db, "ledger", detail, name=_IN_ARCHIVE)
    for name in corrupt if lacking or not reaches_chain else ():
        findings.add(db, "ledger", "it is corrupt", name=name)


def _find_fault(db: Connection, seen: Tips, has_nodes: bool) -> str | None:
    if (position := scratch.first_wrong_batch(db)) is not None:
        return f"its batches from entry {position} on are not those that lead to the chain's tip"
    if (position := scratch.first_wrong_entry(db)) is not None:
        return f"its entry {position} is missing, or has changed"
    size = commits.tip(db).size
    if not has_nodes or scratch.has_surplus(db, size):
        return "its stored hashes are not what its entries give"
    last = commits.last_finalized(db)
    if last and last.tip == seen.final and (last.slot or 0) > seen.slot:
        return "its last batch has the wrong slot"
    try:
        check_all(entries.read_map_root(db, size), maps.reader(db, size))
    except DamageError as error:
        return str(error)
    return None
