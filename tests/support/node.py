"""The TypeScript package, and the Node that runs it."""

import shutil
import subprocess

from moorlog.dev.environment import inherited_env
from tests.support.manual import ROOT, lacking

PACKAGE = ROOT / "clients" / "typescript"


def need_node():
    if not (shutil.which("node") and (PACKAGE / "node_modules" / ".installed").exists()):
        lacking("Node 20.19 or later, and then scripts/setup-typescript")


def node(*arguments, env=None):
    """Run Node in the package's folder, and fail with its output if it fails."""
    need_node()
    env = inherited_env() | {"NO_COLOR": "1"} | (env or {})
    command = ["node", *map(str, arguments)]
    done = subprocess.run(command, cwd=PACKAGE, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def vitest(project, env):
    node("node_modules/vitest/vitest.mjs", "run", "--project", project, env=env)
