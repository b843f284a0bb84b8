import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorlog.errors import InputError
from moorlog.proof import strict_json

TEXTS = st.text('"\\[{,:a', max_size=8)
VALUES = st.recursive(
    TEXTS | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


def count(value):
    """The keys and values inside it. An empty list or object counts as holding one."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return max(sum(1 + count(each) for each in value), 1) if isinstance(value, list) else 0


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(VALUES, max_size=3), st.integers(1, 20))
def test_the_limit_on_values_is_exact_whatever_the_strings_hold(value, piece):
    text = json.dumps(value)
    with patch.multiple(strict_json, MAX_VALUES=count(value), _PIECE=piece):
        assert strict_json.parse_input(text) == value
    with (
        patch.multiple(strict_json, MAX_VALUES=count(value) - 1, _PIECE=piece),
        pytest.raises(InputError, match="keys and values"),
    ):
        strict_json.parse_input(text)
