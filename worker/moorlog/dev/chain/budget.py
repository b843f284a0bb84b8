"""What a message asks to spend, and what it pays for that."""

from dataclasses import dataclass

from solders.compute_budget import ID as COMPUTE_BUDGET
from solders.message import MessageV1, VersionedMessage
from solders.system_program import ID as SYSTEM_PROGRAM

LAMPORTS_PER_SIGNATURE = 5_000
MAX_COMPUTE_UNITS = 1_400_000
MAX_LOADED_BYTES = 64 * 1024 * 1024
DEFAULT_HEAP_BYTES = 32 * 1024
_UNITS_PER_BUILTIN_CALL = 3_000
_UNITS_PER_PROGRAM_CALL = 200_000

# The first byte of each instruction of the compute budget program.
_HEAP, _UNIT_LIMIT, _UNIT_PRICE, _LOADED_LIMIT = b"\x01", b"\x02", b"\x03", b"\x04"


@dataclass(frozen=True, slots=True)
class Budget:
    compute_units: int
    loaded_bytes: int
    heap_bytes: int
    base_fee: int
    priority_fee: int

    @property
    def fee(self) -> int:
        return self.base_fee + self.priority_fee

    @property
    def unit_price(self) -> int:
        """Micro-lamports for each compute unit."""
        return self.priority_fee * 1_000_000 // max(self.compute_units, 1)


def budget_of(message: VersionedMessage) -> Budget:
    if not isinstance(message, MessageV1):
        return budget_from_instructions(message)
    config = message.config
    return Budget(
        compute_units=min(config.compute_unit_limit or 0, MAX_COMPUTE_UNITS),
        loaded_bytes=min(config.loaded_accounts_data_size_limit or 0, MAX_LOADED_BYTES),
        heap_bytes=config.heap_size or DEFAULT_HEAP_BYTES,
        base_fee=_base_fee(message),
        priority_fee=config.priority_fee or 0,
    )


def budget_from_instructions(message: VersionedMessage) -> Budget:
    """The rule for legacy and v0 messages. LiteSVM refuses malformed requests itself."""
    keys = message.account_keys
    asked: dict[bytes, int] = {}
    default_units = 0
    for instruction in message.instructions:
        program = keys[instruction.program_id_index]
        builtin = program in (COMPUTE_BUDGET, SYSTEM_PROGRAM)
        default_units += _UNITS_PER_BUILTIN_CALL if builtin else _UNITS_PER_PROGRAM_CALL
        if program == COMPUTE_BUDGET:
            kind, value = instruction.data[:1], instruction.data[1:]
            asked[kind] = int.from_bytes(value[: 8 if kind == _UNIT_PRICE else 4], "little")
    units = min(asked.get(_UNIT_LIMIT, default_units), MAX_COMPUTE_UNITS)
    return Budget(
        compute_units=units,
        loaded_bytes=min(asked.get(_LOADED_LIMIT, MAX_LOADED_BYTES), MAX_LOADED_BYTES),
        heap_bytes=asked.get(_HEAP, DEFAULT_HEAP_BYTES),
        base_fee=_base_fee(message),
        priority_fee=-(-units * asked.get(_UNIT_PRICE, 0) // 1_000_000),
    )


def _base_fee(message: VersionedMessage) -> int:
    return LAMPORTS_PER_SIGNATURE * message.header.num_required_signatures
