import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "worker" / "moorlog"
LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
SQL = re.compile(r"\b(SELECT|INSERT INTO|UPDATE \w+ SET|DELETE FROM|(CREATE|DROP|SET) [A-Z]+) ")
OTHER_TESTS = re.compile(r"^\s*(?:from|import) (?:\.|tests\b(?!\.support\b)).*", re.MULTILINE)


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


def test_all_sql_is_in_the_store():
    """But for `dev/`'s own: it makes a Postgres database, and keeps its chain in SQLite."""
    exempt = [PACKAGE / "dev/postgres.py", PACKAGE / "dev/chain/disk.py"]
    with_sql = {path for path in PACKAGE.rglob("*.py") if SQL.search(path.read_text("utf-8"))}
    assert {path for path in with_sql if PACKAGE / "store" not in path.parents} == set(exempt)


def test_tests_share_helpers_only_through_support():
    for path in (ROOT / "tests").rglob("*.py"):
        assert not OTHER_TESTS.findall(path.read_text("utf-8")), path
