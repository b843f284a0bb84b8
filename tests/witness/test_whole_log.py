"""`moorlog verify` on files from `export --proofs`, true and doctored."""

import json

import pytest
from click.testing import CliRunner

from moorlog.cli import main
from moorlog.memory import spool
from tests.support.api import scripted_server
from tests.support.forgery import ELSEWHERE, FAKE, changed
from tests.support.model_world import GENESIS, ME, OTHER, PROGRAM, World, memory
from tests.support.replay import Replay

CITY = {"key": "city"}
LOG = [memory("Rome", moorlog=CITY), memory("Oslo", moorlog=CITY | {"space": "trips"})]
LOG += [memory("tea"), memory("secret"), memory("Paris", moorlog=CITY)]
LOG += [memory("coffee", supersedes=[LOG[2]["id"], FAKE])]
LOG += [memory("Erasure record.", moorlog={"erases": [LOG[3]["id"]]})]
LOG += [memory("Bern", moorlog=CITY, supersedes=[LOG[2]["id"]])]
BLANK = {"content": None, "metadata": None, "salt": None, "erasedBy": LOG[6]["id"]}


@pytest.fixture(params=["accounts", "shared"])
def world(request):
    return World(request.param).commit({ME: LOG[:3]}).commit({ME: LOG[:7]})


@pytest.fixture
def export(world):
    """Seven anchored memories, and one more."""
    names = ["version", "genesisHash", "programId", "registry", "owner", "batchRoot", "batchCount"]
    header = {"proofs": "log"} | {name: world.bundle(6)[name] for name in [*names, "txSignature"]}
    lines = World("accounts").commit({ME: LOG}).views()
    lines[3] |= BLANK
    return [header | {"tip": world.ledger and world.tip_proof()}, *lines]


@pytest.fixture
def verify(world):
    replay = Replay()

    def respond(request):
        return (replay if request.path == "/rpc" else world.ledger).respond(request)

    def verify(lines, *options, ledger=False):
        replay.play({"genesisHash": GENESIS} | world.answers())
        arguments = ["verify", "-", "--rpc", f"{url}/rpc", "--program", PROGRAM.id]
        arguments += ["--registry", PROGRAM.registry, *options, *["--ledger-url", url] * ledger]
        text = "".join(json.dumps(each) + "\r\n" for each in lines)
        result = CliRunner().invoke(main, list(map(str, arguments)), input=f"\ufeff{text}\n")
        assert (result.exit_code == 0) == ("verified" in result.stdout[:22]), result.output
        return json.loads(result.stdout) if "--json" in options else result.output

    with scripted_server(respond) as url:
        yield verify


def test_it_lists_what_was_superseded_or_erased_and_by_what(export, verify, monkeypatch):
    monkeypatch.setattr(spool, "_RUN_BYTES", 600)

    def change(index, by):
        names = {"id": LOG[index]["id"], "by": LOG[by]["id"]}
        return {"leafIndex": index, "byIndex": by, "anchored": by < 7} | names

    answer = verify(export, "--json")
    wanted = {"anchoredCount": 7, "pendingCount": 1, "existedBy": "2027-01-15T08:01:00Z"}
    assert answer.items() >= (wanted | {"current": True}).items()
    assert answer["superseded"] == [change(0, 4), change(2, 5), change(4, 7)]
    assert answer["erased"] == [change(3, 6)]
    text = verify(export)
    assert f"memory 3 ({LOG[3]['id']}) is erased by memory 6 ({LOG[6]['id']})\n" in text
    assert f"superseded by memory 7 ({LOG[7]['id']}), which is not anchored yet\n" in text


def test_a_memory_is_listed_as_erased_even_if_the_file_has_its_words(export, verify):
    def erased(*more):
        lines = World("accounts").commit({ME: [*LOG, *more]}).views()
        listed = verify([export[0], *lines], "--json")["erased"]
        return {each["leafIndex"]: each["byIndex"] for each in listed}

    def record(before):
        return memory("Erasure record.", moorlog={"erasesBefore": before})

    assert erased() == {3: 6}
    assert erased(record(8), memory("new")) == dict.fromkeys([0, 1, 2, 4, 5, 7], 8) | {3: 6}
    assert erased(record(2)) == {3: 6}  # as a restore may have moved it
    assert erased(memory("no record", moorlog={"erasesBefore": 8})) == {3: 6}


def test_a_doctored_file_is_refused(world, export, verify):
    def renumbered(lines):
        return [export[0], *(each | {"leafIndex": at} for at, each in enumerate(lines))]

    for lines, wanted in [
        (changed(export, "1.content", "Milan"), "false at step 1"),
        (changed(export, "3", lambda line: line | BLANK), "false at step 1: memory 2 is blank"),
        (changed(export, "4.erasedBy", FAKE), "false at step 1: memory 3 is blank"),
        (changed(export, "8", lambda line: line | BLANK), "false at step 1: memory 7 is blank"),
        ([*export[:2], *export[3:]], "false at step 2"),
        (renumbered([export[1], *export[3:]]), "false at step 2"),
        (export[:4], "false at step 4"),
        (changed(export, "0.batchRoot", FAKE), "false at step"),
        (changed(export, "0.txSignature", world.bundle(0)["txSignature"]), "false at step 4"),
        (changed(export, "0.registry", ELSEWHERE), "false at step 3"),
        (changed(export, "0.version", lambda version: 3 - version), "false at step 2"),
        (changed(export, "0.batchCount", None), "pending"),
        (changed(export, "2.note", "unhashed"), "Error: line 3 is not from"),
        (export[1:], "Error: this export holds no proof"),
        ([export], "Error: a whole log must be as it was exported"),
        ([], "Error: the file is empty"),
    ]:
        assert verify(lines).startswith(wanted), wanted
    assert verify(export, "--owner", OTHER).startswith("false at step 3")


def test_an_export_is_complete_only_while_it_reaches_the_tip(world, export, verify):
    is_shared = world.ledger is not None
    world.commit({OTHER: LOG[:1]})
    if is_shared:
        answer = verify(export, "--json")
        assert (answer["current"], answer["completeAt"]) == (False, "2027-01-15T08:01:00Z")
        assert " as of 2027-01-15T08:01:00Z" in verify(export)
    else:
        assert "not a shared one" in verify(export, ledger=True)
    assert verify(export, "--json", ledger=is_shared)["current"]

    world.commit({ME: LOG})
    answer = verify(export, "--json", ledger=is_shared)
    assert (answer["anchoredCount"], answer["existedBy"]) == (8, "2027-01-15T08:03:00Z")
    assert "the file is not the whole log" in verify(export[:-1], ledger=is_shared)
    swapped = memory("Bonn")
    lie = changed(export, "8", lambda line: line | swapped | {"leafHash": swapped["id"]})
    assert verify(lie, ledger=is_shared).startswith("false at step 4")


def test_a_bundles_answer_says_when_and_what_it_can_not_show(world, verify):
    bundle = world.bundle(0)
    text = verify([bundle])
    assert "It existed by 2027-01-15T08:00:00Z" in text
    assert "can't show that the memory is still current" in text
    assert "Could not be checked" not in text

    world.transactions.clear()
    answer = verify([bundle], "--json")
    assert (answer["existedBy"], answer["unchecked"]) == ("2027-01-15T08:01:00Z", ["txSignature"])
    world.commit({ME: LOG})
    if world.ledger is None:
        assert "A fresh proof needs no history" in verify([bundle])
    else:
        assert "No history is needed with `--ledger-url`" in verify([bundle])
        text = verify([bundle], ledger=True)
        assert "not relied on: txSignature, onchainRoot, onchainCount, consistency." in text
