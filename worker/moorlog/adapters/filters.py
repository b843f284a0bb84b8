"""LangGraph's filters on an item's value.

Unlike recall's `where`, they reach into nested objects, and take an absent member as None.
"""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from moorlog.errors import InputError

Test = Callable[[Any], bool]

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ", ".join(["$eq", "$ne", *_ORDERINGS])


def compile_filter(wanted: Mapping[str, Any]) -> Test:
    """A wrong filter is refused here, so even when there is no item to try it on."""
    if not isinstance(wanted, Mapping) or _has_operator(wanted):
        raise InputError("filter takes the names of members, each with a value or with operators")
    return _matching(wanted)


def _matching(wanted: object) -> Test:
    if isinstance(wanted, Mapping) and _has_operator(wanted):
        conditions = [_condition(name, operand) for name, operand in wanted.items()]
        return lambda value: all(holds(value) for holds in conditions)
    if isinstance(wanted, Mapping):
        members = [(name, _matching(each)) for name, each in wanted.items()]
        return lambda value: (
            isinstance(value, dict) and all(test(value.get(name)) for name, test in members)
        )
    if isinstance(wanted, list | tuple):
        tests = list(map(_matching, wanted))
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(each) for test, each in zip(tests, value, strict=True))
        )
    return lambda value: bool(value == wanted)


def _has_operator(wanted: Mapping[Any, Any]) -> bool:
    return any(str(name).startswith("$") for name in wanted)


def _condition(name: str, operand: object) -> Test:
    if name in ("$eq", "$ne"):
        return lambda value: bool(value == operand) == (name == "$eq")
    if (holds := _ORDERINGS.get(name)) is None:
        raise InputError(f"filter takes only these operators: {_OPERATORS}")
    if not isinstance(operand, str | int | float):
        raise InputError(f"filter: {name} takes a number or a string")
    return lambda value: _is_ordered(holds, value, operand)


def _is_ordered(holds: Callable[[Any, Any], Any], value: Any, operand: str | float) -> bool:
    """Text that spells a number counts as one, as in `InMemoryStore`. Dates compare as text."""
    with suppress(TypeError, ValueError):
        return bool(holds(_as_number(value), _as_number(operand)))
    return isinstance(value, str) and isinstance(operand, str) and holds(value, operand)


def _as_number(value: Any) -> float:
    return value if isinstance(value, int) else float(value)  # a float would round a large integer
