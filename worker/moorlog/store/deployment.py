"""The cluster, program and registry that this database is anchored to."""

import msgspec
from sqlalchemy import Connection

from moorlog.store.database import run


class Deployment(msgspec.Struct, frozen=True):
    genesis_hash: str
    program_id: str
    registry: str

    def __str__(self) -> str:
        return f"registry {self.registry} of program {self.program_id} on {self.genesis_hash}"


def read(db: Connection) -> Deployment | None:
    row = run(db, "SELECT genesis_hash, program_id, registry FROM deployment").first()
    return Deployment(*row) if row else None


def pin(db: Connection, deployment: Deployment) -> None:
    """The first one wins, until `move` replaces it."""
    run(
        db,
        """
        INSERT INTO deployment (genesis_hash, program_id, registry)
        VALUES (:genesis_hash, :program_id, :registry) ON CONFLICT DO NOTHING
        """,
        **msgspec.structs.asdict(deployment),
    )


def move(db: Connection, deployment: Deployment) -> None:
    run(
        db,
        """
        UPDATE deployment SET (genesis_hash, program_id, registry, v1_refused_at)
                            = (:genesis_hash, :program_id, :registry, NULL)
        """,
        **msgspec.structs.asdict(deployment),
    )


def note_v1_refused(db: Connection) -> None:
    run(db, "UPDATE deployment SET v1_refused_at = now()")


def may_take_v1(db: Connection) -> bool:
    """A cluster that refused v1 is tried again each hour, since it may have been upgraded."""
    refused = run(db, "SELECT v1_refused_at > now() - interval '1 hour' FROM deployment")
    return not refused.scalar()
