import re
import shlex
import subprocess

import click
import pytest
from click.testing import CliRunner

from moorlog.cli import main
from tests.support.api import Api
from tests.support.manual import ROOT, VENV_BIN, sections, shell_env, shell_examples
from tests.support.waiting import wait_for

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_the_examples_of_the_readme_the_api_and_the_runbook_run(stack, tmp_path):
    stack.spawn("worker")
    stack.spawn("beat")
    env = stack.env | {"MOORLOG_API_URL": Api(stack).ready().url}
    # What the README's first example, `moorlog dev`, leaves in a checkout.
    (tmp_path / ".venv").symlink_to(VENV_BIN.parent)
    (tmp_path / ".moorlog").mkdir()
    (tmp_path / ".moorlog/env").write_text("".join(f"{k}={v}\n" for k, v in env.items()))
    _, *use_it = shell_examples(sections("README.md")["Use it"])
    api = shell_examples((ROOT / "docs/api.md").read_text("utf-8"))[0]
    api = api.replace('"query":', '"mode": "substring", "query":')  # ranking downloads a model

    script = "".join([*use_it, 'curl() { command curl --fail "$@"; }\n', api])
    command = ["bash", "-eo", "pipefail", "-c", script]
    shell = subprocess.run(command, cwd=tmp_path, env=shell_env({}), capture_output=True, text=True)
    assert shell.returncode == 0, shell.stdout + shell.stderr
    for expected in ["verified", "moorlog_anchor_lag_seconds 0.0", '"content":"Likes tea."']:
        assert expected in shell.stdout

    def run(*arguments):  # in this process, which is much quicker
        return CliRunner().invoke(main, arguments, env=env)

    wait_for(lambda: run("doctor", "worker", "beat").exit_code == 0)
    for example in shell_examples((ROOT / "docs/runbook.md").read_text("utf-8")):
        for program, *arguments in (shlex.split(line, True) for line in example.splitlines()):
            result = run(*arguments)
            assert (program, result.exit_code) == ("moorlog", 0), (arguments, result.output)


@each_page
def test_every_command_and_option_that_a_page_names_exists(page):
    text = page.read_text("utf-8")
    code = "\n".join([*shell_examples(text), *re.findall(r"`(moorlog [^`]+)`", text)])
    for words in re.findall(r"(?<![\w./-])moorlog(?: --env-file \S+)* ([a-z][^|>#)\n]*)", code):
        command, words = main, words.split()
        while words and isinstance(command, click.Group):
            command = command.get_command(None, name := words.pop(0))
            assert command, name
        known = {"--help", *(name for param in command.params for name in param.opts)}
        assert {word for word in words if word.startswith("--")} <= known, command.name


@each_page
def test_every_link_within_the_project_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{path}#{anchor}"
