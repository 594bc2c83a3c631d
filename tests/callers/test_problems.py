"""Every documented error status, as problem+json."""

from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection

import httpx
import msgpack
import pytest

from tests.callers.samples import X, on_the_wire
from tests.servers import running_server, wait_until

HEADERS = {"Authorization": "Bearer key", "Content-Type": "application/msgpack"}
BUDGET = 4 << 20


def body(**changes):
    return msgpack.packb({"input": on_the_wire(X), "mode": "max", "kernel_size": 2} | changes)


@pytest.fixture(scope="module")
def strict_server():
    limits = {"max_body_bytes": BUDGET, "max_inflight_bytes": BUDGET, "queue_seconds": 0.05, "stall_seconds": 2}
    with running_server(module="tests.callers.deviceless", api_key="key", **limits) as running:
        yield running


def send(server, content=None, method="POST", path="/v1/pool", **headers):
    headers = HEADERS | {name.replace("_", "-"): value for name, value in headers.items()}
    content = body() if content is None else content
    return httpx.request(method, server.url + path, content=content, headers=headers, trust_env=False)


def assert_problem(reply, status, code, field=None):
    assert (reply.status_code, reply.headers["Content-Type"]) == (status, "application/problem+json"), reply.text
    problem = reply.json()
    assert problem.pop("detail")
    expected = {"title": HTTPStatus(status).phrase, "status": status, "code": code}
    assert problem == expected | ({"field": field} if field else {})


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"content": body()[:-3]}, (400, "malformed")),
        ({"content": b""}, (400, "malformed")),
        ({"content": b"{", "Content_Type": "application/json"}, (400, "malformed")),
        ({"Authorization": "Bearer wrong"}, (401, "unauthorized")),
        ({"content": body(input={"id": "gone"})}, (404, "not_found", "input")),
        ({"path": "/v1/nothing"}, (404, "no_route")),
        ({"method": "PUT"}, (405, "no_route")),
        ({"content": body(kernel_size=None, output_size=2**20)}, (413, "max_output_bytes")),
        ({"Content_Type": "text/plain"}, (415, "unsupported_media_type")),
        ({"content": body(kernel_size=0)}, (422, "invalid_argument", "kernel_size")),
        ({"content": body(strides=1)}, (422, "invalid_argument", "strides")),
        ({"content": body(input=None)}, (422, "invalid_argument", "input")),
        ({"content": body(input=on_the_wire(X) | {"data": b"short"})}, (422, "invalid_argument", "input")),
        ({"content": body(input=on_the_wire(X) | {"data": None})}, (422, "invalid_argument", "input")),
        ({}, (503, "no_device")),
    ],
)
def test_refusals(strict_server, changes, expected):
    assert_problem(send(strict_server, **changes), *expected)


def test_a_stalled_upload_gets_408_and_meanwhile_others_429(strict_server):
    def refused_as_busy():
        reply = send(strict_server, bytes(BUDGET // 4))
        return reply if reply.status_code == 429 else None

    with closing(HTTPConnection("127.0.0.1", strict_server.port, timeout=30)) as stalled:
        stalled.request("POST", "/v1/pool", b"\x83", HEADERS | {"Content-Length": str(BUDGET)})
        busy = wait_until(refused_as_busy, 10)
        late = stalled.getresponse()
        assert_problem(httpx.Response(late.status, headers=late.getheaders(), content=late.read()), 408, "stalled")
    assert_problem(busy, 429, "busy")
    assert busy.headers["Retry-After"] == "1"


def test_only_probes_and_the_description_need_no_key(strict_server):
    paths = ["/healthz", "/readyz", "/docs", "/openapi.json", "/metrics", "/v1/devices", "/v2"]
    statuses = [send(strict_server, b"", "GET", path, Authorization="").status_code for path in paths]
    assert statuses == [200] * 4 + [401] * 3
