"""How a tenant's name for a user becomes an owner. The server and the SDK each work it out."""

import hmac

from solders.pubkey import Pubkey

from moorlog.errors import InputError

# The header in which a request with a service key names its user, percent-encoded.
USER_HEADER = "Moorlog-User"
NAMESPACE_SIZE = 32
MAX_NAME_BYTES = 256


def encode_name(name: str) -> bytes:
    """A name is taken exactly as given: case, spaces and Unicode form all count."""
    try:
        encoded = name.encode() if isinstance(name, str) else b""
    except UnicodeError:
        encoded = b""
    if not 1 <= len(encoded) <= MAX_NAME_BYTES:
        raise InputError(f"a user's name must be text of 1 to {MAX_NAME_BYTES} bytes in UTF-8")
    return encoded


def owner_of_name(namespace: bytes, name: str) -> Pubkey:
    if len(namespace) != NAMESPACE_SIZE:
        raise InputError(f"a namespace must be {NAMESPACE_SIZE} bytes")
    return Pubkey(hmac.digest(namespace, b"moorlog owner" + encode_name(name), "sha256"))
