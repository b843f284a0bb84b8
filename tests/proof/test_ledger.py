"""Ledger entries and the map, against the worked examples and a literal reading of the format."""

import json
import random
from hashlib import sha256
from pathlib import Path

import pytest
from solders.pubkey import Pubkey

from moorlog.proof import tree
from moorlog.proof.ledger import (
    Checkpoint,
    Head,
    decode_checkpoint,
    decode_head,
    hash_entry,
    is_checkpoint,
    is_head,
    tag_of,
)
from moorlog.proof.ledger_map import Map, MapPath, check_path
from moorlog.proof.tree import EMPTY_TIP, ProofError, Tip

VECTORS = json.loads(Path(__file__).with_name("ledger.json").read_text("utf-8"))
USERS = {user["name"]: user for user in VECTORS["users"]}


def test_the_worked_examples():
    registry, leaves_of = Pubkey.from_string(VECTORS["registry"]), {}
    for user in USERS.values():
        tag = tag_of(registry, Pubkey.from_string(user["owner"]))
        assert tag.hex() == user["tag"]
        leaves_of[tag] = tree.from_hex(user["leaves"])

    newest, ledger, tips = Map(), [], {}
    for commit in VECTORS["commits"]:
        *checkpoints, head = entries = [bytes.fromhex(each["entry"]) for each in commit["entries"]]
        for entry, served in zip(checkpoints, commit["entries"], strict=False):
            tag, tip = checkpoint = decode_checkpoint(entry)
            assert checkpoint.encode() == entry
            assert tip.root == tree.root_of(leaves_of[tag][: tip.size])
            if tag in tips:
                tree.check_consistency(tips[tag], tip, tree.from_hex(served["consistency"]))
            tips[tag] = tip
        newest.update(checkpoints)
        assert Head(newest.root).encode() == head
        ledger += map(hash_entry, entries)
        assert (len(ledger), tree.root_of(ledger).hex()) == (commit["size"], commit["root"])

    for example in VECTORS["pathsInLastMap"]:
        tag = bytes.fromhex(USERS[example["name"]]["tag"])
        path = newest.path(tag)
        assert [each.hex() for each in path.siblings] == example["siblingsFromRoot"]
        assert (path.ends_in and path.ends_in.hex()) == example["endsIn"]
        wanted = tips[tag] if example["hasLog"] else EMPTY_TIP
        assert check_path(tag, path, decode_head(head).map_root) == wanted


def test_an_entry_of_another_shape_is_neither_kind():
    checkpoint, head = Checkpoint(bytes(32), Tip(1, bytes(32))).encode(), Head(bytes(32)).encode()
    of_nothing = Checkpoint(bytes(32), EMPTY_TIP).encode()
    for entry in b"", checkpoint[:-1], head + b"\0", b"\2" + checkpoint[1:], of_nothing:
        assert not is_checkpoint(entry)
        assert not is_head(entry)
    with pytest.raises(ProofError):
        decode_checkpoint(head)
    with pytest.raises(ProofError):
        decode_head(checkpoint)


def literal_root(entries, depth=0):
    if len(entries) < 2:
        return sha256(b"\0" + entries[0]).digest() if entries else bytes(32)
    sides = [
        [each for each in entries if f"{int.from_bytes(each[1:33]):0256b}"[depth] == bit]
        for bit in "01"
    ]
    return sha256(b"\2" + b"".join(literal_root(side, depth + 1) for side in sides)).digest()


@pytest.mark.parametrize("size", [0, 1, 2, 3, 8, 30])
def test_each_tag_has_one_answer_in_a_random_map(size):
    rng = random.Random(size)
    tags = [rng.randbytes(32) for _ in range(size + 4)]
    if size == 3:  # two that differ only in their last bit
        tags[1] = tags[0][:-1] + bytes([tags[0][-1] ^ 1])
    tips = {tag: Tip(rng.randrange(1, 2**40), rng.randbytes(32)) for tag in tags[:size]}
    entries = [Checkpoint(*each).encode() for each in tips.items()]
    whole = Map(Checkpoint(tag, Tip(1, bytes(32))).encode() for tag in tips)
    whole.update(entries)
    root = whole.root
    assert root == literal_root(entries)

    paths = {tag: whole.path(tag) for tag in tags}
    for tag, path in paths.items():
        assert check_path(tag, path, root) == tips.get(tag, EMPTY_TIP)
        siblings = list(path.siblings)
        lies = [
            *paths.values(),
            *(MapPath(siblings, each) for each in [None, *entries]),
            MapPath(siblings[:-1], path.ends_in),
            MapPath([*siblings, bytes(32)], path.ends_in),
            *(
                MapPath([*siblings[:at], rng.randbytes(32), *siblings[at + 1 :]], path.ends_in)
                for at in range(min(len(siblings), 12))
            ),
        ]
        for lie in lies:
            if lie != path:
                with pytest.raises(ProofError):
                    check_path(tag, lie, root)
