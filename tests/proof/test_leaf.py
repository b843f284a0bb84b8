import json
from hashlib import sha256
from pathlib import Path

import pytest
import rfc8785
from hypothesis import given, settings

from moorlog.errors import InputError
from moorlog.proof import leaf
from moorlog.proof.strict_json import parse_input, parse_stored
from moorlog.proof.tree import root_of
from tests.support.shared import SHARED, needs_shared
from tests.support.strategies import contents, metadatas


def nested(depth):
    return {"a": nested(depth - 1)} if depth > 1 else {}


def test_the_worked_examples():
    leaves = []
    for example in json.loads((Path(__file__).parent / "leaf.json").read_text("utf-8")):
        checked = leaf.draft(example["content"], example["metadata"])
        leaves.append(checked.leaf(bytes.fromhex(example["salt"])))
        assert leaves[-1].hex() == example["leaf"]
        assert root_of(leaves).hex() == example["rootSoFar"]


@needs_shared
def test_canonical_form_agrees_with_the_published_vectors():
    inputs = sorted((SHARED / "vectors" / "rfc8785" / "input").iterdir())
    assert inputs
    for path in inputs:
        wanted = (path.parents[1] / "output" / path.name).read_bytes()
        assert leaf.canonical(parse_stored(path.read_text("utf-8"))) == wanted


@settings(derandomize=True, deadline=None, max_examples=150)
@given(contents, metadatas)
def test_a_leaf_is_the_hash_of_the_whole_canonical_object(content, metadata):
    whole = {"content": content, "metadata": metadata, "salt": "07" * 16, "v": 1}
    wanted = sha256(b"\0" + rfc8785.dumps(whole)).digest()
    assert leaf.draft(content, metadata).leaf(b"\7" * 16) == wanted


def test_every_character_is_spelt_as_the_rfc_spells_it():
    every = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF)
    keys = dict.fromkeys(every[:128][::-1], True)
    for metadata in ({"text": every}, keys, {"\U0001f600": 1, "\ufb33": 2}):
        assert leaf.canonical(metadata) == rfc8785.dumps(metadata)
    whole = rfc8785.dumps({"content": every, "metadata": {}, "salt": "", "v": 1})
    assert leaf.hash_leaf(every, {}, b"") == sha256(b"\0" + whole).digest()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(metadatas)
def test_stored_metadata_has_the_canonical_form_that_it_was_written_with(metadata):
    assert leaf.canonical_of_jsonb(json.dumps(metadata)) == rfc8785.dumps(metadata)


@pytest.mark.parametrize(
    ("content", "metadata", "cause"),
    [
        ("", None, "non-empty string"),
        (7, None, "non-empty string"),
        ("\ud800", None, "content holds a lone surrogate"),
        pytest.param("é" * (leaf.MAX_CONTENT_BYTES // 2 + 1), None, "limit", id="long"),
        ("x", [], "must be a JSON object"),
        ("x", {"a": "\0"}, "NUL"),
        ("x", {"\0": 1}, "NUL"),
        ("x", {"a": ["\udfff"]}, "metadata holds a lone surrogate"),
        ("x", {"a": float("nan")}, "NaN"),
        ("x", {"a": float("inf")}, "too large"),
        ("x", {"a": 2**53}, "integer beyond"),
        ("x", {"a": -(2**53)}, "integer beyond"),
        ("x", {1: 2}, "keys must be strings"),
        ("x", {"a": b"bytes"}, "not JSON"),
        ("x", {"a": "x" * leaf.MAX_METADATA_BYTES}, "limit"),
        ("x", nested(leaf.MAX_METADATA_DEPTH + 1), "nested"),
        ("x", {"supersedes": "a" * 64}, "list of memory ids"),
        ("x", {"supersedes": ["nope"]}, "list of memory ids"),
    ],
)
def test_what_could_not_be_read_back_is_refused(content, metadata, cause):
    with pytest.raises(InputError, match=cause):
        leaf.draft(content, metadata)


def test_the_limits_themselves_are_allowed():
    assert leaf.draft("x" * leaf.MAX_CONTENT_BYTES).metadata == b"{}"
    assert leaf.draft("x", nested(leaf.MAX_METADATA_DEPTH)).metadata.count(b"{") == 32
    assert leaf.draft("\0", {"n": 2**53 - 1}).metadata == b'{"n":9007199254740991}'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1, "a": 2}', "appears twice"),
        ("{'a': 1}", "not valid JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("9" * 5_000, "too many digits", id="long"),
    ],
)
def test_json_that_readers_would_disagree_on_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_input(text)
