"""Obeying orders to erase: destroying keys and names in the archive's key files.

This needs no master key, and changes no segment.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import structlog
from sqlalchemy import Connection

from moorlog.archive import erasure_key, key_file, objects, secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.objects import KEYS, AbsentError, Archive, ForeignError
from moorlog.archive.reading import THREADS
from moorlog.crypto.hashes import key_tag
from moorlog.crypto.orders import MOST_LEAVES, Order
from moorlog.errors import DamageError
from moorlog.store import key_places, orders, segments

log = structlog.get_logger()

_ORDERS_AT_ONCE = 200


def shred(db: Connection, bucket: Bucket, only: UUID | None = None, *, waits: bool) -> bool:
    """Carry out a page of the orders that are ready. Returns whether there may be more."""
    if not (orders.ready(db, 1, only) and key_places.lock_files(db, waits=waits)):
        return False
    archive = secret.open_archive(db, bucket)
    page = orders.ready(db, _ORDERS_AT_ONCE, only)
    signed, begun = _authenticated(db, archive, page), key_places.begun_files(db)
    taken, tags = _share_out(db, signed, begun)

    absent, faults = set(), {}

    def destroy(name: str) -> None:
        try:
            if changed := key_file.without(archive.read(name), tags[name]):
                archive.put(name, changed, replace=True)
        except AbsentError:
            absent.add(name)
        except DamageError as error:
            if not (isinstance(error, ForeignError) and name in begun):
                faults[name] = f"{name} can't be rewritten: {error}"

    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(destroy, tags))
    secret.open_archive(db, bucket)  # again: a file on a volume that has gone only looks absent

    if absent - begun.keys() and _begin_unknown_packs(db, bucket, begun):
        return True
    for name in filter(begun.get, absent):
        key_places.end_file(db, name)
    failed = {each: faults[name] for each in taken for name in taken[each] & faults.keys()}
    for order_id, fault in failed.items():
        _fail(db, order_id, fault)
    orders.finish(db, taken.keys() - failed.keys())
    log.info("erased", orders=len(taken) - len(failed), key_files=len(tags))
    return len(page) == _ORDERS_AT_ONCE or len(taken) < len(signed)


def _begin_unknown_packs(db: Connection, bucket: Bucket, begun: Collection[str]) -> bool:
    """A database from a backup has places in key files that have since been packed."""
    packs = filter(objects.is_pack, objects.names(bucket, KEYS))
    unknown = [name for name in packs if name not in begun and not segments.has(db, name)]
    for name in unknown:
        key_places.begin_file(db, name)
    return bool(unknown)


def _authenticated(db: Connection, archive: Archive, page: Mapping[int, Order]) -> dict[int, Order]:
    trusted = erasure_key.read(archive) or b""
    signed = {each: order for each, order in page.items() if order.is_signed_by(trusted)}
    for order_id in page.keys() - signed.keys():
        _fail(db, order_id, f"an order is not signed by the archive's {erasure_key.NAME}")
    return signed


def _share_out(
    db: Connection, page: Mapping[int, Order], begun: Collection[str]
) -> tuple[dict[int, set[str]], dict[str, set[bytes]]]:
    """As many orders as concern few enough files: each one's files, and each file's tags."""
    taken: dict[int, set[str]] = {}
    tags: dict[str, set[bytes]] = defaultdict(set)
    every_tag = set()
    for order_id, places in key_places.files_for(db, page).items():
        if len(tags) >= MOST_LEAVES:
            break
        taken[order_id] = {*begun}.union(*places.values())
        for leaf, names in places.items():
            every_tag.add(tag := key_tag(page[order_id].user_id, leaf))
            for name in names:
                tags[name].add(tag)
    return taken, tags | dict.fromkeys(begun, every_tag)


def _fail(db: Connection, order_id: int, reason: str) -> None:
    orders.fail(db, order_id, reason)
    log.error("erasure_failed", reason=reason)
