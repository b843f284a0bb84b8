"""Sign-In-With-Solana challenges.

Nothing is stored when one is handed out, so asking for them costs the database nothing. Half of the
nonce is a keyed hash of the rest of the message, which is how the server knows its own.
"""

import hmac
import re
import secrets
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
from solders.pubkey import Pubkey
from solders.signature import Signature

from moorlog.crypto.keys import RootSecret
from moorlog.memory.grants import CredentialError

LIFETIME = timedelta(minutes=5)

_MESSAGE = """\
{domain} wants you to sign in with your Solana account:
{owner}

Sign in to Moorlog. This costs nothing and sends no transaction.

URI: {url}
Version: 1
Nonce: {nonce}
Issued At: {issued_at:%Y-%m-%dT%H:%M:%SZ}
Expiration Time: {expires_at:%Y-%m-%dT%H:%M:%SZ}"""
_FIELDS = re.compile(r".*\n(.*)\n(?:.*\n){5}Nonce: ([0-9a-f]{32}).*\nIssued At: (.*)\n.*")


class Challenge(msgspec.Struct, frozen=True, rename="camel"):
    message: str
    expires_at: datetime


class Answered(NamedTuple):
    owner: Pubkey
    nonce: str
    expires_at: datetime


def issue(secret: RootSecret, url: str, owner: Pubkey, now: datetime | None = None) -> Challenge:
    issued_at = (now or datetime.now(UTC)).replace(microsecond=0)
    message = _compose(secret, url, owner, secrets.token_hex(16), issued_at)
    return Challenge(message, issued_at + LIFETIME)


def check(secret: RootSecret, url: str, message: str, signature: str) -> Answered:
    """The caller must still spend the nonce, which is also where expiry is judged."""
    foreign = CredentialError("the message is not a challenge from this server")
    if not (fields := _FIELDS.fullmatch(message)):
        raise foreign
    try:
        owner, nonce = Pubkey.from_string(fields[1]), fields[2]
        issued_at = datetime.strptime(fields[3], "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=UTC)
        ours, signed = _compose(secret, url, owner, nonce, issued_at).encode(), message.encode()
    except (ValueError, OverflowError):
        raise foreign from None
    if not hmac.compare_digest(ours, signed):
        raise foreign
    try:
        is_signed = Signature.from_string(signature).verify(owner, signed)
    except ValueError:
        is_signed = False
    if not is_signed:
        raise CredentialError("signature is not the owner's signature of the message, in base58")
    return Answered(owner, nonce, issued_at + LIFETIME)


def _compose(secret: RootSecret, url: str, owner: Pubkey, nonce: str, issued_at: datetime) -> str:
    fields = {"domain": urlsplit(url).netloc, "url": url, "owner": owner}
    times = {"issued_at": issued_at, "expires_at": issued_at + LIFETIME}
    tag = secret.digest("challenge", _MESSAGE.format(nonce=nonce, **fields, **times).encode())
    return _MESSAGE.format(nonce=nonce + tag[:16].hex(), **fields, **times)
