"""A `moorlog` command that an ordinary user can run, though root's own Python may lie in /root."""

import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

from tests.support.hosted import ORDINARY_USER
from tests.support.manual import ROOT, VENV_BIN


def install_command(folder):
    """Returns the folder to put on PATH. What the user can't reach is copied, not opened up."""
    if not ORDINARY_USER:
        return VENV_BIN
    python = Path(sys.executable).resolve()
    if not _can_read(python):
        python = _copy_python(python, folder / "python")
    libraries = Path(sysconfig.get_path("purelib"))
    if not _can_read(libraries / "click/__init__.py"):
        libraries = shutil.copytree(libraries, folder / "libraries")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for package, source in project["tool"]["setuptools"]["package-dir"].items():
        shutil.copytree(ROOT / source, folder / "project" / package.replace(".", "/"))

    paths = [f"PYTHONPATH={folder}/project:{libraries}", f"LD_LIBRARY_PATH={folder}/python/lib"]
    line = shlex.join(["env", *paths, str(python), "-SP", "-m", "moorlog"])
    (folder / "moorlog").write_text(f'#!/bin/sh\nexec {line} "$@"\n')
    (folder / "moorlog").chmod(0o700)
    subprocess.run(["chown", "-R", str(ORDINARY_USER.pw_uid), folder], check=True)
    return folder


def _copy_python(python, prefix):
    standard = Path(sysconfig.get_path("stdlib"))
    unused = shutil.ignore_patterns("site-packages", "test", "idlelib", "config-*", "*.opt-?.pyc")
    shutil.copytree(standard, prefix / "lib" / standard.name, ignore=unused)
    for library in standard.parent.glob("*.so.*"):
        shutil.copy(library, prefix / "lib")
    (prefix / "bin").mkdir()
    return shutil.copy(python, prefix / "bin")


def _can_read(path):
    user = {"user": ORDINARY_USER.pw_uid, "group": ORDINARY_USER.pw_gid, "extra_groups": []}
    return subprocess.run(["test", "-r", path], cwd="/", **user).returncode == 0
