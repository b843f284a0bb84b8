"""Who may sign in, and the token that they get. Discarding a master key ends its tokens."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import jwt
import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.crypto.keys import MasterKeys
from moorlog.errors import MoorlogError
from moorlog.memory.grants import SuspendedError
from moorlog.settings import ApiSettings
from moorlog.store import sign_ins, suspensions
from moorlog.store.access import Grant

_ALGORITHM = "HS256"


class Session(msgspec.Struct, frozen=True, rename="camel"):
    token: str
    owner: str
    expires_at: datetime


class SignIn(NamedTuple):
    owner: Pubkey
    id: UUID
    key_id: str | None
    can_erase: bool


class SignUpClosedError(MoorlogError):
    def __init__(self, owner: Pubkey) -> None:
        super().__init__(f"sign-up is closed: ask the operator to add the owner {owner}")


def sign_in(
    db: Connection, master_keys: MasterKeys, owner: Pubkey, settings: ApiSettings
) -> Session:
    """Let in an owner who is known and not suspended, or a stranger while sign-up is open."""
    address = str(owner)
    if suspensions.is_suspended(db, address):
        raise SuspendedError
    if not (sign_ins.is_known(db, address) or sign_ins.sign_up(db, address, settings.max_sign_ups)):
        raise SignUpClosedError(owner)
    return start(db, master_keys, owner, settings.session_lifetime)


def start(
    db: Connection,
    master_keys: MasterKeys,
    owner: Pubkey,
    seconds: float,
    made_by: Grant | None = None,
) -> Session:
    """A token that a service key makes names that key, ends with it, and may do no more."""
    expires_at = (datetime.now(UTC) + timedelta(seconds=seconds)).replace(microsecond=0)
    claims = {"sub": str(owner), "exp": expires_at, "jti": sign_ins.start(db, expires_at).hex}
    if made_by:
        claims |= {"key": made_by.key_id, "erase": made_by.can_erase}
    token = jwt.encode(claims, master_keys.session_keys[0], _ALGORITHM)
    return Session(token, str(owner), expires_at)


def read(master_keys: MasterKeys, token: str) -> SignIn | None:
    """Only Postgres knows if it has since ended."""
    for key in master_keys.session_keys:
        with suppress(jwt.PyJWTError):
            required = ["exp", "sub", "jti"]
            claims = jwt.decode(token, key, [_ALGORITHM], options={"require": required})
            owner, can_erase = Pubkey.from_string(claims["sub"]), claims.get("erase", True)
            return SignIn(owner, UUID(claims["jti"]), claims.get("key"), can_erase)
    return None
