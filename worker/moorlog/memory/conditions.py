"""Conditions on metadata, such as `{"stars": {"$gte": 4}, "tags": {"$contains": "work"}}`."""

import operator
from collections.abc import Callable
from typing import Any

from moorlog.errors import InputError
from moorlog.proof.leaf import Metadata, canonical, checked_canonical

MAX_MEMBERS = 100

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ", ".join(["$eq", "$ne", *_ORDERINGS, "$in", "$contains"])
# The value of a member that a memory lacks. It equals nothing, not even null.
_ABSENT = object()

_Test = Callable[[Any], bool]


class Where:
    """Passes metadata that meets every condition. One that could never be met is refused."""

    def __init__(self, conditions: Metadata) -> None:
        if len(conditions) > MAX_MEMBERS:
            raise InputError(f"where may name up to {MAX_MEMBERS} members")
        try:
            checked_canonical(conditions)
        except InputError as error:
            raise InputError(f"where has the limits of metadata, and {error}") from None
        if has_operator(conditions):
            raise InputError("where takes the names of members, each with its own operators")
        self._tests = [
            (member, _test(name, operand))
            for member, wanted in conditions.items()
            for name, operand in (wanted if has_operator(wanted) else {"$eq": wanted}).items()
        ]

    def __bool__(self) -> bool:
        return bool(self._tests)

    def passes(self, metadata: Metadata) -> bool:
        return all(test(metadata.get(member, _ABSENT)) for member, test in self._tests)


def has_operator(value: object) -> bool:
    return isinstance(value, dict) and any(name.startswith("$") for name in value)


def spell(value: object) -> bytes | None:
    """Values are compared as canonical JSON, since to Python `True` equals 1."""
    return None if value is _ABSENT else canonical({"": value})


def _test(name: str, operand: Any) -> _Test:
    spelled = spell(operand)
    match name, operand:
        case "$eq", _:
            return lambda value: spell(value) == spelled
        case "$ne", _:
            return lambda value: spell(value) != spelled
        case "$contains", _:
            return lambda value: isinstance(value, list) and spelled in map(spell, value)
        case "$in", list():
            allowed = set(map(spell, operand))
            return lambda value: spell(value) in allowed
        case "$in", _:
            raise InputError("where: $in takes a list")
    if (holds := _ORDERINGS.get(name)) is None:
        raise InputError(f"where takes only these operators: {_OPERATORS}")
    kinds = (str,) if isinstance(operand, str) else (int, float)
    if type(operand) not in kinds:
        raise InputError(f"where: {name} takes a number or a string")
    return lambda value: type(value) in kinds and holds(value, operand)
