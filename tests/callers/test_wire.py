"""The /v1 routes as other languages see them: plain msgpack and JSON, with nothing of `poolhouse`."""

import itertools

import httpx
import msgpack
import numpy as np
import pytest

from tests.callers.samples import INDICES, POOLED, X, in_json, on_the_wire
from tests.checks import random_tensor

REQUEST = {"input": on_the_wire(X), "mode": "max", "kernel_size": 2}
REPLY = {"output": on_the_wire(POOLED)}


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as connected:
        yield connected


def post(http, route, fields):
    reply = http.post(f"/v1/{route}", content=msgpack.packb(fields), headers={"Content-Type": "application/msgpack"})
    assert (reply.status_code, reply.headers["Content-Type"]) == (200, "application/msgpack"), reply.text
    return msgpack.unpackb(reply.content)


@pytest.mark.parametrize("side", [4, 400])
def test_keys_in_any_order(http, side):
    x = random_tensor((1, 1, side, side))
    expected = {"output": on_the_wire(x.reshape(1, 1, side // 2, 2, -1, 2).max(axis=(3, 5)))}
    for tensor in itertools.permutations(on_the_wire(x).items()):
        for fields in itertools.permutations((REQUEST | {"input": dict(tensor)}).items()):
            assert post(http, "pool", dict(fields)) == expected


def test_nil_means_absent(http):
    tensor = on_the_wire(X) | dict.fromkeys(["id", "scale", "zero_point"])
    absent = dict.fromkeys(["stride", "padding", "output_size", "keep", "layout"])
    assert post(http, "pool", REQUEST | absent | {"input": tensor}) == REPLY


def test_whole_floats_are_integers(http):
    tensor = on_the_wire(X) | {"shape": [1.0, 1.0, 4.0, 4.0]}
    assert post(http, "pool", REQUEST | {"input": tensor, "kernel_size": [2.0, 2], "padding": 0.0}) == REPLY


def test_boxes_as_nested_arrays(http):
    regions = {"input": on_the_wire(X), "output_size": 2, "spatial_scale": 1}
    assert post(http, "roi_pool", regions | {"boxes": [[0, 0, 0.0, 3, 3.25]]}) == REPLY
    assert post(http, "roi_pool", regions | {"boxes": []})["output"]["shape"] == [0, 1, 2, 2]


@pytest.mark.parametrize("keep", [False, True])
def test_replies_can_be_sent_back(http, keep):
    pooled = post(http, "pool", REQUEST | {"return_indices": True, "keep": keep})
    restored = post(http, "unpool", {"input": pooled["output"], "indices": pooled["indices"], "kernel_size": 2})
    assert restored == {"output": on_the_wire(X * np.isin(X, INDICES))}


def test_the_life_of_a_resident_tensor(http):
    resident = post(http, "tensors", {"tensor": on_the_wire(X), "ttl": 60})
    path = f"/v1/tensors/{resident['id']}"
    assert resident == {"id": resident["id"], "dtype": "float32", "shape": [1, 1, 4, 4]}
    assert post(http, "pool", REQUEST | {"input": {"id": resident["id"]}}) == REPLY
    assert msgpack.unpackb(http.get(path).content) == on_the_wire(X)
    assert http.get(path, headers={"Accept": "application/json"}).json() == in_json(X)
    assert [http.request(method, path).status_code for method in ("DELETE", "DELETE", "GET")] == [204, 204, 404]


def test_a_dry_run_needs_no_data(http):
    fields = REQUEST | {"input": {"dtype": "float16", "shape": [8, 3, 9, 9]}, "return_indices": True, "dry_run": True}
    assert post(http, "pool", fields) == {
        "output": {"dtype": "float16", "shape": [8, 3, 4, 4]},
        "indices": {"dtype": "uint32", "shape": [8, 3, 4, 4]},
    }


def test_json_spells_out_what_is_not_finite(http):
    tensor = in_json(X) | {"data": ["nan", 0, "inf", 0, 0, 0, 0, 0, "-inf", "-inf", 0.5, 0, "-inf", "-inf", 0, 0]}
    reply = http.post("/v1/pool", json=REQUEST | {"input": tensor})
    assert reply.json() == {"output": in_json(POOLED) | {"data": ["nan", "inf", "-inf", 0.5]}}


def test_accept_chooses_the_format_of_the_reply(http):
    reply = http.post("/v1/pool", json=REQUEST | {"input": in_json(X)}, headers={"Accept": "application/msgpack"})
    assert msgpack.unpackb(reply.content) == REPLY
    headers = {"Content-Type": "application/x-msgpack", "Accept": "application/json"}
    assert http.post("/v1/pool", content=msgpack.packb(REQUEST), headers=headers).json() == {"output": in_json(POOLED)}


def test_every_example_in_the_openapi_document_works(http):
    document = http.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    operations = {path: methods["post"] for path, methods in document["paths"].items() if "post" in methods}
    assert len(operations) == 6
    for path, operation in operations.items():
        body = operation["requestBody"]["content"]["application/json"]
        reply = http.post(path, json=body["example"])
        assert reply.status_code == 200, reply.text
        for content, fields in (
            (body, body["example"]),
            (operation["responses"]["200"]["content"]["application/json"], reply.json()),
        ):
            schema = schemas[content["schema"]["$ref"].rpartition("/")[2]]
            assert set(schema.get("required", [])) <= fields.keys() <= schema["properties"].keys()


@pytest.mark.parametrize("length", [16, 1 << 20])
def test_an_offer_of_http2_is_ignored(http, length):
    x = np.resize(np.frombuffer(b"\r\nUpgrade: h2c\r\n", np.uint8), (1, 1, 1, length))
    body = msgpack.packb({"input": on_the_wire(x), "mode": "max", "kernel_size": 1})
    offer = {"Connection": "Upgrade, HTTP2-Settings", "HTTP2-Settings": "AAEAAEAAAAIAAAAB", "Upgrade": "h2c"}
    for _ in range(2):  # the second reuses the connection
        reply = http.post("/v1/pool", content=body, headers=offer | {"Content-Type": "application/msgpack"})
        assert msgpack.unpackb(reply.content) == {"output": on_the_wire(x)}
