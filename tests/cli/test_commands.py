import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from moorlog import settings
from moorlog.cli import COMMANDS, main
from moorlog.dev.environment import MOORLOG, inherited_env
from moorlog.dev.folder import free_port
from moorlog.errors import InputError
from tests.support.logs import anchor, new_owner, write

ROOT = Path(__file__).parents[2]


def failure_of(result, code):
    assert (result.returncode, result.stdout) == (code, ""), result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ([], ["CountNotGreater", "InconsistentRoots"]),
        (["--shared"], ["The program took that commit", "confirmed: the log with tag"]),
    ],
    ids=["accounts", "shared"],
)
def test_the_demo_tells_the_whole_story_and_leaves_nothing_behind(tmp_path, options, ending):
    (scratch := tmp_path / "scratch").mkdir()
    env = inherited_env() | {"TMPDIR": str(scratch)}
    command = [*MOORLOG, "demo", *options]
    demo = subprocess.run(command, env=env, capture_output=True, encoding="utf-8")
    assert demo.returncode == 0, demo.stderr
    story = ["9 memories", "3 logs were finalized", "5 in Postgres, 5 on the chain", "verified"]
    story += ["false at step 1", *ending]
    assert [line for line in story if line not in demo.stdout] == []
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_a_place_in_the_manual(name):
    assert CliRunner().invoke(main, [name, "--help"]).exit_code == 0
    assert f"| `{name}" in (ROOT / "docs" / "commands.md").read_text("utf-8")


def test_every_setting_has_a_place_in_the_manual():
    groups = [each for each in vars(settings).values() if hasattr(each, "model_fields")]
    names = {f"MOORLOG_{name.upper()}" for group in groups for name in group.model_fields}
    manual = (ROOT / "docs" / "settings.md").read_text("utf-8")
    assert names - set(re.findall(r"^\| `(\w+)`", manual, re.MULTILINE)) == set()


def test_all_bad_settings_are_named_at_once_and_no_value_is_repeated():
    given = {
        "MOORLOG_DATABASE_URL": "mysql://user:hunter2@db",
        "MOORLOG_RPC_URL": "https://:hunter2",
        "MOORLOG_AUTHORITY_KEYPAIR": "hunter2",
        "MOORLOG_MASTER_KEY": "hunter2",
        "MOORLOG_SWEEP_INTERVAL": "0",
        "MOORLOG_REGISTRY": "hunter2",
        "MOORLOG_REDIS_URL": " ",
    }
    with pytest.raises(InputError) as refusal:
        settings.Settings.of(given)
    assert [
        name for name in [*given, "MOORLOG_ARCHIVE_URL"] if name not in str(refusal.value)
    ] == []
    assert "hunter2" not in str(refusal.value)


def test_a_missing_setting_or_an_unreachable_service_gets_one_clear_line(stack):
    write(stack, new_owner())
    nowhere = f"127.0.0.1:{free_port()}"
    for command, env, code, cause in [
        (["worker"], {"MOORLOG_REGISTRY": None}, 2, "MOORLOG_REGISTRY is not set"),
        (["migrate"], {"MOORLOG_DATABASE_URL": f"postgres://u:hunter2@{nowhere}/d"}, 1, "Postgres"),
        (["sweep"], {"MOORLOG_REDIS_URL": f"redis://:hunter2@{nowhere}"}, 1, "Redis"),
        (["init"], {"MOORLOG_RPC_URL": f"http://{nowhere}/?key=hunter2"}, 1, "can't be reached"),
        (["export", "--owner", new_owner()], {}, 2, "there is no log"),
    ]:
        result = stack.run(*command, env=env)
        assert cause in failure_of(result, code)
        assert result.stderr.count("\n") == 1
        assert "hunter2" not in result.stderr


def test_status_shows_postgres_beside_the_chain_with_settings_from_a_file(stack, tmp_path):
    write(stack, owner := new_owner(), 3)
    anchor(stack)
    write(stack, owner, 2)
    lines = "".join(f"{name}={value}\r\n" for name, value in stack.env.items())
    (file := tmp_path / "env").write_text(lines, "utf-8-sig")

    shown = stack.run("--env-file", file, "status", env=dict.fromkeys(stack.env))
    assert shown.returncode == 0
    assert re.search(rf"{owner} +5 +3 +pending", shown.stdout)
    report = json.loads(stack.run("status", "--json", "--owner", owner).stdout)
    assert (report["unanchoredLeaves"], report["problems"]) == (2, [])
    assert report["logs"][0]["chainRoot"] == report["logs"][0]["merkleRoot"]


def test_the_worker_imports_no_web_or_model_library():
    code = "import sys, moorlog.cli.daemons; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "celery" in loaded
    assert not loaded & {"fastapi", "starlette", "uvicorn", "numpy", "onnxruntime", "moorlog.api"}
