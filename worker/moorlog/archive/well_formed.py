"""Whether Postgres could take what an unsigned object holds. Its types alone do not ensure that."""

import json
from datetime import datetime

import msgspec

from moorlog.archive import formats
from moorlog.crypto.keys import IV_SIZE
from moorlog.proof.tree import HASH_SIZE


def is_well_formed(value: object) -> bool:
    match value:
        case formats.Row() if not 0 <= value.leaf_index < 2**62:
            return False
        case formats.Batch() if not 0 <= value.from_count < value.to_count:
            return False
        case formats.Memory() if not _is_memory(value):
            return False
        case msgspec.Struct():
            return all(map(is_well_formed, msgspec.structs.astuple(value)))
        case list():
            return all(map(is_well_formed, value))
        case dict():
            return is_well_formed([*value, *value.values()])
        case str():
            return "\0" not in value
        case int():
            return -(2**63) <= value < 2**63
        case datetime():
            return value.tzinfo is not None
    return True


def _is_memory(memory: formats.Memory) -> bool:
    if (len(memory.leaf_hash), len(memory.iv)) != (HASH_SIZE, IV_SIZE):
        return False
    if memory.version != 1:
        return memory.version == 2
    try:
        return is_well_formed(json.loads(memory.metadata.decode(), parse_int=float))
    except (ValueError, RecursionError):
        return False
