"""What an audit or a restore works with."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, Engine

from moorlog.archive.bucket import Bucket
from moorlog.archive.walrus.client import Walrus
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.crypto.keys import MasterKeys
from moorlog.store import packs
from moorlog.store.scratch import tables

# Called with the name of a stage, the work done in it, and the total.
OnProgress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Site:
    """One deployment's three records of its logs: Postgres, the archive and the chain."""

    engine: Engine
    bucket: Bucket
    gateway: Gateway
    program: Program
    master_keys: MasterKeys | None = None
    plain_metadata: Collection[str] = ()
    walrus: Walrus | None = None


@dataclass(frozen=True)
class Session:
    db: Connection  # the one that has the scratch tables
    site: Site
    on_progress: OnProgress
    is_daily: bool  # it reads what is new in the archive, and only a share of the rest


@contextmanager
def open_session(
    site: Site, on_progress: OnProgress | None, *, is_daily: bool = False
) -> Iterator[Session]:
    with tables.own_session(site.engine) as db:
        packs.keep_from_packing(db)
        with db.begin():
            tables.create(db)
        yield Session(db, site, on_progress or (lambda stage, done, total: None), is_daily)
