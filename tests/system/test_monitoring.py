"""The dashboard and the alerts against a real Prometheus that scrapes the real service."""

import json
import math
import random
import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/prometheus/alerts.yml"
DASHBOARD = json.loads((ROOT / "deploy/grafana/online-sgd.json").read_text())
REQUEST = {"x": {"price": 1}}


def test_every_query_has_data(service, prometheus, tmp_path):
    state = tmp_path / "state"
    running = service(
        "run", "--task", "binary", "--state", state, "--name", "shop", "--checkpoint-seconds", 1
    )
    server = prometheus(f"127.0.0.1:{running.port}", rules=[ALERTS])
    server.wait_for("online_sgd_examples_total == 0")
    # The feature gives the label away, until the stream drifts into coin flips.
    coin = random.Random(0)
    running.learn(
        [{"x": {"price": n % 2}, "y": n % 2 if n < 5000 else coin.randrange(2)} for n in range(10_000)]
    )
    running.predict(REQUEST)
    server.wait_for("increase(online_sgd_predict_seconds_count[5m]) > 0")

    [variable] = [item for item in DASHBOARD["templating"]["list"] if item["name"] == "model"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert [labels[label] for labels, _ in server.query(metric)] == ["shop"]

    targets = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
    for target in targets + DASHBOARD["annotations"]["list"]:
        query = target["expr"].replace("$__rate_interval", "5m")
        for labels, value in server.wait_for(query.replace("$model", "shop")):
            assert math.isfinite(value), query
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= labels.keys(), query
        assert server.query(query.replace("$model", "another")) == [], query

    # The rules' unit tests make up their own series, so only this notices a renamed metric or label.
    [group] = yaml.safe_load(ALERTS.read_text())["groups"]
    for rule in group["rules"]:
        for selector in re.findall(r"(?:online_sgd_\w+|\bup\b)(?:{.*?})?", rule["expr"]):
            server.wait_for(selector)
    assert server.query('ALERTS{severity="critical", alertstate="firing"}') == []


def test_metrics_pass_promtool_and_are_documented(service, promtool, tmp_path):
    running = service("run", "--task", "binary", "--state", tmp_path / "state", "--name", 'a"b\\c')
    running.learn([REQUEST | {"y": number % 2} for number in range(50)])
    running.wait_for_examples(50)
    running.predict(REQUEST)
    text = running.http.get("/metrics").text

    promtool("check", "metrics", stdin=text)
    assert {sample.labels["model"] for sample in running.scrape()} == {'a"b\\c'}
    table = (ROOT / "docs/monitoring.md").read_text().partition("## Metrics")[2].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\|[^|]*", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)", first_cells)) == set(re.findall(r"# TYPE online_sgd_(\w+)", text))
