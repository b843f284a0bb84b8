"""The expiring token that a sign-in gives. Discarding a master key ends all of its tokens."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

import jwt
import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.crypto.keys import MasterKeys
from moorlog.store import sign_ins

_ALGORITHM = "HS256"


class Session(msgspec.Struct, frozen=True, rename="camel"):
    token: str
    owner: str
    expires_at: datetime


def start(db: Connection, master_keys: MasterKeys, owner: Pubkey, seconds: float) -> Session:
    expires_at = (datetime.now(UTC) + timedelta(seconds=seconds)).replace(microsecond=0)
    claims = {"sub": str(owner), "exp": expires_at, "jti": sign_ins.start(db, expires_at).hex}
    token = jwt.encode(claims, master_keys.session_keys[0], _ALGORITHM)
    return Session(token, str(owner), expires_at)


def read(master_keys: MasterKeys, token: str) -> tuple[Pubkey, UUID] | None:
    """The token's owner and its sign-in's id. Only Postgres knows if that has since ended."""
    for key in master_keys.session_keys:
        with suppress(jwt.PyJWTError):
            required = ["exp", "sub", "jti"]
            claims = jwt.decode(token, key, [_ALGORITHM], options={"require": required})
            return Pubkey.from_string(claims["sub"]), UUID(claims["jti"])
    return None
