"""The expiring token that a sign-in gives. Its key outlives rotations and restores."""

from datetime import UTC, datetime, timedelta

import jwt
import msgspec
from solders.pubkey import Pubkey

from moorlog.store.encryption import RootSecret

_PURPOSE = "session token"
_ALGORITHM = "HS256"


class Session(msgspec.Struct, frozen=True, rename="camel"):
    token: str
    owner: str
    expires_at: datetime


def start(secret: RootSecret, owner: Pubkey, seconds: float) -> Session:
    expires_at = (datetime.now(UTC) + timedelta(seconds=seconds)).replace(microsecond=0)
    token = jwt.encode({"sub": str(owner), "exp": expires_at}, secret.key(_PURPOSE), _ALGORITHM)
    return Session(token, str(owner), expires_at)


def owner_of(secret: RootSecret, token: str) -> Pubkey | None:
    try:
        claims = jwt.decode(
            token, secret.key(_PURPOSE), [_ALGORITHM], options={"require": ["exp", "sub"]}
        )
    except jwt.PyJWTError:
        return None
    return Pubkey.from_string(claims["sub"])
