"""The walk-throughs, followed as a reader would, against one `moorlog dev`."""

import re
import shlex
import subprocess

import pytest

from tests.support.logs import new_owner
from tests.support.manual import ROOT, VENV_BIN, code_blocks, running_dev, shell_env
from tests.support.node import PACKAGE, need_node


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A folder in which the first step of each page has been taken."""
    folder = tmp_path_factory.mktemp("checkout")
    (folder / ".venv").symlink_to(VENV_BIN.parent)
    with running_dev(folder):
        yield folder


@pytest.mark.parametrize("page", ["first-agent.md", "check-a-proof.md", "erasure.md"])
def test_a_walk_through_prints_what_it_shows(page, checkout):
    text = (ROOT / "docs" / page).read_text("utf-8")
    start, *commands = code_blocks(text, "sh")
    assert start == "scripts/moorlog dev\n"
    # On both pages, the Python comes after the last of the shell commands.
    python = shlex.join(["python", "-c", "".join(code_blocks(text, "python"))])
    follow(checkout, [*commands, python], code_blocks(text, "text"))


def test_the_packed_typescript_package_runs_the_manuals_example_and_its_readmes(checkout):
    need_node()
    for name in "clients", "scripts":
        (checkout / name).symlink_to(ROOT / name)
    text = (ROOT / "docs/typescript.md").read_text("utf-8")
    (_, install, run), (example,) = code_blocks(text, "sh"), code_blocks(text, "js")
    (readmes,) = code_blocks((PACKAGE / "README.md").read_text("utf-8"), "js")
    owner = new_owner()
    commands = [
        "export npm_config_prefer_offline=true npm_config_audit=false\n",
        install,
        f"echo {shlex.quote(example)} > agent.mjs\n",
        run,
        f"export OWNER={owner} MOORLOG_API_KEY=$(moorlog apikey create --owner {owner})\n",
        shlex.join(["node", "--input-type=module", "--eval", readmes]),
    ]
    shown = "".join(re.findall(r"^// (.*\n)", readmes, re.MULTILINE))
    follow(checkout, commands, [*code_blocks(text, "text"), shown])


def follow(checkout, commands, outputs):
    command = ["bash", "-eo", "pipefail", "-c", "".join(commands)]
    shell = subprocess.run(command, cwd=checkout, env=shell_env({}), capture_output=True, text=True)
    assert shell.returncode == 0, shell.stdout + shell.stderr

    printed = shell.stdout
    assert outputs and all(outputs)
    for output in outputs:  # in order; `…` stands for any part of a line
        found = re.search("^" + re.escape(output).replace("…", ".+"), printed, re.MULTILINE)
        assert found, f"the page shows:\n{output}\nbut what follows is:\n{printed}"
        printed = printed[found.end() :]
