import json
import re
import subprocess
from contextlib import contextmanager, suppress
from functools import partial

import httpx2
import yaml

from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import free_port
from moorlog.dev.install import install, user_cache
from moorlog.dev.process import Process
from tests.support.api import http
from tests.support.logs import new_owner, query, write
from tests.support.manual import DEPLOY, debian_program, sections
from tests.support.metrics import scrape
from tests.support.waiting import wait_for

CONFIG = DEPLOY / "prometheus"
(GROUP,) = yaml.safe_load((CONFIG / "alerts.yml").read_text())["groups"]
RULES = {rule["alert"]: rule for rule in GROUP["rules"]}
PANELS = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]


def test_promtool_passes_the_rules_tests():
    command = [debian_program("promtool"), "test", "rules", CONFIG / "alerts.test.yml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_is_tested_both_ways_and_has_a_runbook_section():
    tests = yaml.safe_load((CONFIG / "alerts.test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    tested = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert tested == {(name, fires) for name in RULES for fires in (True, False)}

    runbook = sections("docs/runbook.md")
    assert list(runbook) == list(RULES)
    for name, rule in RULES.items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
        assert re.findall(r"^\*\*(\w+)", runbook[name], re.MULTILINE) == ["Means", "Run", "Mended"]


@contextmanager
def prometheus(folder, metrics_urls):
    """The shipped configuration, but for its targets and its pace. Yields a function to query."""
    config = yaml.safe_load((CONFIG / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(CONFIG / name) for name in config["rule_files"]]
    targets = [url.removeprefix("http://") for url in metrics_urls]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = targets
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [install("prometheus", "2", user_cache()) / "prometheus"]
    command += [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    command += [f"--web.listen-address={address}"]
    server = Process("prometheus", command, folder / "prometheus.log", inherited_env())

    def is_ready():
        assert server.running, server.output()
        with suppress(httpx2.TransportError):
            return http.get(f"http://{address}/-/ready").status_code == 200

    def ask(expression):
        answer = http.get(f"http://{address}/api/v1/query", params={"query": expression}).json()
        assert answer["status"] == "success", (expression, answer)
        return [float(series["value"][1]) for series in answer["data"]["result"]]

    try:
        wait_for(is_ready)
        yield ask
    finally:
        server.kill()


def test_a_real_prometheus_answers_every_query_and_alerts_when_the_chain_stops(own_stack, tmp_path):
    stack, owner = own_stack, new_owner()
    urls = [stack.env["MOORLOG_METRICS_URL"], f"http://127.0.0.1:{free_port()}"]
    stack.env["MOORLOG_AUDIT_INTERVAL"] = "3"
    for url in urls:
        stack.spawn("worker", "--concurrency", 1, env={"MOORLOG_METRICS_URL": url})
    stack.spawn("beat")

    with prometheus(tmp_path, urls) as ask:
        wait_for(lambda: ask("count(moorlog_last_audit_timestamp_seconds > 0)") == [2])
        write(stack, owner, 3)
        wait_for(lambda: ask("min(moorlog_write_to_finalized_seconds_count)") == [3])
        wait_for(lambda: ask("max(moorlog_anchor_lag_seconds)") == [0])

        def panel(title):
            (targets,) = (each["targets"] for each in PANELS if each["title"] == title)
            return [ask(each["expr"].replace("$__rate_interval", "1m")) for each in targets]

        for each in PANELS:
            wait_for(lambda title=each["title"]: all(panel(title)), what=each["title"])
        for rule in RULES.values():
            wait_for(lambda rule=rule: ask(rule["expr"]) == [], what=f"{rule['alert']} to be quiet")
            for name in re.findall(r"moorlog_\w+", rule["expr"]):  # a misspelt one is quiet too
                wait_for(partial(ask, name), what=name)

        stack.chain.stop()
        write(stack, owner, 2)
        wait_for(lambda: ask('min(moorlog_alarm{cause="rpc_unavailable"})') == [1])
        wait_for(lambda: panel("Backlog") == [[2], [1]], what="two workers to count as one")
        # Most of the ten minutes are skipped. The lag climbs the rest by itself.
        skip = 599 - scrape(urls[0])["moorlog_anchor_lag_seconds"]
        query(stack, "UPDATE appends SET written_at = written_at - :s * interval '1 s'", s=skip)
        firing = 'ALERTS{alertname="MoorlogAnchorLag", alertstate="firing"}'
        wait_for(lambda: ask(firing))

        stack.chain.start()
        wait_for(lambda: ask("max(moorlog_anchor_lag_seconds)") == [0] and not ask(firing))
