"""API keys, which read `moorlog_<id>_<secret>`. The id is public; the whole is shown once."""

import hmac
import re
import secrets
from datetime import UTC, datetime

import msgspec
from solders.pubkey import Pubkey

from moorlog.errors import InputError
from moorlog.memory.vault import Vault
from moorlog.store import api_keys

PREFIX = "moorlog_"
MAX_LIVE_KEYS = 100

_ID = re.compile("[0-9a-f]{16}")
_KEY = re.compile(f"{PREFIX}({_ID.pattern})_[0-9a-f]{{64}}")


class KeyView(msgspec.Struct, frozen=True, rename="camel"):
    id: str
    owner: str
    created_at: datetime
    revoked_at: datetime | None


class NewKey(KeyView, frozen=True, rename="camel"):
    key: str


def create(vault: Vault, owner: Pubkey) -> NewKey:
    key_id = secrets.token_hex(8)
    key = f"{PREFIX}{key_id}_{secrets.token_hex(32)}"
    with vault.engine.begin() as db:
        added = api_keys.add(db, key_id, str(owner), _digest(vault, str(owner), key), MAX_LIVE_KEYS)
    if added is None:
        raise InputError(f"an owner may have {MAX_LIVE_KEYS} keys at once: revoke one first")
    return NewKey(**msgspec.structs.asdict(_view(added)), key=key)


def owner_of(vault: Vault, key: str) -> Pubkey | None:
    """None for a key that is malformed, unknown or revoked."""
    if not (parts := _KEY.fullmatch(key)):
        return None
    with vault.connect() as db:
        held = api_keys.read(db, parts[1])
    if held is None or held.revoked_at is not None:
        return None
    is_right = hmac.compare_digest(held.digest, _digest(vault, held.owner, key))
    return Pubkey.from_string(held.owner) if is_right else None


def list_keys(vault: Vault, owner: Pubkey | None) -> list[KeyView]:
    """One owner's keys, or everyone's."""
    with vault.connect() as db:
        return list(map(_view, api_keys.owned_by(db, str(owner) if owner else None)))


def revoke(vault: Vault, key_id: str, owner: Pubkey | None) -> bool:
    """False if this owner, or without one anybody, has no such key."""
    if not _ID.fullmatch(key_id):
        return False
    with vault.engine.begin() as db:
        return api_keys.revoke(db, key_id, str(owner) if owner else None)


def _digest(vault: Vault, owner: str, key: str) -> bytes:
    """Keyed and bound to the owner, so that writing to Postgres alone opens nobody's log."""
    return vault.secret.digest("api key", f"{owner} {key}".encode())


def _view(key: api_keys.ApiKey) -> KeyView:
    revoked_at = key.revoked_at and key.revoked_at.astimezone(UTC)
    return KeyView(key.id, key.owner, key.created_at.astimezone(UTC), revoked_at)
