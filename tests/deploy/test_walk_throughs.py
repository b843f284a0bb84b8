"""The walk-throughs, followed as a reader would, against one `moorlog dev`."""

import re
import shlex
import subprocess

import pytest

from tests.support.manual import ROOT, VENV_BIN, code_blocks, shell_env
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A folder in which the first step of each page has been taken."""
    folder = tmp_path_factory.mktemp("checkout")
    (folder / ".venv").symlink_to(VENV_BIN.parent)
    command, options = ["moorlog", "dev"], {"stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=shell_env({}), **options) as dev:
        try:
            wait_for(lambda: (folder / ".moorlog/env").exists() or dev.poll() is not None)
            assert dev.poll() is None, dev.stderr.read()
            yield folder
        finally:
            dev.terminate()


@pytest.mark.parametrize("page", ["first-agent.md", "check-a-proof.md"])
def test_a_walk_through_prints_what_it_shows(page, checkout):
    text = (ROOT / "docs" / page).read_text("utf-8")
    start, *commands = code_blocks(text, "sh")
    assert start == "scripts/moorlog dev\n"
    # On both pages, the Python comes after the last of the shell commands.
    python = shlex.join(["python", "-c", "".join(code_blocks(text, "python"))])

    command = ["bash", "-eo", "pipefail", "-c", "".join([*commands, python])]
    shell = subprocess.run(command, cwd=checkout, env=shell_env({}), capture_output=True, text=True)
    assert shell.returncode == 0, shell.stdout + shell.stderr

    outputs, printed = code_blocks(text, "text"), shell.stdout
    assert outputs
    for output in outputs:  # in order; `…` stands for any part of a line
        found = re.search("^" + re.escape(output).replace("…", ".+"), printed, re.MULTILINE)
        assert found, f"the page shows:\n{output}\nbut what follows is:\n{printed}"
        printed = printed[found.end() :]
