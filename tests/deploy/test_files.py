"""What can be checked of the container and systemd files with no engine, and no running systemd."""

import json
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from moorlog.dev.install import install, user_cache
from tests.support.manual import DEPLOY, ROOT, VENV_BIN, debian_program, shell_env

UNITS = ["moorlog-api.service", "moorlog-beat.service", "moorlog-worker.service"]


@pytest.fixture
def compose_config(tmp_path):
    (tmp_path / "moorlog.env").write_text("MOORLOG_RPC_URL='http://node/?a=1&b=$2'\n")
    (tmp_path / "worker.env").write_text("MOORLOG_AUTHORITY_KEYPAIR=[1,2]\n")
    (tmp_path / "api.env").write_text("MOORLOG_MASTER_KEY=00\n")
    program = install("docker-compose", "5", user_cache()) / "docker-compose"

    def config(**variables):
        lines = (f"{name}={value}\n" for name, value in variables.items())
        (tmp_path / "compose.env").write_text(f"SETTINGS={tmp_path}\n{''.join(lines)}")
        env = {"COMPOSE_FILE": str(DEPLOY / "compose.yaml"), "COMPOSE_ENV_FILES": "compose.env"}
        command = [program, "--profile=cli", "config", "--format=json"]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    return config


def test_compose_has_no_default_password(compose_config):
    assert "REDIS_PASSWORD" in compose_config(POSTGRES_PASSWORD="a").stderr
    assert "POSTGRES_PASSWORD" in compose_config(REDIS_PASSWORD="a").stderr


def test_compose_stays_on_loopback_and_gives_each_key_only_where_it_is_needed(compose_config):
    result = compose_config(POSTGRES_PASSWORD="a", REDIS_PASSWORD="b")
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"]

    def those(have):
        return {name for name, service in services.items() if have(service)}

    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert those(lambda s: "MOORLOG_MASTER_KEY" in s["environment"]) == {"api", "cli"}
    assert those(lambda s: "MOORLOG_AUTHORITY_KEYPAIR" in s["environment"]) == {"worker", "cli"}
    assert those(lambda s: "healthcheck" not in s) == {"migrate", "cli"}
    assert those(lambda s: s.get("read_only")) == those(lambda s: "build" in s)
    assert {"postgres", "worker"} <= those(lambda s: "volumes" in s)


def test_the_image_is_built_from_all_that_the_package_needs_and_is_not_run_by_root():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", dockerfile, re.MULTILINE)
    copied = set(" ".join(copies).split())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {*project["tool"]["setuptools"]["package-dir"].values(), project["project"]["readme"]}
    assert needed <= copied
    assert all((ROOT / path).exists() for path in copied)
    allowed = re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert copied == set(allowed)
    assert re.search(r"^USER [1-9]", dockerfile.rpartition("FROM ")[2], re.MULTILINE)


def test_systemd_accepts_the_units_and_rates_them_hardened(tmp_path):
    analyze = debian_program("systemd-analyze")
    units = Path(shutil.copytree(DEPLOY / "systemd", tmp_path / "units"))
    assert sorted(path.name for path in units.glob("*.service")) == UNITS
    for unit in units.glob("*.service"):  # systemd wants the program to exist
        unit.write_text(unit.read_text().replace("/opt/moorlog/bin", str(VENV_BIN)))

    def check(*arguments):
        command = [analyze, *arguments, *(units / name for name in UNITS)]
        result = subprocess.run(command, env=shell_env({}), capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stderr

    assert "moorlog" not in check("verify")  # an unknown setting is only a warning
    check("security", "--offline=true", "--threshold=20")  # an exposure of at most 2 in 10
