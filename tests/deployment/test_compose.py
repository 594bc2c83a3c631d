"""The Compose files, as Compose itself reads them."""

import json

from tests.deployment.programs import ROOT, attempt, run
from tests.deployment.settings import assert_fits, parse_settings


def config_command(*files):
    return ["docker-compose", "--env-file=/dev/null", *(f"--file={name}" for name in files), "config", "--format=json"]


def services(*files, **variables):
    return json.loads(run(*config_command(*files), env=variables))["services"]


def published(service):
    return [(port["host_ip"], port["published"], port["target"]) for port in service.get("ports", [])]


def test_one_server_needs_no_key_and_is_published_on_loopback():
    (service,) = services("compose.yaml").values()
    assert published(service) == [("127.0.0.1", "8000", 8000)]
    assert parse_settings(service["environment"]).allow_no_key


def test_the_gpu_override_reserves_gpus_and_insists_on_them():
    (service,) = services("compose.yaml", "compose.gpu.yaml").values()
    (reservation,) = service["deploy"]["resources"]["reservations"]["devices"]
    assert (reservation["driver"], reservation["capabilities"]) == ("nvidia", ["gpu"])
    assert parse_settings(service["environment"]).device == "gpu"


def test_replicas_require_a_key():
    result = attempt(*config_command("compose.replicas.yaml"))
    assert result.returncode != 0
    assert "POOLHOUSE_API_KEY" in result.stderr


def test_replicas_are_reached_only_through_the_proxy_by_the_names_it_knows():
    replicas = services("compose.replicas.yaml", POOLHOUSE_API_KEY="key")
    proxy = replicas.pop("proxy")
    assert published(proxy) == [("127.0.0.1", "8000", 8000)]
    assert [volume["source"] for volume in proxy["volumes"]] == [str(ROOT / "deploy/haproxy/haproxy.cfg")]
    assert [replica["hostname"] for replica in replicas.values()] == ["poolhouse-0", "poolhouse-1", "poolhouse-2"]
    for replica in replicas.values():
        name = f"{replica['hostname']}.{proxy['environment']['REPLICA_DOMAIN']}"
        assert replica["networks"]["default"]["aliases"] == [name]
        assert replica["build"]["context"] == str(ROOT)
        assert not published(replica)
        settings = parse_settings(replica["environment"])
        assert (settings.api_key.get_secret_value(), settings.allow_no_key) == ("key", False)
        assert_fits(settings, int(replica["mem_limit"]))
