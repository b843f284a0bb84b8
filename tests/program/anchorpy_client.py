"""Runs in anchorpy's own environment, and knows the program only from its IDL.

Reads one JSON request, and prints one JSON answer. Bytes are hex, and keys base58.
"""

import json
import sys
from pathlib import Path

from anchorpy import Context, Idl, Program, Provider
from solders.pubkey import Pubkey


def build_commit(program, accounts, old_count, new_count, new_root, proof):
    instruction = program.instruction["commit"](
        old_count,
        new_count,
        list(bytes.fromhex(new_root)),
        [list(bytes.fromhex(each)) for each in proof],
        ctx=Context(accounts={name: Pubkey.from_string(key) for name, key in accounts.items()}),
    )
    return json.loads(instruction.to_json())


def decode_account(program, data):
    account = program.coder.accounts.decode(bytes.fromhex(data))
    return vars(account) | {"merkle_root": bytes(account.merkle_root).hex()}


if __name__ == "__main__":
    idl, program_id, action = sys.argv[1:]
    # The provider is required, and never used: this client sends nothing.
    provider = Provider(connection=None, wallet=None)
    program = Program(
        Idl.from_json(Path(idl).read_text()), Pubkey.from_string(program_id), provider
    )
    act = {"build_commit": build_commit, "decode_account": decode_account}[action]
    print(json.dumps(act(program, **json.load(sys.stdin)), default=str))
