"""The replica on Walrus: when each blob ends, by a storage node's word and never by the clock."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import msgspec

from moorlog.archive.reading import THREADS
from moorlog.archive.walrus.client import WalrusError
from moorlog.archive.walrus.renewing import FAIL_WITHIN
from moorlog.audit.session import Session
from moorlog.audit.warnings import Risk
from moorlog.store import replicas
from moorlog.store.scratch import findings
from moorlog.wording import counted


class WalrusReport(msgspec.Struct, frozen=True, rename="camel"):
    epoch: int
    # How many blobs end in each epoch, which is the first without them. Under 0, those now gone.
    blobs_by_end: dict[int, int]


def check_walrus(session: Session) -> WalrusReport | Risk | None:
    """The ends are noted, so that the workers learn of a blob that went before its time."""
    db, walrus = session.db, session.site.walrus
    with db.begin():
        blob_ids = replicas.blob_ids(db)
    if walrus is None:
        detail = (
            f"{counted(len(blob_ids), 'blob')} went unchecked: MOORLOG_WALRUS_NODE_URL is not set"
        )
        return Risk("walrus_unchecked", detail) if blob_ids else None
    try:
        epoch = walrus.epoch()
        with ThreadPoolExecutor(THREADS) as threads:
            ends = dict(zip(blob_ids, threads.map(walrus.end_of, blob_ids), strict=True))
    except WalrusError as error:
        return Risk("walrus_unchecked", f"the ends of the blobs are not known: {error}")
    with db.begin():
        replicas.set_ends(db, ends)
        for blob_id, end in ends.items():
            if end - epoch <= FAIL_WITHIN:
                detail = f"it ends in epoch {end}, and this is epoch {epoch}"
                detail = detail if end > epoch else "it has lapsed, or is gone"
                findings.add(db, "walrus", detail, name=f"blob {blob_id}")
    return WalrusReport(epoch, dict(sorted(Counter(ends.values()).items())))
