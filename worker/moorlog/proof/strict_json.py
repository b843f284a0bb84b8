"""JSON that means the same to every reader (I-JSON, RFC 7493)."""

import json
from collections import Counter
from typing import Any

from moorlog.errors import InputError

MAX_SAFE_INTEGER = 2**53 - 1


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {key[:40]!r} appears twice in one object")
    return members


def _as_double(digits: str) -> int | float:
    number = float(digits)
    return int(digits) if abs(number) <= MAX_SAFE_INTEGER else number


_INPUT = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys)
_STORED = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys, parse_int=_as_double)


def parse_input(text: str) -> Any:
    """Read new input. Integers stay exact, so that one too large can be refused, not rounded."""
    return _parse(_INPUT, text)


def parse_stored(text: str) -> Any:
    """Read what was hashed before. JSONB and JavaScript spell the double 1e20 as an integer."""
    return _parse(_STORED, text)


def _parse(decoder: json.JSONDecoder, text: str) -> Any:
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg} (character {error.pos + 1})") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except ValueError:
        raise InputError("the JSON holds an integer with too many digits") from None
