"""A witness of an operator who commits whatever it likes to the real program."""

import json
import threading
from hashlib import sha256
from pathlib import Path

import pytest

from moorlog.client.ledger_source import LedgerSource
from moorlog.proof.ledger import Head
from moorlog.witness import evidence_files, replay
from moorlog.witness.serving import Metrics, serve
from moorlog.witness.watching import open_witness
from tests.support import rfc9162
from tests.support.api import http
from tests.support.forgery import ELSEWHERE, FAKE, changed
from tests.support.metrics import scrape
from tests.support.model_ledger import hexed
from tests.support.program import leaves

TAGS = [sha256(n.to_bytes(2)).digest() for n in range(300)]
TAG, LOG, OTHER_LOG = TAGS[0], leaves(9), leaves(9, "other")


def begin(operator, size=3, logs=12):
    for tag in TAGS[:logs]:
        operator.ledger.checkpoint(tag, LOG[:size])
    operator.ledger.head()
    operator.commit()


def then(operator, log, **options):
    operator.ledger.checkpoint(TAGS[1], LOG)
    index = operator.ledger.checkpoint(TAG, log, **options)
    operator.ledger.checkpoint(b"late" * 8, LOG[:1])
    operator.ledger.head()
    operator.commit()
    return index


def altered(path, member, value):
    copy = Path(path).parents[1] / "altered.json"
    copy.write_text(json.dumps(changed(json.loads(Path(path).read_text()), member, value)))
    return copy


def test_an_honest_ledger_passes_and_is_read_only_once(operator, monkeypatch):
    monkeypatch.setattr(replay, "_MOST_WAITING", 5)
    assert operator.witness()["ledgerSize"] == 0
    begin(operator)
    assert operator.witness()["replayed"] == 13
    operator.ledger.checkpoint(TAG, LOG[:4])
    operator.ledger.checkpoint(TAG, LOG[:4])
    then(operator, LOG)
    operator.asked.clear()
    result = operator.run("witness", "--url", operator.url, "--dir", operator.folder, "--once")
    assert (result.exit_code, result.stdout[:31]) == (0, "Replayed 19 of the ledger's 19 ")
    assert operator.asked == ["/v1/ledger?from=13&limit=6"]
    assert not list(operator.folder.glob("*.json"))


@pytest.mark.parametrize(
    ("log", "kind"),
    [(OTHER_LOG[:3], "rewritten"), (OTHER_LOG, "rewritten"), (LOG[:2], "shortened")],
    ids=["same length", "longer", "shorter"],
)
def test_a_rewrite_is_proved_to_a_stranger_for_good(operator, log, kind):
    begin(operator)
    then(operator, log)
    report = operator.witness()
    (path,) = report["evidence"]
    assert report["findings"] == {kind: 1}
    wanted = {"verdict": "confirmed", "evidence": kind, "tag": TAG.hex(), "link": "tip"}
    assert operator.verify(path).items() >= wanted.items()

    then(operator, [*log, LOG[0]])
    later = operator.witness()
    assert (later["replayed"], later["evidence"]) == (21, [path])
    assert operator.verify(path)["link"] == "transaction"
    assert f"confirmed: the log with tag {TAG.hex()} was" in operator.run("verify", path).stdout
    without_history = altered(path, "txSignature", None)
    assert "--ledger-url" in operator.verify(without_history)["reason"]
    assert operator.verify(without_history, "--ledger-url", operator.url)["link"] == "consistency"


def test_an_honest_operator_can_not_be_framed(operator):
    begin(operator, size=4)
    index = then(operator, LOG)
    true_proof, operator.ledger.proofs[index] = operator.ledger.proofs[index], []
    report = operator.witness()
    (path,) = report["evidence"]
    assert report["findings"] == {"unproven": 1}
    assert operator.verify(path)["verdict"] == "unknown"
    answer = operator.verify(path, "--ledger-url", operator.url)
    assert (answer["verdict"], answer["tag"]) == ("confirmed", TAG.hex())

    operator.ledger.proofs[index] = true_proof
    assert operator.verify(path, "--ledger-url", operator.url)["verdict"] == "false"
    for member, value, step in [
        *(("evidence", kind, 1) for kind in ("rewritten", "shortened", "no-head", "malformed")),
        *(("evidence", kind, 1) for kind in ("wrong-head", "withheld")),
        ("consistency", hexed(true_proof), 1),
        ("entries", lambda both: both[::-1], 1),
        ("tag", FAKE, 1),
        ("entries.1.entry", lambda entry: entry[:-64] + FAKE, 2),
        ("registry", ELSEWHERE, 3),
        ("genesisHash", ELSEWHERE, 3),
    ]:
        forged = json.loads(Path(path).read_text()) | {"consistency": []}
        (copy := operator.folder.parent / "forged.json").write_text(
            json.dumps(changed(forged, member, value))
        )
        answer = operator.verify(copy)
        assert (answer["verdict"], answer["step"]) == ("false", step), member
    assert operator.witness() == report | {"findings": {}, "evidence": []}


def test_a_head_that_hides_a_tip(operator):
    begin(operator, logs=80)
    then(operator, LOG, hidden=True)
    operator.ledger.head()
    operator.commit()
    report = operator.witness()
    (path,) = report["evidence"]  # the second wrong head only follows from the first
    assert report["findings"] == {"wrong-head": 2}
    answer = operator.verify(path)
    assert (answer["verdict"], answer["tag"]) == ("confirmed", TAG.hex())
    for member, value in [
        ("checkpoints", lambda all_three: all_three[1:]),
        ("map", lambda nodes: [FAKE if len(each) == 64 else each for each in nodes]),
        ("map", lambda nodes: nodes[:-1]),
        ("map", [""] * 1_000),
        ("entries", lambda both: both[1:]),
    ]:
        assert operator.verify(altered(path, member, value))["verdict"] == "false", member


def test_entries_that_break_the_format(operator, monkeypatch):
    monkeypatch.setattr(evidence_files, "MOST_FILES", 2)
    operator.ledger.checkpoint(TAG, LOG[:1])
    operator.ledger.add(Head(bytes.fromhex(FAKE)).encode())
    for entry in b"", b"\3", b"\1" * 500:
        operator.ledger.add(entry)
    operator.ledger.checkpoint(TAG, LOG)
    operator.commit()
    report = operator.witness()
    assert report["findings"] == {"malformed": 3, "no-head": 1, "wrong-head": 1}
    answers = [operator.verify(path) for path in report["evidence"]]
    assert [(each["evidence"], each["tag"]) for each in answers] == [
        *[("malformed", None)] * 2,
        ("no-head", TAG.hex()),
        ("wrong-head", None),
    ]

    operator.ledger.head()
    operator.commit()
    assert operator.witness()["findings"] == report["findings"]
    no_head = report["evidence"][2]
    assert operator.verify(no_head)["link"] == "transaction"
    any_prefix = altered(no_head, "txSignature", None)
    assert operator.verify(any_prefix, "--ledger-url", operator.url)["verdict"] == "unknown"


def test_withheld_entries_raise_an_alarm_until_they_are_served(operator):
    begin(operator)
    operator.witness()
    begin(operator, size=5)
    honest = operator.meddle
    for meddle in [
        lambda page: (200, page if page["next"] else {"entries": [], "next": None}),
        lambda page: (200, changed(page, "entries.0.entry", lambda entry: entry[:-64] + FAKE)),
        lambda page: (200, changed(page, "entries.0.consistency", ["no hash"])),
        lambda page: (200, {"entries": ["x" * 9_000_000]}),
        lambda page: (404, {}),
        *(outages := [lambda page: (500, {}), lambda page: None]),
    ]:
        operator.meddle = meddle
        report = operator.witness()
        assert (report["replayed"], report["findings"], bool(report["withheld"])) == (13, {}, True)
        (path,) = report["evidence"]
        verdict = operator.verify(path, "--ledger-url", operator.url)["verdict"]
        assert verdict == ("unknown" if meddle in outages else "confirmed")
    assert operator.verify(path)["verdict"] == "unknown"

    # A download that ends early leaves false entries behind, to be found out by the next.
    lie = {"entries": [{"entry": "00", "consistency": []}], "next": None}
    answers = iter([(200, lie), (404, {})])
    operator.meddle = lambda page: next(answers, None) or honest(page)
    assert operator.witness()["withheld"]
    assert operator.verify(path, "--ledger-url", operator.url)["verdict"] == "false"
    report = operator.witness()
    assert (report["replayed"], report["withheld"], report["evidence"]) == (26, None, [])


def test_a_source_that_is_a_moment_behind_raises_no_alarm(operator):
    begin(operator)
    behind = iter([{"entries": [], "next": None}])
    operator.meddle = lambda page: (200, next(behind, page))
    assert operator.witness()["withheld"] is None


def test_it_serves_its_copy_and_its_metrics(operator):
    begin(operator, logs=300)
    then(operator, LOG[:1])
    ledger, folder, metrics, hurry = operator.ledger, operator.folder, Metrics(), threading.Event()
    with (
        LedgerSource(operator.url) as source,
        open_witness(folder, source, operator.gateway, operator.program) as witness,
        serve("127.0.0.1", 0, folder, metrics, hurry) as port,
    ):
        metrics.show(witness.check())
        url = f"http://127.0.0.1:{port}"
        shown = scrape(url)
        assert shown["moorlog_witness_replayed_entries"] == len(ledger) == 305
        assert shown["moorlog_witness_findings[shortened]"] == 1
        assert shown["moorlog_witness_withheld_entries"] == 0

        page = http.get(f"{url}/v1/ledger?from=300&limit=2").json()
        second = {"entry": ledger.entries[301].hex(), "consistency": hexed(ledger.proofs[301])}
        assert (page["entries"][1], page["next"]) == (second, 302)
        for old, new in (0, 5), (1, 305), (256, 301), (257, 305), (305, 305):
            proof = http.get(f"{url}/v1/ledger/consistency?from={old}&to={new}").json()["proof"]
            assert proof == hexed(rfc9162.consistency_proof(old, ledger.leaves(new)))
        for query in "?limit=0", "?from=-1", "?form=1", "/consistency?from=2&to=1", "/consistency":
            assert http.get(f"{url}/v1/ledger{query}").status_code == 400
        assert not hurry.is_set()
        assert http.get(f"{url}/v1/ledger/consistency?from=1&to=306").status_code == 503
        assert hurry.is_set()
        hurry.clear()
        assert http.get(f"{url}/v1/ledger?from=305").json() == {"entries": [], "next": None}
        assert hurry.is_set()

        assert "another witness" in operator.run("witness", "--url", url, "--dir", folder).stderr
        operator.url, operator.folder = url, folder.with_name("second")
        assert operator.witness()["findings"] == {"shortened": 1}


def test_a_follower_without_a_port_exits_at_a_cheat(operator, monkeypatch):
    begin(operator)
    monkeypatch.setattr("moorlog.cli.witness.signal.signal", lambda *_: None)
    monkeypatch.setattr("moorlog.cli.witness._MOST_WAIT", 0)
    monkeypatch.setattr("moorlog.cli.witness._LEAST_WAIT", 0)
    outages = iter([(503, {})])

    def meddle(page):
        if len(operator.asked) == 3:
            then(operator, LOG[:1])
        return next(outages, (200, page))

    operator.meddle = meddle
    result = operator.run("witness", "--url", operator.url, "--dir", operator.folder)
    assert result.exit_code == 1
    assert "ALARM: shortened: 1" in result.stdout


def test_it_refuses_what_it_can_not_witness(operator, stack):
    operator.witness()
    command = ["witness", "--url", operator.url, "--dir", operator.folder, "--once"]
    assert operator.run(*command, "--port", 1).exit_code == 2
    (operator.folder / "witness.sqlite").rename(kept := operator.folder / "kept")
    (operator.folder / "witness.sqlite").write_bytes(b"not SQLite" * 100)
    assert "move it away" in operator.run(*command).stderr
    kept.rename(operator.folder / "witness.sqlite")

    other = type(operator)(stack.chain, operator.gateway, operator.folder)
    assert "give this one another folder" in other.run(*command).stderr
    other.trusted[-1] = stack.program.registry
    assert "no ledger to witness" in other.run(*command).stderr
    other.trusted[-1] = ELSEWHERE
    assert "knows no registry" in other.run(*command).stderr
