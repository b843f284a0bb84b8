"""JSON that means the same to every reader (I-JSON, RFC 7493)."""

import json
from collections import Counter
from typing import Any

from moorlog.errors import InputError

MAX_SAFE_INTEGER = 2**53 - 1
# Keys count too. The largest metadata holds about 32,000, and each may take 90 bytes once parsed.
MAX_VALUES = 100_000
_PIECE = 65_536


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
    if len(text) > MAX_VALUES and _has_too_many_values(text):
        raise InputError(f"the JSON holds more than {MAX_VALUES:,} keys and values")
    return _parse(_INPUT, text)


def _has_too_many_values(text: str) -> bool:
    """Without parsing: outside strings, one of `[{,:` stands before each key and each value."""
    if count_values(text) <= MAX_VALUES:  # even with the punctuation in its strings
        return False
    if "\\" in text:
        text = text.replace("\\\\", "").replace('\\"', "")
    values = quotes = 0
    for start in range(0, len(text), _PIECE):
        parts = text[start : start + _PIECE].split('"')
        values += count_values("".join(parts[quotes % 2 :: 2]))
        quotes += len(parts) - 1
        if values > MAX_VALUES:
            return True
    return False


def count_values(text: str) -> int:
    """About how many keys and values JSON holds. Punctuation in its strings counts too."""
    return sum(map(text.count, "[{,:"))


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
