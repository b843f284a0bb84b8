"""Public keys and keypairs, as people give them."""

import json
from pathlib import Path

from solders.keypair import Keypair
from solders.pubkey import Pubkey

from moorlog.errors import InputError


def parse_pubkey(value: object, field: str = "owner") -> Pubkey:
    if isinstance(value, Pubkey):
        return value
    try:
        return Pubkey.from_string(value.strip() if isinstance(value, str) else "")
    except ValueError:
        raise InputError(f"{field} must be a Solana public key in base58") from None


def load_keypair(source: str) -> Keypair:
    """Read a Solana CLI keypair, given its JSON or the path of its file."""
    # No message repeats `source`: it may be a secret key in some other spelling.
    try:
        is_json = source.lstrip().startswith("[")
        text = source if is_json else Path(source).expanduser().read_text(encoding="utf-8-sig")
        return Keypair.from_bytes(bytes(list(json.loads(text))))
    except OSError as error:
        raise InputError(f"can't read the keypair file: {error.strerror}") from None
    except (ValueError, TypeError):
        raise InputError("not a Solana CLI keypair (a JSON array of 64 bytes)") from None
