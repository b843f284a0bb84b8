import io
import json
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from moorlog.auth import tenants
from moorlog.cli import main
from moorlog.errors import InputError
from moorlog.memory import importing, spool, writing
from moorlog.memory.files import Record, read_records
from moorlog.memory.importing import import_records
from moorlog.proof.leaf import draft
from tests.support.deployment import Deployment
from tests.support.logs import anchor, chain_tip, export, new_owner, query, vault_of

FILES = Path(__file__).with_name("files")
OWNER = new_owner()


def records(*texts):
    return [Record(OWNER, draft(text)) for text in texts]


def contents(stack, owner=OWNER):
    return [view.content for view in export(stack, owner)]


def run(stack, *arguments, exit_code=0):
    """In this process, which is much quicker."""
    result = CliRunner().invoke(main, list(map(str, arguments)), env=stack.env)
    assert result.exit_code == exit_code, (result.output, result.exception)
    return result


def saved(folder, text):
    (path := folder / "file").write_text(text, "utf-8")
    return path


class Number(spool.Item):
    value: int


def test_a_spool_gives_back_what_it_took_in_order(monkeypatch):
    for name, value in {"_RUN_BYTES": 2_000, "_BLOCK_BYTES": 700, "_MOST_RUNS": 3}.items():
        monkeypatch.setattr(spool, name, value)
    values = [*range(30), *random.Random(1).choices(range(100), k=300)]
    with closing(spool.Spool(Number)) as numbers:
        for value in values:
            numbers.add(Number(value))
        for _ in range(2):
            assert [each.value for each in numbers] == sorted(values)


def test_nothing_is_stored_from_a_file_whose_last_line_is_bad(stack, monkeypatch):
    monkeypatch.setattr(importing, "_CHUNK_BYTES", 1)
    good = f'{{"owner": "{OWNER}", "content": "fine"}}\n'.encode()
    for bad in [b"{}", (FILES / "supersedes-unknown.jsonl").read_bytes()]:
        with pytest.raises(InputError, match="line 3"):
            import_records(vault_of(stack), read_records(io.BytesIO(good * 2 + bad)))
    assert query(stack, "SELECT count(*) FROM users") == [(0,)]


def test_running_an_import_again_adds_only_what_an_interruption_left_out(stack, monkeypatch):
    vault = vault_of(stack)

    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(importing, "_CHUNK_BYTES", 1)
        import_records(vault, records(*"abcc"), interrupt)
    assert import_records(vault, records(*"abcc")).added == 1
    assert contents(stack) == list("abcc")
    assert len({view.salt for view in export(stack, OWNER)}) == 4


def test_each_log_ends_with_each_record_as_often_as_the_file_that_had_it_most(stack, monkeypatch):
    monkeypatch.setattr(spool, "_RUN_BYTES", 3_000)
    monkeypatch.setattr(importing, "_CHUNK_BYTES", 4_000)
    monkeypatch.setattr(importing, "_LOGS_AT_ONCE", 2)
    monkeypatch.setattr(importing, "_MOST_RECENT_LOGS", 2)
    vault, draw, logs = vault_of(stack), random.Random(1), {new_owner(): [] for _ in range(3)}
    for size in (10, 40, 25, 80):
        file = [(draw.choice(list(logs)), draw.choice("abcdé")) for _ in range(size)]
        seen, added = Counter(), 0
        for owner, text in file:
            seen[owner, text] += 1
            if seen[owner, text] > logs[owner].count(text):
                logs[owner].append(text)
                added += 1
        assert (
            import_records(vault, [Record(key, draft(text)) for key, text in file]).added == added
        )
    assert {owner: contents(stack, owner) for owner in logs} == logs


def test_two_imports_at_once_take_turns_and_store_a_record_once(stack):
    vault, is_waiting = vault_of(stack), threading.Event()

    def import_second():
        with importing.plan_import(vault, records(*"abb"), is_waiting.set) as plan:
            return plan.store().added

    with ThreadPoolExecutor(1) as thread:
        with importing.plan_import(vault, records(*"ab")) as first:
            second = thread.submit(import_second)
            assert is_waiting.wait(60) and first.store().added == 2
        assert second.result() == 1
    assert contents(stack) == list("abb")


def test_what_was_imported_under_other_salts_is_found(stack):
    """Release 0.1 derived salts from the whole file, and let `supersedes` name any id."""
    vault = vault_of(stack)
    old = [*records(*"abb"), Record(OWNER, draft("c", {"supersedes": ["0" * 64], "n": 1e21}))]
    salted = [(each.draft, os.urandom(16), None) for each in old]
    logs = writing.encrypt_many(vault, {OWNER: salted})
    with stack.engine.begin() as db:
        writing.append_many(db, logs)
    writing.remember(vault, OWNER, "d", idempotency_key="once")

    assert import_records(vault, old).added == 0
    assert import_records(vault, [*records("d"), *old, *records("b")]).added == 2
    assert contents(stack) == list("abbcddb")


def test_supersedes_must_name_a_memory_of_the_same_log(stack):
    vault = vault_of(stack)
    update = draft("new", {"supersedes": [writing.remember(vault, OWNER, "old").id]})
    with pytest.raises(InputError, match=r"supersedes\[0\] is not the id"):
        import_records(vault, [Record(new_owner(), update)])
    assert import_records(vault, [Record(OWNER, update)]).added == 1


def test_a_log_moves_to_another_deployment_whole(stack, services, template, tmp_path):
    old = FILES / "own-export.jsonl"
    berlin, paris = old.read_text().splitlines(keepends=True)
    backwards = saved(tmp_path, paris + berlin)
    assert "line 1: " in run(stack, "import", backwards, "--owner", OWNER, exit_code=2).stderr
    assert run(stack, "import", old, "--owner", OWNER).stdout == "Imported 2 memories.\n"
    keyed = saved(tmp_path, "content,key,created_at\nTea,drink,2026-03-04T10:00Z\nCoffee,drink,")
    run(stack, "import", keyed, "--owner", OWNER)
    writing.remember(vault_of(stack), OWNER, "Zoë\0", {"é": 1e21})

    exported = run(stack, "export", "--owner", OWNER).stdout
    views = [json.loads(line) for line in exported.splitlines()]
    assert [(view["id"], view["createdAt"]) for view in views[:2]] == [
        (view["id"], view["createdAt"]) for view in map(json.loads, (berlin, paris))
    ]
    assert [view["supersededBy"] for view in views[:3]] == [views[1]["id"], None, views[3]["id"]]

    (folder := tmp_path / "other").mkdir()
    with Deployment(services, template, folder) as other:
        start = run(other, "import", saved(tmp_path, exported.splitlines()[0]))
        assert start.stdout == "Imported 1 memory.\n"
        assert "what superseded 1 memory" in start.stderr
        twice = run(other, "import", saved(tmp_path, exported * 2))
        assert (twice.stdout, twice.stderr) == ("Imported 4 memories; 6 were there already.\n", "")
        assert run(other, "export", "--owner", OWNER).stdout == exported
        anchor(stack)
        anchor(other)
        assert chain_tip(other, OWNER) == chain_tip(stack, OWNER)


def test_a_tenants_users_are_previewed_imported_exported_and_proved(stack, tmp_path):
    vault = vault_of(stack)
    tenants.create(vault, "acme", max_users=2)
    tenants.create(vault, "other")
    acme = tenants.open_namespace(vault, "acme")
    run(stack, "import", FILES / "mem0-get_all.json", "--from", "mem0", "--tenant", "acme")
    run(stack, "import", saved(tmp_path, "user,content\nalice,a"), "--tenant", "acme")

    file = saved(tmp_path, "user,content\nalice,a\nbob,b\nalice,c\ncarol,d")
    assert "cap by 1" in run(stack, "import", file, "--tenant", "acme", exit_code=2).stderr
    file = saved(tmp_path, "user,content\nalice,a\nbob,b\nalice,c")
    *each_log, total = run(
        stack, "import", file, "--tenant", "acme", "--dry-run"
    ).stdout.splitlines()
    assert sorted(each_log) == [
        "user 'alice': would add 1 memory; 1 was there already",
        "user 'bob': would add 1 memory",
    ]
    assert total == "Would import 2 memories; 1 was there already. Nothing was stored."
    report = json.loads(
        run(stack, "import", file, "--tenant", "acme", "--dry-run", "--json").stdout
    )
    bob = {"owner": str(acme.owner_of("bob")), "user": "bob", "memories": 1, "added": 1}
    assert (report["memories"], report["added"], bob in report["logs"]) == (3, 2, True)
    counts = "SELECT count(*), (SELECT count(*) FROM users), (SELECT count(*) FROM names)"
    assert query(stack, f"{counts} FROM memories") == [(2, 1, 1)]

    run(stack, "import", file, "--tenant", "acme")
    listed = tenants.list_users(vault, acme.tenant_id, "", 10).users
    assert {user.name: user.memory_count for user in listed} == {"alice": 3, "bob": 1}

    alice = ["--tenant", "acme", "--user", "alice"]
    file = saved(tmp_path, run(stack, "export", *alice).stdout)
    run(stack, "import", file, "--tenant", "other", "--user", "alice")
    moved = export(stack, tenants.open_namespace(vault, "other").owner_of("alice"))
    assert [view.id for view in moved] == [
        view.id for view in export(stack, acme.owner_of("alice"))
    ]
    bundle = json.loads(run(stack, "prove", *alice, "--index", 2).stdout)
    assert (bundle["owner"], bundle["memory"]["content"]) == (str(acme.owner_of("alice")), "c")
