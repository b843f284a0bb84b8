"""Filling a bucket from Walrus, given the newest blob's id and the master key."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from heapq import nlargest

import msgspec

from moorlog.archive import secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.reading import THREADS
from moorlog.archive.walrus import blobs
from moorlog.archive.walrus.blobs import Blob, Link, Piece
from moorlog.archive.walrus.client import Walrus
from moorlog.crypto.keys import MasterKeys, WrappedSecret, WrongMasterKeyError
from moorlog.errors import ArchiveError, DamageError

_BLOBS_AT_ONCE = 4


class Fetched(msgspec.Struct, rename="camel"):
    blobs: int = 0
    objects: int = 0
    lost_blobs: list[str] = []  # what they held is left out


def fetch(
    in_postgres: WrappedSecret | None,
    bucket: Bucket,
    walrus: Walrus,
    newest_id: str,
    master_keys: MasterKeys,
    on_progress: Callable[[str, int, int], None],
) -> Fetched:
    """No object that is there is replaced, so this can be run again.

    The root secret goes last. Until then nothing takes a new bucket for an archive.
    """
    newest = _read_newest(walrus, newest_id, master_keys)
    theirs = secret.decode(newest.files[secret.NAME])
    for ours in filter(None, (in_postgres, in_bucket := secret.read(bucket))):
        if not theirs or ours.archive_public_key != theirs.archive_public_key:
            raise ArchiveError(f"blob {newest_id} belongs to another deployment")
    if in_bucket and in_bucket.master_key_id not in master_keys:
        raise WrongMasterKeyError
    bucket.create()
    done, parts = Fetched(), defaultdict[str, list[Piece]](list)
    with ThreadPoolExecutor(THREADS) as threads:
        for blob in _walk(threads, walrus, newest, master_keys, done.lost_blobs):
            whole = {}
            for piece in blob.pieces:
                (found := parts[piece.name]).append(piece)
                if sum(len(each.data) for each in found) == piece.size:
                    in_order = sorted(parts.pop(piece.name), key=lambda each: each.offset)
                    whole[piece.name] = b"".join(each.data for each in in_order)
            done.objects += len(list(threads.map(bucket.put, whole, whole.values())))
            done.blobs += 1
            on_progress("Reading Walrus", done.blobs, newest.number + 1)
    for name in sorted(filter(newest.files.get, newest.files), key=secret.NAME.__eq__):
        bucket.put(name, newest.files[name])
    return done


def _read_newest(walrus: Walrus, blob_id: str, master_keys: MasterKeys) -> Blob:
    if (data := walrus.read(blob_id)) is None:
        raise DamageError(f"Walrus has no blob {blob_id}: it has lapsed, or the id is wrong")
    try:
        return blobs.unseal(data, master_keys)
    except DamageError as error:
        raise DamageError(f"blob {blob_id} can't be used: {error}") from None


def _walk(
    threads: ThreadPoolExecutor,
    walrus: Walrus,
    newest: Blob,
    master_keys: MasterKeys,
    lost: list[str],
) -> Iterator[Blob]:
    """From the newest blob to the oldest. Each is named by many, so a lost one hides no other."""
    yield newest
    links, reached = {link.number: link for link in newest.earlier}, newest.number
    while links:
        batch: list[Link] = [links.pop(number) for number in nlargest(_BLOBS_AT_ONCE, links)]
        reached = batch[-1].number
        for link, data in zip(
            batch, threads.map(walrus.read, [it.blob_id for it in batch]), strict=True
        ):
            if data is None or sha256(data).digest() != link.digest:
                lost.append(link.blob_id)
                continue
            yield (blob := blobs.unseal(data, master_keys))
            links |= {it.number: it for it in blob.earlier if it.number < reached}
