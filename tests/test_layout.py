import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "worker" / "moorlog"
LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)


def test_imports_point_up_the_architectures_list():
    assert set(LAYERS) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    for rank, layer in enumerate(LAYERS):
        allowed = (
            {"proof", "protocol", "chain", "client"}
            if layer == "client"
            else set(LAYERS[: rank + 1])
        )
        for path in (PACKAGE / layer).rglob("*.py"):
            imported = set(re.findall(r"(?:from|import) moorlog\.(\w+)", path.read_text("utf-8")))
            assert imported & set(LAYERS) <= allowed, path


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {f"moorlog.{layer}" for layer in LAYERS} <= set(listed)
