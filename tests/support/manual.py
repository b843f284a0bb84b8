"""The programs that these tests need, and the manual's examples that they run."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from moorlog.dev.environment import inherited_env

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
VENV_BIN = Path(sys.executable).parent


def lacking(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def debian_program(name):
    path = os.pathsep.join([str(VENV_BIN), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or lacking(f"{name}, which .ci/run installs from Debian")


def shell_env(variables):
    """As in a shell where the virtual environment is active."""
    return inherited_env() | {"PATH": f"{VENV_BIN}{os.pathsep}{os.environ['PATH']}"} | variables


def sections(page):
    """The text under each second-level heading."""
    parts = re.split(r"^## (.+)\n", (ROOT / page).read_text("utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def code_blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def shell_examples(text):
    return code_blocks(text, "sh")
