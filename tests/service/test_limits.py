import gzip
import json

import msgpack
import numpy as np
import pytest

import poolhouse
from poolhouse_service.settings import ServerSettings
from tests.service.calls import Caller, chunk, pool_body, read_answer, read_to_end, tensor
from tests.service.samples import BOXES, LIMITS, MIB, SMALL, SMALL_BODY, assert_pooled

CHUNKED = {"Transfer-Encoding": "chunked", "Content-Length": None}


def assert_over(answer, limit):
    assert answer.problem == (413, limit)
    assert limit in json.loads(answer.body)["detail"]


def test_defaults_take_a_gibibyte_and_100_000_boxes(server):
    described = {"dtype": "float32", "shape": [4, 256, 512, 512]}
    pool = {"input": described, "mode": "max", "kernel_size": 3, "stride": 1, "padding": 1, "dry_run": True}
    boxes = tensor(np.tile(np.float32([0, 0, 0, 14, 14]), (100_000, 1)))
    align = {"input": described | {"shape": [1, 128, 64, 64]}, "boxes": boxes, "output_size": 7, "dry_run": True}
    assert Caller(server).post(msgpack.packb(pool)).status == 200
    assert Caller(server).post(msgpack.packb(align), "/v1/roi_align").status == 200
    assert ServerSettings().max_body_bytes > 1 << 30


def test_a_declared_length_is_refused_before_the_body(caller):
    assert_over(caller.post(length=LIMITS["max_body_bytes"] + 1), "max_body_bytes")


def test_an_undeclared_length_is_counted_as_it_arrives(caller):
    assert_pooled(caller.post(chunk(SMALL_BODY) + chunk(b""), headers=CHUNKED))
    assert_over(caller.post(chunk(bytes(LIMITS["max_body_bytes"] + 1)), headers=CHUNKED), "max_body_bytes")


def test_a_compressed_body_is_counted_as_it_inflates(caller):
    zipped = {"Content-Encoding": "gzip"}
    assert_pooled(caller.post(gzip.compress(SMALL_BODY), headers=zipped))
    assert_over(caller.post(gzip.compress(bytes(33 * MIB)), headers=zipped), "max_body_bytes")


def test_bytes_and_nesting_outside_tensor_data(caller):
    assert_over(caller.post(pool_body(SMALL, stride=[{}] * 70_000)), "max_argument_bytes")
    assert_over(caller.post(length=70_000, headers={"Content-Type": "application/json"}), "max_argument_bytes")
    assert_over(caller.post(pool_body(SMALL, stride=[[[[[1]]]]])), "max_nesting")


@pytest.mark.parametrize(
    ("limit", "call"),
    [
        ("max_boxes", lambda pool: pool.roi_pool(SMALL, np.zeros((101, 5)), 1)),
        ("max_output_bytes", lambda pool: pool.adaptive_max_pool(SMALL, 2000)),
        ("max_output_bytes", lambda pool: pool.roi_align(SMALL, BOXES, 40_000)),
        ("max_output_bytes", lambda pool: pool.max_pool(SMALL, 100_000, 1, 99_999)),
        ("max_output_bytes", lambda pool: pool.max_unpool(SMALL, SMALL.view(np.uint32), 2, output_size=10_000)),
        ("max_output_bytes", lambda pool: pool.adaptive_max_pool(SMALL[:0], 2**31 - 1)),
        ("max_work", lambda pool: pool.avg_pool(np.zeros((1, 1, 300, 300), np.float32), 299, 1, 149)),
        ("max_work", lambda pool: pool.roi_align(SMALL, BOXES, 1, sampling_ratio=2**31 - 1)),
    ],
)
def test_a_tiny_request_cannot_buy_memory_or_time(guarded, team, limit, call):
    launches = guarded.faults.count("launch")
    with pytest.raises(poolhouse.TooLarge) as refusal:
        call(team)
    assert refusal.value.code == limit
    assert guarded.faults.count("launch") == launches


def test_a_huge_box_costs_no_more_than_its_map(team):
    assert np.isfinite(team.roi_align(SMALL, [[0, -(2**24), -(2**24), 2**24, 2**24]], 1)).all()


@pytest.mark.parametrize("start", [b"", chunk(SMALL_BODY) + b"0\r\n"], ids=["headers", "trailers"])
def test_endless_headers_are_refused(caller, start):
    opening = caller.head(headers=CHUNKED) + start if start else caller.head()[:-2]
    with caller.connect() as connection, pytest.raises(ConnectionError):
        connection.sendall(opening + b"X-Long: " + b"a" * 64 * MIB)


def test_a_length_may_have_leading_zeros(caller):
    assert_pooled(caller.post(SMALL_BODY, length="0" * 5000 + str(len(SMALL_BODY))))


def test_pipelining_works_but_is_bounded(caller):
    with caller.connect() as connection:
        last = caller.head(length=len(SMALL_BODY), headers={"Connection": "close"}) + SMALL_BODY
        connection.sendall((caller.head(length=len(SMALL_BODY)) + SMALL_BODY) * 9 + last)
        assert read_to_end(connection).count(b"HTTP/1.1 200 OK") == 10
    with caller.connect() as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 300)
        assert read_answer(connection).status == 400
