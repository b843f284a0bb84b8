import re
import subprocess

from moorlog.witness.serving import Metrics
from tests.support.manual import DEPLOY, ROOT, debian_program

RULES = DEPLOY / "prometheus" / "witness.yml"


def test_promtool_passes_the_rules_tests():
    command = [debian_program("promtool"), "test", "rules", RULES.with_suffix(".test.yml")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_rules_use_real_metrics_and_the_manual_lists_both():
    served = {family.name for family in Metrics().registry.collect()}
    page, rules = (ROOT / "docs/witness.md").read_text("utf-8"), RULES.read_text()
    assert set(re.findall(r"moorlog_\w+", rules)) <= served == set(re.findall(r"moorlog_\w+", page))
    assert re.findall(r"alert: (\w+)", rules) == re.findall(r"`(Moorlog\w+)`", page)
