"""Readers of a real API and a real sweep, in both kinds of registry."""

import json
import re
import subprocess

import pytest
from click.testing import CliRunner

from moorlog import InputError, Moorlog, read_user_commit
from moorlog.cli import main
from moorlog.client import steps
from moorlog.client.steps import Send
from tests.support.api import Api
from tests.support.erasure import erase
from tests.support.logs import anchor, new_owner, write
from tests.support.manual import code_blocks, sections, shell_env


@pytest.mark.both_kinds
def test_the_sdk_an_auditor_and_a_witness_all_find_it_honest(stack, tmp_path, monkeypatch):
    api = Api(stack).ready()
    me, registry = api.caller(), stack.program.registry

    def run(*arguments, **options):
        result = CliRunner().invoke(main, list(map(str, arguments)), env=stack.env, **options)
        return result.stdout

    def export():
        return run("export", "--owner", me.owner, "--proofs")

    def verify_export():
        return json.loads(run("verify", "-", "--json", input=export()))

    with Moorlog(
        api.url, me.token, rpc_url=stack.rpc.url, registry=registry, owner=me.owner
    ) as log:
        first = log.remember("Rome", key="city")
        assert verify_export()["verdict"] == "pending"
        anchor(stack)
        assert log.verify(first.id).unchecked == ()

        def after_a_commit(step):
            """The chain moves on between the client's read of it and its next request."""
            if isinstance(step, Send) and re.search(r"/tip|/consistency|/memories\?", step.url):
                write(stack, me.owner)
                anchor(stack)
            return log._do(step)

        second = log.remember("Paris", key="city")
        secret = log.remember("A secret.")
        record = erase(stack, me.owner, secret)
        anchor(stack)
        monkeypatch.setattr(log, "_run", lambda call: steps.run(call, after_a_commit))
        verified, whole = log.verify(first.id), log.verify_log()
    assert verified.existed_by <= whole.existed_by
    assert whole.anchored_count > 2
    assert whole.pending_count > 0

    answer = verify_export()
    assert (answer["verdict"], answer["current"]) == ("verified", True)
    assert [(each["id"], each["by"]) for each in answer["superseded"]] == [(first.id, second.id)]
    assert [(each["id"], each["by"]) for each in answer["erased"]] == [(secret.id, record.id)]
    (tmp_path / "log.jsonl").write_text(export())
    imported = json.loads(run("import", tmp_path / "log.jsonl", "--json"))
    assert imported == {"memories": answer["anchoredCount"] - 1, "added": 0}
    if not stack.is_shared:
        return

    with pytest.raises(InputError, match="no owner has an account"):
        read_user_commit(stack.rpc.url, new_owner(), registry=registry)
    env = stack.env | {"MOORLOG_API_URL": api.url}
    (tmp_path / ".moorlog").mkdir()
    (tmp_path / ".moorlog/env").write_text("".join(f"{k}={v}\n" for k, v in env.items()))
    section = sections("docs/witness.md")["Run one"]
    (example,), (output,) = code_blocks(section, "sh"), code_blocks(section, "text")
    command = ["bash", "-e", "-c", example]
    shell = subprocess.run(command, cwd=tmp_path, env=shell_env({}), capture_output=True, text=True)
    assert re.fullmatch(re.escape(output).replace("…", ".+"), shell.stdout), shell.stderr
