"""Renewing blobs before they end. A blob that has lapsed is gone for good."""

import random
from hashlib import sha256

import structlog
from sqlalchemy import Connection

from moorlog.archive.walrus.client import Walrus, WalrusError
from moorlog.store import replicas

log = structlog.get_logger()

# In epochs left. The workers have two of them to renew a blob before the audit fails for it.
RENEW_WITHIN, FAIL_WITHIN = 5, 3

_MOST_FAILURES = 5  # after that many, it is taken for an outage


def renew(db: Connection, walrus: Walrus) -> int:
    """Returns how many blobs were renewed. They go in random order, so none holds up the others."""
    epoch, renewed, failures = walrus.epoch(), 0, []
    with db.begin():
        due = replicas.ending_by(db, epoch + RENEW_WITHIN)
    for blob in random.sample(due, len(due)):
        try:
            renewed += _renew(db, walrus, blob, epoch)
        except WalrusError as error:
            failures.append(f"blob {blob.blob_id} can't be renewed: {error}")
            if len(failures) == _MOST_FAILURES:
                break
    if renewed:
        log.info("renewed", blobs=renewed)
    if failures:
        raise WalrusError(failures[0])
    return renewed


def _renew(db: Connection, walrus: Walrus, blob: replicas.Blob, epoch: int) -> bool:
    """Whoever owns the blob may have extended it, and then there is nothing to pay."""
    end, is_renewed = walrus.end_of(blob.blob_id), False
    if end <= epoch + RENEW_WITHIN:
        data = walrus.read(blob.blob_id)
        if data and sha256(data).digest() == blob.digest:
            end, is_renewed = _store_again(walrus, blob.blob_id, data, epoch), True
        elif end > epoch:
            raise WalrusError("Walrus's aggregator does not give it")
    with db.begin():
        replicas.set_ends(db, {blob.blob_id: end})
        if end <= epoch:
            replicas.mark_lost(db, blob.blob_id)
            log.error("blob_lost", blob=blob.blob_id)
    return is_renewed


def _store_again(walrus: Walrus, blob_id: str, data: bytes, epoch: int) -> int:
    stored = walrus.store(data)
    if stored.blob_id != blob_id or stored.end_epoch <= epoch + RENEW_WITHIN:
        raise WalrusError("Walrus's publisher answered, but did not extend it")
    return stored.end_epoch
