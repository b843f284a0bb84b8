"""Installing Mem0, and talking to `mem0_side.py`."""

import json
import os
import site
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

REQUIREMENT = "mem0ai==2.2.1"


@contextmanager
def local_mem0(
    folder: Path, model: str, contents: list[str]
) -> Iterator[Callable[[list[str]], Any]]:
    """Yields a function from questions to the seconds that they took."""
    script = Path(__file__).with_name("mem0_side.py")
    with subprocess.Popen(
        [_install(), script, folder, model, *site.getsitepackages()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        # One BLAS thread, since idle ones spin, and would slow both sides.
        env=os.environ
        | {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder), "OPENBLAS_NUM_THREADS": "1"},
    ) as process:

        def ask(texts: list[str]) -> Any:
            assert process.stdout
            print(json.dumps(texts), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        assert ask(contents) == len(contents)
        yield ask


def _install() -> Path:
    python = user_cache_path("moorlog") / "bench-mem0" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", REQUIREMENT], check=True)
    return python
