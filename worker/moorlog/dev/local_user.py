"""The user whom `moorlog dev` signs in to the web page, and their first memories."""

from collections.abc import Mapping
from pathlib import Path

from solders.keypair import Keypair

from moorlog.auth import sessions
from moorlog.dev.folder import keep_secret
from moorlog.memory import reading, writing
from moorlog.memory.vault import Vault
from moorlog.protocol.fields import NewMemory, check_batch
from moorlog.settings import Settings
from moorlog.store.database import connect

SAMPLES = [
    NewMemory("The user lives in Lisbon.", key="city"),
    NewMemory("The user is allergic to peanuts."),
    NewMemory("The user prefers short answers, with an example first."),
    NewMemory("The staging database runs Postgres 17."),
    NewMemory("The user moved to Berlin.", key="city"),
    NewMemory("The spare key to the cabin is under the flowerpot."),
]
_LINK_SECONDS = 7 * 24 * 3_600


def sign_in_link(folder: Path, env: Mapping[str, str]) -> str:
    """A new sign-in each time. The token is in the fragment, which a browser never sends."""
    secret = keep_secret(folder / "keys" / "user.json", lambda: Keypair().to_json())
    owner, settings = Keypair.from_json(secret).pubkey(), Settings.of(env)
    engine = connect(env["MOORLOG_DATABASE_URL"])
    try:
        vault = Vault.open(engine, settings)
        if not reading.count(vault, owner):
            writing.store(vault, writing.Request(owner, check_batch(SAMPLES)))
        with engine.begin() as db:
            token = sessions.start(db, vault.master_keys, owner, _LINK_SECONDS).token
    finally:
        engine.dispose()
    return f"{env['MOORLOG_API_URL']}/#sign-in/{token}"
