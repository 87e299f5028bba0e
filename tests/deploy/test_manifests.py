"""No container runs here: the real tools read each manifest, and the real parser reads its command."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from online_sgd.services import flags
from tests.fixtures.programs import require

ROOT = Path(__file__).parents[2]
IMAGE_ENVIRONMENT = dict(
    word.split("=")
    for word in (ROOT / "deploy/Dockerfile").read_text().split()
    if word.startswith("ONLINE_SGD_")
)


def output(program, *arguments):
    path = require(program, f"micromamba install -c conda-forge {program}, or brew install {program}")
    return subprocess.run([path, *arguments], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def services():
    return json.loads(output("docker-compose", "config", "--format", "json"))["services"]


def options_of(service):
    return flags.parse(service["command"], IMAGE_ENVIRONMENT | service["environment"])[1]


def test_compose_publishes_on_loopback_only(services):
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", ())} == {"127.0.0.1"}


def test_compose_mounts_files_that_exist(services):
    mounts = [m["source"] for s in services.values() for m in s.get("volumes", ()) if m["type"] == "bind"]
    assert mounts
    assert [path for path in mounts if not Path(path).exists()] == []


def test_compose_joins_the_producer_the_learner_and_prometheus(services):
    producer, learner = options_of(services["producer"]), options_of(services["learner"])
    assert producer.produce_only
    assert (producer.kafka, producer.topic) == (learner.kafka, learner.topic)
    assert f"://{learner.kafka}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"--topic {learner.topic} " in " ".join(services["topic"]["command"])
    assert learner.state.is_relative_to(services["learner"]["volumes"][0]["target"])
    [job] = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert job["static_configs"] == [{"targets": [f"learner:{learner.port}"]}]


def test_kubernetes_runs_one_learner_with_its_state_on_a_volume():
    built = {
        item["kind"]: item for item in yaml.safe_load_all(output("kustomize", "build", "deploy/kubernetes"))
    }
    deployment = built["Deployment"]["spec"]
    pod = deployment["template"]["spec"]
    [container] = pod["containers"]
    _, options = flags.parse(container["args"], IMAGE_ENVIRONMENT | built["ConfigMap"]["data"])

    assert (deployment["replicas"], deployment["strategy"]) == (1, {"type": "Recreate"})
    assert pod["enableServiceLinks"] is False
    assert container["ports"][0]["containerPort"] == options.port
    assert options.ready_examples > 0
    [mount] = [m["name"] for m in container["volumeMounts"] if options.state.is_relative_to(m["mountPath"])]
    claim = {"claimName": built["PersistentVolumeClaim"]["metadata"]["name"]}
    assert {"name": mount, "persistentVolumeClaim": claim} in pod["volumes"]
    assert built["Service"]["spec"]["selector"] == deployment["template"]["metadata"]["labels"]


def test_kubernetes_with_replicas_and_ray(tmp_path):
    kustomization = shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "copy") / "kustomization.yaml"
    kustomization.write_text(
        kustomization.read_text().replace("components: []", "components: [replicas, ray]")
    )
    items = yaml.safe_load_all(output("kustomize", "build", kustomization.parent))
    built = {(item["kind"], item["metadata"]["name"]): item for item in items}
    [replicas] = [item["spec"]["template"] for (kind, _), item in built.items() if kind == "Deployment"]
    ray = built["RayCluster", "online-sgd"]["spec"]
    head, [readers] = ray["headGroupSpec"]["template"], ray["workerGroupSpecs"]

    def options_in(pod):
        container = pod["spec"]["containers"][-1]
        variables = built["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"]
        arguments = [variables.get(word.strip("$()"), word) for word in container["args"]]
        return flags.parse(arguments, IMAGE_ENVIRONMENT | variables)[1]

    learner = options_in(head)
    assert options_in(replicas).state == learner.publish
    assert learner.readers <= readers["replicas"] * int(readers["rayStartParams"]["num-cpus"])
    pods = [head, replicas, readers["template"]]
    assert len({container["image"] for pod in pods for container in pod["spec"]["containers"]}) == 1
    for name, pod in [("online-sgd", head), ("online-sgd-replicas", replicas)]:
        selector = built["Service", name]["spec"]["selector"].items()
        assert [other for other in (head, replicas) if selector <= other["metadata"]["labels"].items()] == [
            pod
        ]
    [home] = [volume["configMap"]["name"] for volume in head["spec"]["volumes"] if "configMap" in volume]
    assert built["ConfigMap", home]["data"] == {"ray_bootstrap_config.yaml": "{}"}
    # Kustomize adds its label to what a policy selects, so every pod of the cluster must carry it.
    policy = built["NetworkPolicy", "online-sgd-ray"]["spec"]
    for selector in (policy["podSelector"], policy["ingress"][0]["from"][0]["podSelector"]):
        for pod in (head, readers["template"]):
            labels = pod["metadata"]["labels"] | {"ray.io/cluster": "online-sgd"}
            assert selector["matchLabels"].items() <= labels.items()
