"""Processes that start in milliseconds, forked from one that has only done the slow imports.

They can't be forked from pytest: once obstore has run in a process, it hangs in its forks.
"""

import multiprocessing
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

WARM = multiprocessing.get_context("forkserver")
WARM.set_forkserver_preload(
    [
        "pytest",
        "httpcore2",
        "sqlalchemy.dialects.postgresql.psycopg",
        "moorlog.anchoring.sweep",
        "moorlog.cli.restore",
        "moorlog.cli.status",
    ]
)


def start(function, *arguments):
    process = WARM.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def finish(process, timeout=60):
    """Its exit code, or None if it hung."""
    process.join(timeout)
    exit_code = process.exitcode
    process.kill()
    return exit_code


def run_command(arguments, env, cwd, timeout):
    """As `subprocess.run` would run `moorlog ARGUMENTS`, with no input."""
    with TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        exit_code = finish(start(_be_command, arguments, env, cwd, outputs), timeout)
        printed = [each.read_text("utf-8") for each in outputs]
    if exit_code is None:
        raise subprocess.TimeoutExpired(arguments, timeout, *printed)
    return subprocess.CompletedProcess(arguments, exit_code, *printed)


def _be_command(arguments, env, cwd, outputs):
    from moorlog.cli import main

    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    main(arguments, prog_name="moorlog")
