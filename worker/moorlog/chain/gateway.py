"""Every question that Moorlog asks a cluster. No other module names an RPC method."""

import math
import time
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar

import msgspec
from solders.hash import Hash
from solders.pubkey import Pubkey
from solders.transaction import VersionedTransaction

from moorlog.chain.errors import ChainError, NoAnswerError, RefusedError
from moorlog.chain.transport import Request, Transport

if TYPE_CHECKING:
    from moorlog.settings import NodeSettings

T = TypeVar("T")
Commitment = Literal["confirmed", "finalized"]

_ACCOUNTS_PER_REQUEST = 100
_STATUSES_PER_REQUEST = 256
_SIGNATURES_PER_REQUEST = 1000
# A provider's plan may allow fewer keys in a request than a node does. These sizes are tried.
_PLAN_CAPS = (100, 50, 20, 10, 5, 2, 1)
_CAP_LIFETIME = 3600


class _Wire(msgspec.Struct, frozen=True, rename="camel"):
    """solders' own response types panic on errors that real nodes send, so these are ours."""


class _Context(_Wire, frozen=True):
    slot: int


class _AtSlot(_Wire, Generic[T], frozen=True):
    context: _Context
    value: T


class Account(_Wire, frozen=True):
    lamports: int
    owner: str
    encoded: tuple[bytes, str] = msgspec.field(name="data")

    @property
    def data(self) -> bytes:
        return self.encoded[0]


class _ListedAccount(_Wire, frozen=True):
    pubkey: str
    account: Account


class Blockhash(_Wire, frozen=True):
    blockhash: str
    last_valid_block_height: int

    @property
    def hash(self) -> Hash:
        return Hash.from_string(self.blockhash)


class Position(_Wire, frozen=True):
    absolute_slot: int
    block_height: int


class Status(_Wire, frozen=True):
    slot: int
    err: Any = None
    confirmation_status: str | None = None


class SignatureRecord(_Wire, frozen=True):
    signature: str
    slot: int
    err: Any = None


class _Fee(_Wire, frozen=True):
    prioritization_fee: int


class _Loaded(_Wire, frozen=True):
    writable: list[str] = []
    readonly: list[str] = []


class _Meta(_Wire, frozen=True):
    err: Any
    loaded_addresses: _Loaded | None = None


class _Transaction(_Wire, frozen=True):
    slot: int
    transaction: tuple[bytes, str]
    meta: _Meta
    block_time: int | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """One top-level instruction of a transaction that ran."""

    program_id: Pubkey
    accounts: list[Pubkey]
    data: bytes


@dataclass(frozen=True, slots=True)
class Landed:
    slot: int
    succeeded: bool
    calls: list[Call]
    block_time: int | None = None


class Gateway:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._call = transport.call
        self.expect_cluster = transport.expect_cluster
        self._caps: dict[str, tuple[int, float]] = {}  # for each method: how many, and until when

    @classmethod
    def at(cls, url: str) -> Self:
        return cls(Transport([url]))

    @classmethod
    def of(cls, settings: "NodeSettings", longest_wait: float = math.inf, **options: Any) -> Self:
        """`options` are the transport's."""
        timeout = min(settings.rpc_timeout, longest_wait)
        return cls(Transport(settings.rpc_url, timeout=timeout, **options))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    @property
    def expected_cluster(self) -> str | None:
        return self._transport.cluster

    def genesis_hash(self) -> str:
        return str(self._call("getGenesisHash", [], str))

    def position(self, commitment: Commitment) -> Position:
        position: Position = self._call("getEpochInfo", [{"commitment": commitment}], Position)
        return position

    def latest_blockhash(self, min_slot: int = 0) -> Blockhash:
        config = _config("confirmed", min_slot)
        latest: _AtSlot[Blockhash] = self._call("getLatestBlockhash", [config], _AtSlot[Blockhash])
        return latest.value

    def rent(self, size: int) -> int:
        """The lamports that keep an account of this size alive."""
        return int(self._call("getMinimumBalanceForRentExemption", [size], int))

    def lowest_prices(self) -> list[int]:
        """For each recent block, the lowest price in it, in micro-lamports a compute unit."""
        fees = self._call("getRecentPrioritizationFees", [[]], list[_Fee])
        return [fee.prioritization_fee for fee in fees]

    def accounts(
        self,
        addresses: Sequence[Pubkey],
        commitment: Commitment,
        min_slot: int = 0,
        *,
        first_bytes: int | None = None,
    ) -> list[Account | None]:
        config = _config(commitment, min_slot) | {"encoding": "base64"}
        if first_bytes is not None:
            config["dataSlice"] = {"offset": 0, "length": first_bytes}
        return self._each(
            "getMultipleAccounts", addresses, _ACCOUNTS_PER_REQUEST, config, Account, min_slot
        )

    def program_accounts(
        self, program_id: Pubkey, commitment: Commitment, *, offset: int, holding: bytes
    ) -> list[Account]:
        """The program's accounts whose data has the bytes `holding` at `offset`."""
        match = {"offset": offset, "bytes": b64encode(holding).decode(), "encoding": "base64"}
        config = {"commitment": commitment, "encoding": "base64", "filters": [{"memcmp": match}]}
        listed = self._call("getProgramAccounts", [str(program_id), config], list[_ListedAccount])
        return [each.account for each in listed]

    def statuses(self, signatures: Sequence[str], *, history: bool = False) -> list[Status | None]:
        config = {"searchTransactionHistory": history}
        return self._each("getSignatureStatuses", signatures, _STATUSES_PER_REQUEST, config, Status)

    def signatures_for(
        self, address: Pubkey, commitment: Commitment, min_slot: int = 0
    ) -> Iterator[SignatureRecord]:
        """The transactions that touched an account, newest first, as far as the node remembers."""
        config = _config(commitment, min_slot) | {"limit": _SIGNATURES_PER_REQUEST}
        while True:
            params = [str(address), config]
            page = self._call("getSignaturesForAddress", params, list[SignatureRecord])
            yield from page
            if len(page) < _SIGNATURES_PER_REQUEST:
                return
            config = config | {"before": page[-1].signature}

    def transaction(self, signature: str, commitment: Commitment) -> Landed | None:
        config = _config(commitment) | {"encoding": "base64", "maxSupportedTransactionVersion": 1}
        found = self._call("getTransaction", [signature, config], _Transaction | None)
        if found is None:
            return None
        try:
            message = VersionedTransaction.from_bytes(found.transaction[0]).message
            loaded = found.meta.loaded_addresses or _Loaded()
            keys = [
                *message.account_keys,
                *map(Pubkey.from_string, loaded.writable + loaded.readonly),
            ]
            calls = [
                Call(keys[each.program_id_index], [keys[at] for at in each.accounts], each.data)
                for each in message.instructions
            ]
        except (ValueError, IndexError):
            raise NoAnswerError("the RPC node garbled a transaction", "garbled") from None
        return Landed(found.slot, found.meta.err is None, calls, found.block_time)

    def send(self, transaction: bytes, min_slot: int = 0) -> None:
        """Broadcast. The node tries the transaction first, so one that must fail costs no fee."""
        self._call("sendTransaction", _to_send(transaction, min_slot), str)

    def send_each(
        self, transactions: Sequence[bytes], min_slot: int = 0
    ) -> list[ChainError | None]:
        """`send`, a few at a time. Returns the error of each that no node has clearly taken."""
        sends = [Request("sendTransaction", _to_send(each, min_slot), str) for each in transactions]
        outcomes = self._transport.call_each(sends)
        return [each if isinstance(each, ChainError) else None for each in outcomes]

    def _each(
        self,
        method: str,
        keys: Sequence[object],
        limit: int,
        config: dict[str, Any],
        shape: type[T],
        min_slot: int = 0,
    ) -> list[T | None]:
        """Look up many keys, in as few requests as the method and the provider allow."""
        answer_shape = _AtSlot[list[shape | None]]  # type: ignore[valid-type]

        def request(page: Sequence[object]) -> Request:
            check = partial(_check_page, method, len(page), min_slot)
            return Request(method, [list(map(str, page)), config], answer_shape, check)

        cap, until = self._caps.get(method, (limit, 0))
        allowed = size = cap if time.monotonic() < until else limit
        values: list[T | None] = []
        while rest := keys[len(values) :]:
            pages = [rest[start : start + size] for start in range(0, len(rest), size)]
            if size < allowed:
                del pages[1:]  # one request shows whether this size is allowed
            answers = self._transport.call_each(list(map(request, pages)))
            for page, answer in zip(pages, answers, strict=True):
                if isinstance(answer, RefusedError) and answer.may_be_size and len(page) > 1:
                    size = next(cap for cap in _PLAN_CAPS if cap < len(page))
                    break
                if isinstance(answer, ChainError):
                    raise answer
                values += answer.value
                if size < allowed:
                    allowed, self._caps[method] = size, (size, time.monotonic() + _CAP_LIFETIME)
        return values


def _to_send(transaction: bytes, min_slot: int) -> list[Any]:
    config = {"encoding": "base64", "preflightCommitment": "confirmed"}
    lag_guard = {"minContextSlot": min_slot} if min_slot else {}
    return [b64encode(transaction).decode(), config | lag_guard]


def _check_page(method: str, length: int, min_slot: int, answer: _AtSlot[list[Any]]) -> None:
    if len(answer.value) != length:
        raise NoAnswerError(f"the RPC node garbled its {method} answer", "garbled")
    if answer.context.slot < min_slot:  # caches in front of a node ignore minContextSlot
        raise NoAnswerError(f"the RPC node has not reached slot {min_slot}", "lagging")


def _config(commitment: Commitment, min_slot: int = 0) -> dict[str, Any]:
    return {"commitment": commitment} | ({"minContextSlot": min_slot} if min_slot else {})
