"""API keys, which read `moorlog_<id>_<secret>`. The id is public; the whole is shown once."""

import hmac
import re
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.crypto.keys import RootSecret
from moorlog.errors import InputError
from moorlog.memory import grants
from moorlog.memory.vault import Vault
from moorlog.store import access, api_keys, tenants
from moorlog.store.access import Grant

PREFIX = "moorlog_"
MAX_LIVE_KEYS = 100

_ID = re.compile("[0-9a-f]{16}")
_KEY = re.compile(f"{PREFIX}({_ID.pattern})_[0-9a-f]{{64}}")

# A key's place in the list: 1 if it is revoked, the microsecond at which it was made, and its id.
CURSOR = f"[01]-[0-9]{{1,17}}-{_ID.pattern}"
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


class KeyView(msgspec.Struct, frozen=True, rename="camel"):
    id: str
    owner: str
    created_at: datetime
    revoked_at: datetime | None
    made_with: str | None
    can_erase: bool


class NewKey(KeyView, frozen=True, rename="camel"):
    key: str


class KeyList(msgspec.Struct, frozen=True):
    keys: list[KeyView]
    next: str | None


def create(
    vault: Vault, owner: Pubkey, grant: Grant | None = None, *, can_erase: bool = False
) -> NewKey:
    if can_erase and grant and not grant.can_erase:
        raise grants.CannotEraseError
    with vault.engine.begin() as db:
        return add(db, vault.secret, str(owner), grant, can_erase=can_erase)


def add(
    db: Connection,
    secret: RootSecret,
    holder: str,
    grant: Grant | None = None,
    *,
    can_erase: bool = False,
) -> NewKey:
    """`holder` is an owner's key; or a tenant's id, which makes this a service key."""
    key_id = secrets.token_hex(8)
    key = f"{PREFIX}{key_id}_{secrets.token_hex(32)}"
    digest, made_with = _digest(secret, holder, key, can_erase), grant.key_id if grant else None
    access.lock(db, holder)
    grants.hold(db, grant)
    added = api_keys.add(db, key_id, holder, digest, made_with, can_erase, MAX_LIVE_KEYS)
    if added is None:
        raise InputError(f"an owner may have {MAX_LIVE_KEYS} keys at once: revoke one first")
    return NewKey(**msgspec.structs.asdict(_view(added)), key=key)


def id_of(key: str) -> str:
    return key.removeprefix(PREFIX).partition("_")[0]


def look_up(db: Connection, secret: RootSecret, keys: Iterable[str]) -> dict[str, api_keys.ApiKey]:
    """What is stored of each key. One that is malformed, unknown or revoked is left out."""
    ids = {key: parts[1] for key in set(keys) if (parts := _KEY.fullmatch(key))}
    live = api_keys.read_live(db, ids.values()) if ids else {}
    return {
        key: held
        for key, key_id in ids.items()
        if (held := live.get(key_id))
        and hmac.compare_digest(held.digest, _digest(secret, held.owner, key, held.can_erase))
    }


def owner_of(vault: Vault, key: str) -> Pubkey | None:
    """None for a key that is malformed, unknown, revoked, or a tenant's."""
    with vault.connect() as db:
        held = look_up(db, vault.secret, [key]).get(key)
    return Pubkey.from_string(held.owner) if held and not tenants.is_id(held.owner) else None


def list_keys(vault: Vault, owner: Pubkey | None) -> list[KeyView]:
    """One owner's keys, or everyone's."""
    with vault.connect() as db:
        return list(map(_view, api_keys.owned_by(db, str(owner) if owner else None)))


def read_page(vault: Vault, owner: Pubkey, cursor: str, limit: int) -> KeyList:
    """Live keys fill the pages first, so that a caller who reads only one sees them all."""
    was_revoked, microseconds, key_id = (cursor or "0-0-").split("-")
    after = was_revoked == "1", _EPOCH + int(microseconds) * _MICROSECOND, key_id
    with vault.connect() as db:
        found = api_keys.read_page(db, str(owner), after, limit + 1)
    oldest_first = sorted(map(_view, found[:limit]), key=lambda key: (key.created_at, key.id))
    return KeyList(oldest_first, _cursor_after(found[limit - 1]) if found[limit:] else None)


def _cursor_after(key: api_keys.ApiKey) -> str:
    return f"{key.revoked_at is not None:d}-{(key.created_at - _EPOCH) // _MICROSECOND}-{key.id}"


def revoke(
    vault: Vault, key_id: str, owner: Pubkey | None, grant: Grant | None = None
) -> list[str] | None:
    """Returns the ids that were live until now: the key's, and those of its descendants.

    None if there is no such key, or if `owner` is given and the key is not theirs.
    """
    if not _ID.fullmatch(key_id):
        return None
    with vault.engine.begin() as db:
        held = api_keys.read(db, key_id)
        if held is None or (owner and held.owner != str(owner)):
            return None
        access.lock(db, held.owner)
        grants.hold(db, grant)
        return api_keys.revoke(db, [key_id])


def _digest(secret: RootSecret, owner: str, key: str, can_erase: bool) -> bytes:
    """Keyed, and bound to the owner and the right, so that writing to Postgres gains neither."""
    return secret.digest("api key", f"{owner} {key}".encode() + b" erase" * can_erase)


def _view(key: api_keys.ApiKey) -> KeyView:
    revoked_at = key.revoked_at and key.revoked_at.astimezone(UTC)
    created_at = key.created_at.astimezone(UTC)
    return KeyView(key.id, key.owner, created_at, revoked_at, key.made_with, key.can_erase)
