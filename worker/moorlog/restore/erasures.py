"""After the logs are rebuilt: erasing again whatever their records say is erased.

A record that erases all goes by index. Where a restore joins two branches of a log, the indices no
longer say what was meant, so it erases whatever was written before it in time. Whatever is erased
without a record that a verifier would accept then gets one.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby, islice
from uuid import UUID

from sqlalchemy import Connection

from moorlog.proof.erasure import MAX_IDS, Erasure
from moorlog.restore.plan import Plan
from moorlog.store import places, users
from moorlog.store.database import AnyRow
from moorlog.store.erasing import Eraser
from moorlog.store.scratch import reerasing
from moorlog.store.scratch.reerasing import Due


def erase_again(db: Connection, plans: Mapping[UUID, Plan], erasers: Mapping[UUID, Eraser]) -> None:
    page, nameless = list(plans), set()
    erasing_all = reerasing.place_records(db, page)
    for user_id in reerasing.logs_with_records(db, page):
        log, plan = erasers[user_id], plans[user_id]
        records = [each for each in erasing_all if each.user_id == user_id]
        due = reerasing.scan_due(db, user_id, _doubtful_spans(plan, records))
        while some := list(islice(due, MAX_IDS)):
            _erase(log, some, may_append=not plan.stall or plan.stall[0] != "damaged")
        if records and not reerasing.has_written_since(db, user_id, records[-1].created_at):
            log.erase_name(records[-1].record)
            nameless.add(user_id)
    reerasing.restore_names(db, [each for each in page if each not in nameless])


def _doubtful_spans(
    plan: Plan, records: Sequence[AnyRow]
) -> Iterator[tuple[bytes, datetime, int, int]]:
    """For each record, the parts of the log that are not known to have been written after it."""
    spans = [
        (it.to_index, it.to_index + it.end - it.start, it.to_index - it.from_index)
        for it in plan.placements
    ]
    has_moves = any(shift for _, _, shift in spans)
    for record in records:
        if (index := record.leaf_index) is None:
            yield record.record, record.created_at, 0, plan.length
        elif has_moves or index != record.before:
            own_shift = next(shift for start, end, shift in spans if start <= index < end)
            for start, end, shift in spans:
                # What has moved along with the record, and follows it, is of its own branch.
                yield (
                    record.record,
                    record.created_at,
                    start,
                    min(end, index) if shift == own_shift else end,
                )


def _erase(log: Eraser, due: list[Due], *, may_append: bool) -> None:
    if may_append and (unnamed := [each for each in due if not each.is_named]):
        indices = [each.leaf_index for each in unnamed]
        erasure = Erasure(frozenset(each.leaf_hash.hex() for each in unnamed))
        metadata = erasure.as_metadata(places.superseded_by_these(log.db, log.user_id, indices))
        record = log.append_record(users.leaf_count(log.db, log.user_id) or 0, metadata)
        log.blank(bytes.fromhex(record.id), indices)
        due = [each for each in due if each.is_named]
    for leaf, named in groupby(sorted(due, key=lambda it: it.record), lambda it: it.record):
        log.blank(leaf, [each.leaf_index for each in named])
