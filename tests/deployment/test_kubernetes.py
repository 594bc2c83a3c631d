"""The kustomizations, submitted to a real API server as a dry run. No pod starts."""

import json
import re
import secrets

import pytest
from pydantic import ByteSize, TypeAdapter

from tests.deployment.programs import ROOT, attempt, background, run
from tests.deployment.settings import assert_fits, parse_settings
from tests.servers import accepts_connections, free_port

MANIFESTS = ROOT / "deploy/kubernetes"
DRY_RUN = ("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=json")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    (folder / "kubeconfig").touch()
    run("openssl", "genrsa", "-out", folder / "accounts.key", "2048")
    store_port, peer_port, port = free_port(), free_port(), free_port()
    store = f"http://127.0.0.1:{store_port}"
    etcd = [
        *("etcd", f"--data-dir={folder}/etcd", f"--listen-peer-urls=http://127.0.0.1:{peer_port}"),
        *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
    ]
    api_server = [
        *("kube-apiserver", f"--etcd-servers={store}", f"--cert-dir={folder}", f"--secure-port={port}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *(f"--token-auth-file={folder}/tokens.csv", "--service-account-issuer=test"),
        *(f"--service-account-{use}-file={folder}/accounts.key" for use in ("key", "signing-key")),
    ]
    command = [
        *("kubectl", f"--kubeconfig={folder}/kubeconfig", f"--cache-dir={folder}/cache", "--namespace=poolhouse"),
        *(f"--server=https://127.0.0.1:{port}", f"--certificate-authority={folder}/apiserver.crt", f"--token={token}"),
    ]

    def api_is_ready():
        return accepts_connections(("127.0.0.1", port)) and attempt(*command, "get", "--raw=/readyz").returncode == 0

    with (
        background(*etcd, ready=lambda: accepts_connections(("127.0.0.1", store_port))),
        background(*api_server, ready=api_is_ready),
    ):
        run(*command, "create", "namespace", "poolhouse")
        run(*command, "label", "namespace", "poolhouse", "pod-security.kubernetes.io/warn=restricted")
        yield command


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def overlay(request):
    return request.param


@pytest.fixture(scope="module")
def objects(kubectl, overlay):
    """What the API server accepted, by kind and name."""
    accepted = json.loads(run(*kubectl, *DRY_RUN, f"--kustomize={MANIFESTS / overlay}"))["items"]
    return {(item["kind"], item["metadata"]["name"]): item for item in accepted}


def pod_of(workload):
    pod = workload["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    return pod, container, {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in container["env"]}


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [("readinessProbe", "readyProbe", "unknown field"), ("runAsNonRoot: true", "runAsNonRoot: false", "PodSecurity")],
)
def test_the_dry_run_refuses_a_mistake(kubectl, right, wrong, complaint):
    manifests = run("kubectl", "kustomize", MANIFESTS / "base").replace(right, wrong)
    result = attempt(*kubectl, *DRY_RUN, "--filename=-", input=manifests)
    assert result.returncode != 0
    assert complaint in result.stderr


def test_replicas_get_valid_settings_and_their_key_from_the_operators_secret(objects, overlay):
    pod, container, variables = pod_of(objects["StatefulSet", "poolhouse"])
    assert variables.pop("POOLHOUSE_API_KEY") == {"secretKeyRef": {"name": "poolhouse", "key": "api-key"}}
    assert variables.pop("POOLHOUSE_REPLICA")["fieldRef"]["fieldPath"] == "metadata.name"
    assert "Secret" not in {kind for kind, _ in objects}
    assert pod["enableServiceLinks"] is False

    settings, limits = parse_settings(variables), container["resources"]["limits"]
    assert settings.device == overlay
    assert ("nvidia.com/gpu" in limits) == (overlay == "gpu")
    assert pod["terminationGracePeriodSeconds"] > settings.drain_seconds
    assert_fits(settings, TypeAdapter(ByteSize).validate_python(limits["memory"] + "B"))


def test_the_proxy_knows_every_pod_that_the_autoscaler_can_start(objects):
    pod, _, variables = pod_of(objects["Deployment", "poolhouse-proxy"])
    config = objects["ConfigMap", pod["volumes"][0]["configMap"]["name"]]["data"]["haproxy.cfg"]
    autoscaler = objects["HorizontalPodAutoscaler", "poolhouse"]["spec"]
    kind, name = autoscaler["scaleTargetRef"]["kind"], autoscaler["scaleTargetRef"]["name"]
    pods = [f"{name}-{index}" for index in range(autoscaler["maxReplicas"])]
    assert re.findall(r'^ +server (\S+) "\1\.\$', config, re.MULTILINE) == pods

    service = objects[kind, name]["spec"]["serviceName"]
    assert objects["Service", service]["spec"]["clusterIP"] == "None"
    assert variables["REPLICA_DOMAIN"] == f"{service}.$(NAMESPACE).svc.cluster.local"


@pytest.mark.parametrize(
    ("workload", "service", "budget"),
    [
        (("StatefulSet", "poolhouse"), "poolhouse-replicas", "poolhouse-replicas"),
        (("Deployment", "poolhouse-proxy"), "poolhouse", "poolhouse-proxy"),
    ],
)
def test_services_and_budgets_select_their_own_pods(objects, workload, service, budget):
    labels = objects[workload]["spec"]["template"]["metadata"]["labels"]
    assert objects["Service", service]["spec"]["selector"] == labels
    assert objects["PodDisruptionBudget", budget]["spec"]["selector"]["matchLabels"] == labels
