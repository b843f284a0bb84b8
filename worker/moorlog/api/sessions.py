"""The expiring token that a sign-in gives. Discarding a master key ends all of its tokens."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import jwt
import msgspec
from solders.pubkey import Pubkey

from moorlog.store.encryption import MasterKeys

_ALGORITHM = "HS256"


class Session(msgspec.Struct, frozen=True, rename="camel"):
    token: str
    owner: str
    expires_at: datetime


def start(master_keys: MasterKeys, owner: Pubkey, seconds: float) -> Session:
    expires_at = (datetime.now(UTC) + timedelta(seconds=seconds)).replace(microsecond=0)
    claims = {"sub": str(owner), "exp": expires_at}
    token = jwt.encode(claims, master_keys.session_keys[0], _ALGORITHM)
    return Session(token, str(owner), expires_at)


def owner_of(master_keys: MasterKeys, token: str) -> Pubkey | None:
    for key in master_keys.session_keys:
        with suppress(jwt.PyJWTError):
            claims = jwt.decode(token, key, [_ALGORITHM], options={"require": ["exp", "sub"]})
            return Pubkey.from_string(claims["sub"])
    return None
