"""The build of the program that travels in the package."""

import json
from importlib.resources import files
from typing import Any

from solders.pubkey import Pubkey


def shipped_program() -> bytes:
    return files("moorlog.program").joinpath("commitment.so").read_bytes()


def shipped_idl() -> Any:
    return json.loads(files("moorlog.program").joinpath("commitment.json").read_bytes())


def shipped_program_id() -> Pubkey:
    return Pubkey.from_string(shipped_idl()["address"])
