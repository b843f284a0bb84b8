"""Hypothesis strategies for every memory that Moorlog accepts."""

from hypothesis import strategies as st

_labels = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
_scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | _labels
)
_values = st.recursive(
    _scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_labels, inner, max_size=3),
    max_leaves=8,
)

contents = st.text(st.characters(codec="utf-8"), min_size=1)
metadatas = st.dictionaries(_labels, _values, max_size=4)
