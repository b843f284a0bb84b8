"""The programs that these tests need, and the manual's examples that they run."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from dotenv import dotenv_values

from moorlog.dev.environment import inherited_env
from tests.support.waiting import wait_for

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


@contextmanager
def running_dev(folder, *arguments, env=None):
    """Runs `moorlog dev` in the folder, and yields the settings that it writes."""
    command, settings = ["moorlog", "dev", *arguments], folder / ".moorlog/env"
    options = {"cwd": folder, "env": shell_env(env or {}), "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as dev:
        try:
            wait_for(lambda: settings.exists() or dev.poll() is not None)
            assert dev.poll() is None, dev.stderr.read()
            yield dotenv_values(settings)
        finally:
            dev.terminate()


def sections(page):
    """The text under each second-level heading."""
    parts = re.split(r"^## (.+)\n", (ROOT / page).read_text("utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def code_blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def shell_examples(text):
    return code_blocks(text, "sh")
