"""Archive: check new memories, copy them to object storage, and fold them into their trees.

All three work from one reading of the rows, so the leaves that get anchored are exactly those that
passed their checksums and were archived. None of it needs the chain.
"""

from collections.abc import Sequence
from itertools import accumulate
from uuid import UUID

import structlog
from msgspec.structs import replace
from sqlalchemy import Connection

from moorlog.anchoring.context import Context, clear_alarms, stall
from moorlog.archive import ownership, secret
from moorlog.archive.segment import Run, name_key_file
from moorlog.archive.writing import MOST_RECORDS, take_records, write_segment
from moorlog.crypto.hashes import owner_of
from moorlog.errors import ArchiveError
from moorlog.proof.tree import Frontier, Span
from moorlog.store import alarms, key_places, keys, logs, memories, names, tiles
from moorlog.store.memories import Row
from moorlog.wording import counted

log = structlog.get_logger()

_SEGMENT_BYTES = 12 * 1024 * 1024  # this bounds the worker's memory


def archive(context: Context, only: UUID | None) -> bool:
    """Write one segment. Returns whether more is waiting."""
    with context.engine.begin() as db:
        key_places.begin_file(db, key_file := name_key_file())
    try:
        with context.engine.begin() as db:
            key_places.end_file(db, key_file)
            # While the archive is failing, one task tries it, and the others go on settling.
            if not alarms.take_retry(db, "archive_unavailable"):
                return False
            return _archive_page(db, context, only, key_file)
    except ArchiveError as error:
        context.sound("archive_unavailable", str(error))
        return False


def _archive_page(db: Connection, context: Context, only: UUID | None, key_file: str) -> bool:
    page_size = context.settings.page_size
    page = {each.user_id: each for each in logs.claim_changed(db, page_size, only)}
    spans, took_all = _share_out(db, page)
    rows = memories.read(db, spans)
    new_keys = keys.take_unarchived(db, spans)
    damaged_keys = {key.user_id for key in new_keys if not key.is_intact()}

    runs: list[Run] = []
    grown: dict[UUID, Frontier] = {}
    growth: list[tiles.Growth] = []
    newly_damaged: dict[UUID, str] = {}
    for (user_id, span), found in zip(spans.items(), rows.values(), strict=True):
        this = page[user_id]
        if owner_of(user_id, this.owner) is None:
            newly_damaged[user_id] = logs.WRONG_OWNER
            continue  # a run is filed under its owner, so `restore` must mend that first
        intact = [row for row in found if row.is_fit_to_archive(user_id)]
        damage = _find_damage(this, span, intact, user_id in damaged_keys)
        if damage and this.stall != "damaged":
            newly_damaged[user_id] = damage
        if not damage and this.stall != "damaged":
            leaves = b"".join([row.memory.leaf_hash for row in intact])
            grown[user_id], completed = tiles.fold(user_id, this.frontier, leaves)
            growth += completed
            runs.append(Run(this.owner, this.merkle_root, grown[user_id].root, intact))
        elif intact:
            runs.append(Run(this.owner, None, None, intact))

    segment = replace(take_records(db), runs=runs)
    new_names = names.take_unarchived(db, MOST_RECORDS)
    if not (spans or segment.record_count or new_names):
        return False
    # A database that `init` never saw names no deployment, so the settings must speak for it.
    owner = None if segment.deployment else ownership.read(secret.open_archive(db, context.bucket))
    if owner and owner.registry != str(context.program.registry):
        raise ownership.TakenError(owner)
    name = write_segment(db, context.bucket, segment, new_keys, new_names, key_file_name=key_file)

    logs.lock(db, spans)  # only now, so that a slow archive keeps no batch from settling
    for user_id, damage in newly_damaged.items():
        stall(db, user_id, page[user_id].owner, "damaged", damage)
    tiles.add(db, growth)
    logs.advance(db, grown)
    logs.mark_archived(db, {user_id: span.end for user_id, span in spans.items()})
    clear_alarms(db, "archive_unavailable")
    count, batches = sum(len(run.rows) for run in runs), len(segment.batches)
    log.info("archived", segment=name, logs=len(runs), leaves=count, batches=batches)
    is_full = max(segment.record_count, len(new_names)) >= MOST_RECORDS
    return is_full or not took_all or len(page) == page_size


def _share_out(db: Connection, page: dict[UUID, logs.Log]) -> tuple[dict[UUID, Span], bool]:
    """Give each log an equal share of the segment, so that a huge backlog starves no small one.

    Returns the leaves to take from each, and whether those are all that are waiting.
    """
    if not page:
        return {}, True
    waiting = logs.unarchived(db, page, share=_SEGMENT_BYTES // len(page))
    spans = {}
    for each, used in zip(waiting, accumulate([0, *(w.size for w in waiting)]), strict=False):
        this = page[each.user_id]
        if used < _SEGMENT_BYTES:
            start = each.span.start if this.stall == "damaged" else this.frontier.size
            spans[each.user_id] = Span(start, each.span.end)
    return spans, len(spans) == len(waiting) and all(each.is_all for each in waiting)


def _find_damage(
    this: logs.Log, span: Span, intact: Sequence[Row], key_is_damaged: bool
) -> str | None:
    if len(intact) < span.end - span.start:
        present = {row.leaf_index for row in intact}
        index = next(index for index in range(*span) if index not in present)
        return f"memory {index} is missing, or does not match the checksum that it was written with"
    if span.end <= span.start:
        return f"a write ends at {counted(span.end, 'leaf')}, but the tree has {span.start}"
    if key_is_damaged:
        return "its wrapped data key does not match the checksum that it was written with"
    frontier = this.frontier
    if len(frontier.hashes) != frontier.size.bit_count() or frontier.root != this.merkle_root:
        size = counted(frontier.size, "leaf")
        return f"its stored frontier at {size} does not lead to its stored root"
    return None
