"""What the shared ledger proves: its entries, its growth, and one owner's tip in its map.

All that is appended is served, since a reader's node may know of a commit before Postgres does.
"""

from sqlalchemy import Connection

from moorlog.errors import DamageError, InputError
from moorlog.proof import tree
from moorlog.proof.bundle import LedgerProof
from moorlog.proof.ledger import Checkpoint, Head, hash_entry
from moorlog.proof.ledger_map import MapPath
from moorlog.proof.tree import EMPTY_TIP, Span, Tip
from moorlog.protocol.ledger import LedgerEntry, LedgerPage, TipProof
from moorlog.store.batches import Batch
from moorlog.store.ledger import commits, entries, maps

_DAMAGED = "the stored ledger is damaged: run `moorlog audit`"


def read_page(db: Connection, start: int, limit: int) -> LedgerPage:
    size = commits.tip(db).size
    end = min(start + limit, size)
    page = [
        LedgerEntry(each.entry.hex(), _in_hex(tree.split_hashes(each.consistency)))
        for each in (entries.read(db, Span(start, end)) if start < end else [])
    ]
    return LedgerPage(page, end if end < size else None)


def prove_growth(db: Connection, old_size: int, new_size: int) -> list[bytes]:
    """The hashes that show that the ledger at `new_size` extends the ledger at `old_size`."""
    if old_size > new_size:
        raise InputError("from must not be greater than to")
    if new_size > (size := commits.tip(db).size):
        raise InputError(f"to must be at most {size}, which is how many entries the ledger has")
    spans = tree.consistency_spans(old_size, new_size) if old_size else []
    return entries.read_tree(db, spans).hashes(spans)


def prove_checkpoint(db: Connection, tag: bytes, batch: Batch) -> LedgerProof:
    """The path from a finalized batch's checkpoint to the ledger, as that commit left it."""
    index = entries.find(db, batch.user_id, batch.to_count)
    if index is None or (commit := commits.covering(db, index)) is None:
        raise DamageError(_DAMAGED)
    siblings = _prove_entry(db, Checkpoint(tag, batch.tip).encode(), index, commit.tip)
    return LedgerProof(index, commit.to_count, commit.merkle_root.hex(), _in_hex(siblings))


def prove_tip(db: Connection, tag: bytes, size: int | None) -> TipProof | None:
    """At `size`, or else as last finalized. None if no map is kept for that size."""
    commit = commits.last_finalized(db) if size is None else commits.covering(db, size - 1)
    if size == 0 or (size is None and commit is None):
        return TipProof.of(EMPTY_TIP, None, [], MapPath([], None))
    if commit is None or size not in (None, commit.to_count):
        return None
    root = entries.read_map_root(db, commit.to_count)
    try:
        path = maps.path(db, commit.to_count, root, tag)
    except DamageError:
        if commit.to_count < maps.oldest(db):
            return None
        raise
    head = Head(root).encode()
    siblings = _prove_entry(db, head, commit.to_count - 1, commit.tip)
    return TipProof.of(commit.tip, head, siblings, path)


def _prove_entry(db: Connection, entry: bytes, index: int, ledger: Tip) -> list[bytes]:
    spans = tree.inclusion_spans(index, ledger.size)
    siblings = entries.read_tree(db, spans).hashes(spans)
    try:
        tree.check_inclusion(hash_entry(entry), index, siblings, ledger)
    except tree.ProofError:
        raise DamageError(_DAMAGED) from None
    return siblings


def _in_hex(hashes: list[bytes]) -> list[str]:
    return [each.hex() for each in hashes]
