"""Accounts, outcomes and transactions in the JSON that a validator gives them."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import msgspec
from solders.account import Account
from solders.instruction import CompiledInstruction
from solders.message import MessageV0, MessageV1
from solders.pubkey import Pubkey
from solders.transaction import VersionedTransaction

from moorlog.dev.chain.errors import INVALID_REQUEST, RpcError, TransactionError
from moorlog.dev.chain.params import AccountConfig
from moorlog.dev.chain.runtime import Outcome
from moorlog.dev.chain.wire import to_base58

Json = dict[str, Any]

_RENT_EXEMPT_EPOCH = 2**64 - 1
_MAX_BASE58_BYTES = 128


def encoded(data: bytes, encoding: str) -> str | list[str]:
    if encoding == "binary":
        return to_base58(data)
    if encoding == "base58":
        return [to_base58(data), "base58"]
    return [b64encode(data).decode(), "base64"]


def account_view(account: Account, config: AccountConfig) -> Json | None:
    if account.lamports == 0:
        return None
    whole = data = account.data
    if config.data_slice:
        data = whole[config.data_slice.offset :][: config.data_slice.length]
    if config.encoding in ("binary", "base58") and len(data) > _MAX_BASE58_BYTES:
        message = "Encoded binary (base 58) data should be less than 128 bytes"
        raise RpcError(INVALID_REQUEST, f"{message}, please use Base64 encoding.")
    return {
        "lamports": account.lamports,
        "data": encoded(data, config.encoding),
        "owner": str(account.owner),
        "executable": account.executable,
        "rentEpoch": _RENT_EXEMPT_EPOCH,
        "space": len(whole),
    }


def status_view(error: TransactionError | None) -> Json:
    return {"err": error, "status": {"Err": error} if error else {"Ok": None}}


def simulation_view(outcome: Outcome) -> Json:
    return {
        "err": outcome.error,
        "logs": outcome.logs,
        "accounts": None,
        "unitsConsumed": outcome.compute_units,
        "loadedAccountsDataSize": outcome.loaded_bytes,
        "fee": outcome.fee or None,
        "returnData": None,
        "innerInstructions": None,
        "replacementBlockhash": None,
    }


def meta_json(before: Mapping[Pubkey, Account], outcome: Outcome) -> bytes:
    inner_instructions = [
        {
            "index": index,
            "instructions": [_instruction_view(i.instruction(), i.stack_height()) for i in calls],
        }
        for index, calls in enumerate(outcome.inner_instructions)
        if calls
    ]
    meta = status_view(outcome.error) | {
        "fee": outcome.fee,
        "preBalances": [account.lamports for account in before.values()],
        "postBalances": [outcome.writes.get(key, old).lamports for key, old in before.items()],
        "innerInstructions": inner_instructions,
        "logMessages": outcome.logs,
        "preTokenBalances": [],
        "postTokenBalances": [],
        "rewards": [],
        "loadedAddresses": {"writable": [], "readonly": []},
        "computeUnitsConsumed": outcome.compute_units,
    }
    return msgspec.json.encode(meta)


def transaction_view(transaction: VersionedTransaction) -> Json:
    message = transaction.message
    view: Json = {
        "header": msgspec.json.decode(message.header.to_json()),
        "accountKeys": [str(key) for key in message.account_keys],
        "recentBlockhash": str(message.recent_blockhash),
        "instructions": [_instruction_view(each, 1) for each in message.instructions],
    }
    if isinstance(message, MessageV0):
        view["addressTableLookups"] = []
    if isinstance(message, MessageV1):
        view["transactionConfig"] = msgspec.json.decode(message.config.to_json())
    return {"signatures": [str(each) for each in transaction.signatures], "message": view}


def _instruction_view(instruction: CompiledInstruction, stack_height: int | None) -> Json:
    return {
        "programIdIndex": instruction.program_id_index,
        "accounts": list(instruction.accounts),
        "data": to_base58(instruction.data),
        "stackHeight": stack_height,
    }
