"""Listing, recalling and proving."""

import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorlog.crypto.hashes import user_id_of
from moorlog.memory import reading, selecting, writing
from moorlog.proof import tree
from moorlog.proof.bundle import Bundle
from moorlog.proof.leaf import draft
from moorlog.recall import substring
from tests.support.logs import anchor, flip_bit, new_owner, vault_of, verify, write


def test_a_foreign_id_and_an_unknown_id_look_alike(api, me):
    me.remember("mine")
    ids = [api.caller().remember("theirs")["id"], "0" * 64, "not-an-id", "%00"]
    answers = [me.get(f"/v1/memories/{each}{tail}") for each in ids for tail in ("", "/proof")]
    assert {(each.status_code, each.text) for each in answers} == {
        (404, '{"error":"there is no such memory"}')
    }


def test_lists_are_paged(api, me):
    assert me.get("/v1/memories").json() == {"memories": [], "next": None}
    write(api.stack, me.owner, 6)
    first = me.get("/v1/memories", cursor="", limit=3).json()
    second = me.get("/v1/memories", cursor=first["next"], limit=3).json()
    assert [each["leafIndex"] for each in first["memories"] + second["memories"]] == [*range(6)]
    assert second["next"] is None
    assert len(me.get("/v1/memories", limit=10**30).json()["memories"]) == 6
    for field, value in [("cursor", "-1"), ("cursor", "9" * 19), ("limit", 0), ("limit", "x")]:
        refused = me.get("/v1/memories", **{field: value})
        assert (refused.status_code, refused.json()["error"].split(":")[0]) == (400, field)


@pytest.mark.parametrize(
    ("content", "query", "is_found"),
    [
        ("Deploys on Fridays", "FRIDAY", True),
        ("Caf\u00e9 noir", "CAFE\u0301", True),
        ("Cafe\u0301 noir", "caf\u00e9", True),
        ("Die Straße", "STRASSE", True),
        ("ΟΔΟΣ", "οδος", True),
        ("ＡＢＣ ﬁle", "abc file", True),
        ("我喜欢喝咖啡", "咖啡", True),
        ("a\0b", "\0", True),
        ("한국어", "하", False),
        ("plain", "%", False),
        ("plain", ".*", False),
    ],
)
def test_substrings_match_across_case_and_form(me, content, query, is_found):
    me.remember(content)
    assert me.recall(query, mode="substring") == [content] * is_found


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(max_size=30), st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_every_form_of_a_text_folds_alike(text, form):
    assert substring.fold(unicodedata.normalize(form, text)) == substring.fold(text)


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0301\uff9e", "\u0f73\u0f73"])
def test_endless_marks_are_normalised_in_short_runs(monkeypatch, marks):
    sizes = []
    monkeypatch.setattr(substring, "normalize", lambda _, text: sizes.append(len(text)) or text)
    substring.fold("a" + marks * 5_000)
    assert max(sizes) < 100


def test_metadata_filters_by_equal_values(me):
    me.remember("one", kind="fact", n=1)
    me.remember("true", kind="fact", n=True)
    me.remember("null", n=None)
    me.remember("bare")
    assert me.recall("", metadata={"kind": "fact"}) == ["true", "one"]
    assert me.recall("", metadata={"kind": "fact", "n": 1.0}) == ["one"]
    assert me.recall("", metadata={"n": None}) == ["null"]
    assert me.recall("true", mode="substring", metadata={"n": 1}) == []


def test_a_superseded_memory_leaves_recall_but_stays_listed_and_provable(api, me):
    old = me.remember("Loves tea")["id"]
    newer = me.remember("Hates tea", supersedes=[old])["id"]
    assert me.recall("tea", mode="substring") == ["Hates tea"]
    me.remember("Drinks coffee", supersedes=[newer])
    assert (me.recall("tea", mode="substring"), me.recall("")) == ([], ["Drinks coffee"])
    assert len(me.get("/v1/memories").json()["memories"]) == 3
    anchor(api.stack)
    assert verify(api.stack, Bundle.from_json(me.get(f"/v1/memories/{old}/proof").text))


def test_an_imported_memory_cannot_supersede_another_owners(api, me):
    theirs = draft("theirs", {"supersedes": [me.remember("mine")["id"]]})
    logs = writing.encrypt_many(vault_of(api.stack), {new_owner(): [(theirs, bytes(16), None)]})
    with api.stack.engine.begin() as db:  # as 0.1's import did
        writing.append_many(db, logs)
    assert me.recall("") == ["mine"]


@pytest.mark.parametrize("body", [{"mode": "swordfish"}, {"limit": 0}, {"cursor": "swordfish"}])
def test_a_bad_question_names_its_field(me, body):
    refused = me.post("/v1/recall", query="swordfish", **body)
    assert refused.status_code == 400 and "swordfish" not in refused.text
    assert refused.json()["error"].startswith(*body)


@pytest.mark.parametrize(
    ("module", "name", "value"), [(reading, "PAGE_BYTES", 100), (selecting, "WALK_SECONDS", -1)]
)
def test_a_search_that_is_cut_short_goes_on_where_it_stopped(
    api, me, monkeypatch, module, name, value
):
    write(api.stack, me.owner, 25)
    monkeypatch.setattr(reading, "PAGE_SIZE", 4)
    monkeypatch.setattr(module, name, value)
    vault = vault_of(api.stack)
    pages = [
        substring.recall_substring(vault, me.owner, "MEMORY", 100, live := selecting.Selection())
    ]
    while rest := pages[-1].next:
        pages.append(substring.recall_substring(vault, me.owner, "MEMORY", 100, live, int(rest)))
    assert len(pages) > 2
    assert [hit.leaf_index for page in pages for hit in page.hits] == [*reversed(range(25))]


def test_consistency_links_any_two_swept_lengths(api, me):
    assert me.get("/v1/consistency", **{"from": 1, "to": 1}).status_code == 400
    leaves = [bytes.fromhex(each.id) for each in write(api.stack, me.owner, 37)]
    anchor(api.stack)
    for old, new in pairwise([1, 1, 16, 21, 37]):
        proof = me.get("/v1/consistency", **{"from": old, "to": new}).json()["proof"]
        tips = [tree.Tip(size, tree.root_of(leaves[:size])) for size in (old, new)]
        tree.check_consistency(*tips, list(map(bytes.fromhex, proof)))
    assert me.get("/v1/consistency", **{"from": 0, "to": 5}).json() == {"proof": []}
    for old, new in [(2, 1), (1, 38), (-1, 3), (1, 2**70)]:
        assert me.get("/v1/consistency", **{"from": old, "to": new}).status_code == 400


def test_a_damaged_memory_is_an_error_and_not_a_gap(api, me):
    write(api.stack, me.owner, 3)
    anchor(api.stack)
    row = "user_id = :user_id AND leaf_index = 1"
    flip_bit(api.stack, "memories", "ciphertext", row, user_id=user_id_of(me.owner))
    for answer in me.get("/v1/memories"), me.post("/v1/recall", query=""):
        assert answer.status_code == 500 and "memory 1 of" in answer.text
