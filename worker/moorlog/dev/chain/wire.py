"""Transactions as clients send them: decoded, measured and sanitized before anything runs."""

from base64 import b64decode
from typing import Literal

from solders.message import MessageV0
from solders.transaction import SanitizeError, VersionedTransaction

from moorlog.dev.chain.errors import INVALID_PARAMS, RpcError

BinaryEncoding = Literal["base58", "base64"]

PACKET_BYTES = 1_232
V1_BYTES = 4_096
MAX_INSTRUCTIONS = 64
_V1_PREFIX = b"\x81"
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"


def to_base58(data: bytes) -> str:
    number, digits = int.from_bytes(data), []
    while number:
        number, digit = divmod(number, 58)
        digits.append(_BASE58[digit])
    return "1" * (len(data) - len(data.lstrip(b"\0"))) + "".join(reversed(digits))


def _from_base58(text: str) -> bytes:
    number = 0
    for character in text:
        number = number * 58 + _BASE58.index(character)
    zeros = len(text) - len(text.lstrip("1"))
    return bytes(zeros) + number.to_bytes((number.bit_length() + 7) // 8)


def decode(text: str, encoding: BinaryEncoding) -> bytes:
    if len(text) > 2 * V1_BYTES:
        raise RpcError(INVALID_PARAMS, f"{encoding} encoded data too large: {len(text)} bytes")
    try:
        return b64decode(text, validate=True) if encoding == "base64" else _from_base58(text)
    except ValueError:
        raise RpcError(INVALID_PARAMS, f"invalid {encoding} encoding") from None


def parse_transaction(wire: bytes, *, knows_v1: bool) -> VersionedTransaction:
    is_v1 = wire.startswith(_V1_PREFIX)
    limit = V1_BYTES if is_v1 and knows_v1 else PACKET_BYTES
    if len(wire) > limit:
        message = f"decoded VersionedTransaction too large: {len(wire)} bytes (max: {limit} bytes)"
        raise RpcError(INVALID_PARAMS, message)
    try:
        if is_v1 and not knows_v1:
            raise ValueError("io error: failed to fill whole buffer")
        transaction = VersionedTransaction.from_bytes(wire)
    except ValueError as error:
        message = f"failed to deserialize VersionedTransaction: {error}"
        raise RpcError(INVALID_PARAMS, message) from None
    if flaw := _find_flaw(transaction):
        raise RpcError(INVALID_PARAMS, f"invalid transaction: {flaw}")
    return transaction


def _find_flaw(transaction: VersionedTransaction) -> str | None:
    message = transaction.message
    unsanitary = "Transaction failed to sanitize accounts offsets correctly"
    try:
        transaction.sanitize()  # which holds v1 to its 64 accounts; more can't fit in a packet
    except SanitizeError:
        return unsanitary
    if len(message.instructions) > MAX_INSTRUCTIONS:
        return unsanitary
    if len(set(message.account_keys)) < len(message.account_keys):
        return "Account loaded twice"
    if isinstance(message, MessageV0) and message.address_table_lookups:
        return "Transaction loads an address table account that doesn't exist"
    return None
