"""Bringing the schema up to date, and refusing to work on any other."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Engine

from moorlog.errors import MoorlogError
from moorlog.store.database import run


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(files("moorlog.schema")).replace("%", "%%"))
    return config


def _versions(db: Connection) -> tuple[str | None, str]:
    """The database's schema version, and the one that this release wants."""
    known = [each.revision for each in ScriptDirectory.from_config(_config()).walk_revisions()]
    current = MigrationContext.configure(db).get_current_revision()
    if current is not None and current not in known:
        raise MoorlogError(f"the schema ({current}) is newer than this release: upgrade Moorlog")
    return current, known[0]


def upgrade(engine: Engine) -> str:
    """All or nothing, and safe to run twice at once. Returns the version reached."""
    with engine.begin() as db:
        run(db, "SELECT pg_advisory_xact_lock(hashtext('moorlog migrate'))")
        _, wanted = _versions(db)
        config = _config()
        config.attributes["connection"] = db
        command.upgrade(config, wanted)
    return wanted


def require_current(engine: Engine) -> None:
    with engine.connect() as db:
        current, wanted = _versions(db)
    if current != wanted:
        found = f"is at version {current}, not {wanted}" if current else "is missing"
        raise MoorlogError(f"the database schema {found}: run `moorlog migrate`")
