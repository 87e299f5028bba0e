from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
CASES = Path(__file__).with_name("alerts.yml")


def test_the_configuration_is_valid(promtool):
    promtool("check", "config", ROOT / "deploy/prometheus/prometheus.yml")


def test_alerts_fire_on_faults_and_not_on_their_look_alikes(promtool):
    promtool("test", "rules", CASES)


def test_every_alert_is_tested_and_documented():
    [group] = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]
    cases = [case for test in yaml.safe_load(CASES.read_text())["tests"] for case in test["alert_rule_test"]]
    alerts = {rule["alert"] for rule in group["rules"]}
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert alerts == {case["alertname"] for case in cases if case["exp_alerts"]}
    assert {name for name in alerts if f"`{name}`" not in manual} == set()
