"""The configuration objects of RPC methods, with a validator's defaults."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from solders.pubkey import Pubkey
from solders.signature import Signature

from moorlog.dev.chain.wire import BinaryEncoding

Commitment = Literal["processed", "confirmed", "finalized"]
AccountEncoding = Literal["binary", "base58", "base64", "jsonParsed"]
Unsigned = Annotated[int, Meta(ge=0, le=2**62)]


class _Object(Struct, frozen=True, rename="camel"):
    pass


class Config(_Object, frozen=True):
    commitment: Commitment = "finalized"
    min_context_slot: Unsigned = 0


class DataSlice(_Object, frozen=True):
    offset: Unsigned
    length: Unsigned


class AccountConfig(Config, frozen=True):
    encoding: AccountEncoding = "binary"
    data_slice: DataSlice | None = None


class MultipleAccountsConfig(AccountConfig, frozen=True):
    encoding: AccountEncoding = "base64"


class Memcmp(_Object, frozen=True):
    offset: Unsigned
    bytes: str | list[Annotated[int, Meta(ge=0, le=255)]]
    encoding: BinaryEncoding | Literal["bytes"] = "base58"


class Filter(_Object, frozen=True, forbid_unknown_fields=True):
    data_size: Unsigned | None = None
    memcmp: Memcmp | None = None


class ProgramAccountsConfig(AccountConfig, frozen=True):
    filters: Annotated[tuple[Filter, ...], Meta(max_length=4)] = ()
    with_context: bool = False


class SendConfig(_Object, frozen=True):
    encoding: BinaryEncoding = "base58"
    skip_preflight: bool = False
    preflight_commitment: Commitment = "finalized"
    min_context_slot: Unsigned = 0


class SimulatedAccounts(_Object, frozen=True):
    addresses: tuple[Pubkey, ...]


class SimulateConfig(Config, frozen=True):
    encoding: BinaryEncoding = "base58"
    sig_verify: bool = False
    replace_recent_blockhash: bool = False
    accounts: SimulatedAccounts | None = None


class StatusConfig(_Object, frozen=True):
    search_transaction_history: bool = False


class SignaturesConfig(Config, frozen=True):
    before: Signature | None = None
    until: Signature | None = None
    limit: Annotated[int, Meta(ge=1, le=1_000)] = 1_000


class TransactionConfig(Config, frozen=True):
    encoding: BinaryEncoding | Literal["json"] = "json"
    max_supported_transaction_version: Unsigned | None = None
