"""RPC methods that read slots, accounts and history. `get_slot` answers `getSlot`."""

from collections.abc import Callable, Sized

import msgspec
from solders.hash import Hash
from solders.message import from_bytes_versioned
from solders.pubkey import Pubkey
from solders.signature import Signature
from solders.transaction import VersionedTransaction

from moorlog.dev.chain import errors, params, wire
from moorlog.dev.chain.budget import budget_of
from moorlog.dev.chain.disk import SKIPPED_SLOTS, Record
from moorlog.dev.chain.errors import RpcError
from moorlog.dev.chain.node import SLOTS_OF_FEE_HISTORY, Node
from moorlog.dev.chain.params import Config
from moorlog.dev.chain.runtime import SLOTS_PER_EPOCH
from moorlog.dev.chain.views import Json, account_view, encoded, status_view, transaction_view

MAX_ACCOUNTS = 100
MAX_SIGNATURES = 256
MAX_FEE_ACCOUNTS = 128


def slot_for(node: Node, config: Config) -> int:
    slot = node.slot_at(config.commitment)
    if slot < config.min_context_slot:
        message = "Minimum context slot has not been reached"
        raise RpcError(errors.MIN_CONTEXT_SLOT_NOT_REACHED, message, {"contextSlot": slot})
    return slot


def in_context(slot: int, value: object) -> Json:
    return {"context": {"slot": slot}, "value": value}


def blockhash_view(node: Node, slot: int) -> Json:
    last_valid = slot - SKIPPED_SLOTS + node.options.blockhash_window
    return {"blockhash": str(node.blockhash(slot)), "lastValidBlockHeight": last_valid}


class Reads:
    def __init__(self, node: Node) -> None:
        self._node = node

    def get_genesis_hash(self) -> str:
        return str(self._node.genesis_hash)

    def get_health(self) -> str:
        return "ok"

    def get_version(self) -> Json:
        release = "3.0.0" if self._node.options.v1 == "unknown" else "4.2.0"
        return {"solana-core": f"{release}-moorlog-local", "feature-set": 0}

    def get_slot(self, config: Config) -> int:
        return slot_for(self._node, config)

    def get_block_height(self, config: Config) -> int:
        return slot_for(self._node, config) - SKIPPED_SLOTS

    def get_epoch_info(self, config: Config) -> Json:
        slot = slot_for(self._node, config)
        return {
            "absoluteSlot": slot,
            "blockHeight": slot - SKIPPED_SLOTS,
            "epoch": slot // SLOTS_PER_EPOCH,
            "slotIndex": slot % SLOTS_PER_EPOCH,
            "slotsInEpoch": SLOTS_PER_EPOCH,
            "transactionCount": None,
        }

    def get_latest_blockhash(self, config: Config) -> Json:
        slot = slot_for(self._node, config)
        return in_context(slot, blockhash_view(self._node, slot))

    def is_blockhash_valid(self, blockhash: Hash, config: Config) -> Json:
        slot = slot_for(self._node, config)
        return in_context(slot, self._node.accepts(blockhash, slot))

    def get_balance(self, address: Pubkey, config: Config) -> Json:
        slot = slot_for(self._node, config)
        return in_context(slot, self._node.account(address, slot).lamports)

    def get_account_info(self, address: Pubkey, config: params.AccountConfig) -> Json:
        slot = slot_for(self._node, config)
        return in_context(slot, account_view(self._node.account(address, slot), config))

    def get_multiple_accounts(
        self, addresses: list[Pubkey], config: params.MultipleAccountsConfig
    ) -> Json:
        _check_length(addresses, MAX_ACCOUNTS)
        slot = slot_for(self._node, config)
        accounts = (self._node.account(address, slot) for address in addresses)
        return in_context(slot, [account_view(account, config) for account in accounts])

    def get_program_accounts(
        self, program_id: Pubkey, config: params.ProgramAccountsConfig
    ) -> Json | list[Json]:
        slot = slot_for(self._node, config)
        tests = [_compile(each) for each in config.filters]
        found = [
            {"pubkey": str(address), "account": account_view(account, config)}
            for address, account in self._node.ledger.accounts_of(program_id, slot)
            if all(test(account.data) for test in tests)
        ]
        return in_context(slot, found) if config.with_context else found

    def get_minimum_balance_for_rent_exemption(self, size: params.Unsigned, _: Config) -> int:
        if size > 10 * 1024 * 1024:
            raise RpcError(errors.INVALID_REQUEST, "Invalid request")
        return self._node.runtime.rent_exempt_minimum(size)

    def get_recent_prioritization_fees(self, addresses: list[Pubkey] | None) -> list[Json]:
        _check_length(addresses or (), MAX_FEE_ACCOUNTS)
        prices = dict(self._node.lowest_prices)
        slots = range(self._node.slot - SLOTS_OF_FEE_HISTORY, self._node.slot)
        return [{"slot": slot, "prioritizationFee": prices.get(slot, 0)} for slot in slots]

    def get_fee_for_message(self, text: str, config: Config) -> Json:
        slot = slot_for(self._node, config)
        try:
            message = from_bytes_versioned(wire.decode(text, "base64"))
            fee = budget_of(message).fee
        except (ValueError, IndexError) as error:
            raise RpcError(errors.INVALID_PARAMS, f"invalid message: {error}") from None
        return in_context(slot, fee if self._node.accepts(message.recent_blockhash, slot) else None)

    def get_signature_statuses(
        self, signatures: list[Signature], config: params.StatusConfig
    ) -> Json:
        _check_length(signatures, MAX_SIGNATURES)
        slot = self._node.slot
        # A validator's status cache spans 300 slots: twice the life of a blockhash.
        oldest = min(
            slot - 2 * self._node.options.blockhash_window, self._node.slot_at("finalized")
        )
        records = (self._node.ledger.record(signature, slot) for signature in signatures)
        statuses = [
            self._status(record)
            if record and (record.slot > oldest or config.search_transaction_history)
            else None
            for record in records
        ]
        return in_context(slot, statuses)

    def get_signatures_for_address(
        self, address: Pubkey, config: params.SignaturesConfig
    ) -> list[Json]:
        slot = self._history_slot(config)
        ledger = self._node.ledger
        start, stop = 0, ledger.last_position + 1
        if config.before:
            before = ledger.record(config.before, slot)
            stop = before.position if before else 0
        if config.until and (until := ledger.record(config.until, slot)):
            start = until.position + 1
        return [
            {
                "signature": str(record.signature),
                "slot": record.slot,
                "err": record.error,
                "memo": None,
                "blockTime": record.unix_time,
                "confirmationStatus": self._node.commitment_of(record.slot),
            }
            for record in ledger.records_of(address, slot, range(start, stop), config.limit)
        ]

    def get_transaction(
        self, signature: Signature, config: params.TransactionConfig
    ) -> Json | None:
        record = self._node.ledger.record(signature, self._history_slot(config))
        if record is None:
            return None
        transaction = VersionedTransaction.from_bytes(record.wire)
        version, supported = transaction.version(), config.max_supported_transaction_version
        if isinstance(version, int) and (supported is None or version > supported):
            raise RpcError(
                errors.UNSUPPORTED_VERSION,
                f"Transaction version ({version}) is not supported by the requesting client. "
                "Please try the request again with the following configuration parameter: "
                f'"maxSupportedTransactionVersion": {version}',
            )
        view: Json = {
            "slot": record.slot,
            "blockTime": record.unix_time,
            "meta": msgspec.Raw(record.meta),
            "transaction": transaction_view(transaction)
            if config.encoding == "json"
            else encoded(record.wire, config.encoding),
        }
        if supported is not None:
            view["version"] = version if isinstance(version, int) else "legacy"
        return view

    def _status(self, record: Record) -> Json:
        commitment = self._node.commitment_of(record.slot)
        return status_view(record.error) | {
            "slot": record.slot,
            "confirmations": None if commitment == "finalized" else self._node.slot - record.slot,
            "confirmationStatus": commitment,
        }

    def _history_slot(self, config: Config) -> int:
        if config.commitment == "processed":
            message = "Method does not support commitment below `confirmed`"
            raise RpcError(errors.INVALID_PARAMS, message)
        return slot_for(self._node, config)


def _check_length(inputs: Sized, limit: int) -> None:
    if len(inputs) > limit:
        raise RpcError(errors.INVALID_PARAMS, f"Too many inputs provided; max {limit}")


def _compile(rule: params.Filter) -> Callable[[bytes], bool]:
    if rule.memcmp is None:
        return lambda data: len(data) == rule.data_size
    offset, given = rule.memcmp.offset, rule.memcmp.bytes
    encoding: wire.BinaryEncoding = "base64" if rule.memcmp.encoding == "base64" else "base58"
    wanted = wire.decode(given, encoding) if isinstance(given, str) else bytes(given)
    return lambda data: data.startswith(wanted, offset)
