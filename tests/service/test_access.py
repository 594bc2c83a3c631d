import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest

import poolhouse
from poolhouse_service.settings import ServerSettings
from poolhouse_service.web.access import Access
from tests import reference
from tests.checks import assert_identical
from tests.servers import running_server, wait_until
from tests.service.calls import Caller, pool_body, tensor
from tests.service.samples import KEY, MEDIUM, MIB, OTHER_KEY, SMALL, SMALL_BODY, assert_pooled

# The service does not know this spelling of 127.0.0.1, so it stands in for a public address without opening one.
SEEMS_PUBLIC = "127.1"


def test_it_listens_on_loopback_alone_by_default(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.9:80", "[::1]:8000", "pool.example:443"])
def test_without_keys_loopback_and_listed_hosts_are_accepted(impatient, host):
    assert impatient.get("/v1/devices", {"Host": host}).status == 200


@pytest.mark.parametrize("host", ["other.example", "localhost.example", "127.0.0.1.example", "a.pool.example", ""])
def test_without_keys_other_hosts_are_refused(impatient, host):
    assert impatient.get("/v1/devices", {"Host": host}).problem == (400, "host_not_allowed")


def test_with_keys_any_host_is_accepted(caller):
    assert_pooled(caller.post(SMALL_BODY, headers={"Host": "other.example"}))


def test_a_public_address_is_refused_without_keys():
    command = [sys.executable, "-m", "poolhouse_service", "serve", "--host", SEEMS_PUBLIC, "--port", "0"]
    ended = subprocess.run(command, env=os.environ | {"POOLHOUSE_API_KEY": ""}, capture_output=True, timeout=60)
    assert ended.returncode == 1
    assert b"--allow-no-key" in ended.stderr


@pytest.mark.parametrize("settings", [{"allow_no_key": True}, {"api_key": KEY}])
def test_a_public_address_is_served_with_keys_or_the_flag(settings):
    with running_server(host=SEEMS_PUBLIC, **settings) as server:
        assert Caller(server, KEY).get("/v1/devices").status == 200


@pytest.mark.parametrize("key", [KEY, OTHER_KEY])
def test_keys_come_from_the_environment_or_a_file(guarded, key):
    assert_pooled(Caller(guarded, key).post(SMALL_BODY))


@pytest.mark.parametrize("offer", [None, "Bearer", f"Basic {KEY}", f"Bearer {KEY[:-1]}", f"Bearer spare,{KEY}"])
def test_a_wrong_key_is_refused_before_the_body_is_read(guarded, offer):
    answer = Caller(guarded).post(length=MIB, headers={"Authorization": offer})
    assert answer.problem == (401, "unauthorized")
    assert answer.headers["WWW-Authenticate"] == "Bearer"


def test_only_health_and_the_description_need_no_key(guarded):
    expected = dict.fromkeys(["/healthz", "/readyz", "/docs", "/openapi.json"], 200)
    expected |= dict.fromkeys(["/metrics", "/v1/devices", "/v1/tensors/a.b", "/v2", "/nowhere"], 401)
    assert {path: Caller(guarded).get(path).status for path in expected} == expected


def test_every_key_is_compared_in_constant_time(monkeypatch):
    compared = []
    monkeypatch.setattr("hmac.compare_digest", lambda a, b: compared.append((len(a), len(b))) or a == b)
    Access(ServerSettings(api_key="a,much-longer,c")).owner("Bearer a")
    assert compared == [(64, 64)] * 3


def test_keys_reach_no_log_or_repr(guarded, caller, team):
    Caller(guarded, f"{KEY}x").get(f"/v1/tensors/{KEY}")
    caller.post(SMALL_BODY, headers={"X-Request-Id": "after-the-keys"})
    wait_until(lambda: "after-the-keys" in guarded.log)
    settings = ServerSettings(api_key=KEY)
    assert "secret" not in f"{guarded.log} {team!r} {settings!r} {vars(Access(settings))} {caller.get('/metrics')}"


def test_a_callers_text_reaches_no_compiler_log_or_header(guarded, caller):
    text, compiles = 'x"\r\nForged: -DX=1', guarded.faults.count("compile")
    changes = [{name: text} for name in ("mode", "layout", "padding", "index_scope", "rounding", text)]
    changes += [{"input": tensor(SMALL) | {"dtype": text}}, {"input": {"id": text}}]
    answers = [caller.post(pool_body(SMALL, **change)) for change in changes]
    answers.append(caller.get("/v1/tensors/%0d%0aForged:%201", {"X-Request-Id": 'Forged "a"'}))
    assert [answer.status for answer in answers] == [422] * len(changes) + [404]
    assert not any("Forged" in str(answer.headers) or "\n" in json.loads(answer.body)["detail"] for answer in answers)
    wait_until(lambda: answers[-1].headers["X-Request-Id"] in guarded.log)
    assert "Forged" not in guarded.log
    assert guarded.faults.count("compile") == compiles


def assert_serves(url):
    with poolhouse.Client(url) as client:
        for array in (SMALL, MEDIUM):
            assert_identical(client.max_pool(array, 2), reference.max_pool(array, 2))


def test_a_unix_socket(tmp_path_factory):
    with running_server(unix_socket=tmp_path_factory.mktemp("s") / "s") as server:
        assert_serves(server.url)
        assert not psutil.Process(server.process.pid).net_connections("inet")


@pytest.mark.skipif(not shutil.which("openssl"), reason="making a certificate needs openssl")
def test_tls(tmp_path, monkeypatch):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    with running_server(tls_cert=cert, tls_key=key) as server:
        with poolhouse.Client(server.url) as wary, pytest.raises(poolhouse.Unavailable, match="certificate"):
            wary.devices()
        monkeypatch.setenv("SSL_CERT_FILE", str(cert))
        assert_serves(server.url)
