"""`Client` as a Python object: its settings, its results, and its use from threads and processes."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import poolhouse
from tests import reference
from tests.callers.mock_server import answer, stored, succeed
from tests.callers.samples import POOLED, X
from tests.checks import assert_identical, random_tensor

ERRORS = ["Busy", "InvalidRequest", "NotFound", "ServerError", "TooLarge", "Unauthorized", "Unavailable"]


def test_exports():
    assert set(poolhouse.__all__) == {"AsyncClient", "Client", "PoolhouseError", "Quantized", "Resident", *ERRORS}
    assert issubclass(poolhouse.InvalidRequest, ValueError)


def test_importing_it_loads_no_part_of_the_service():
    script = "import poolhouse, sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert loaded & {"poolhouse", "poolhouse_service", "pyopencl", "fastapi", "torch"} == {"poolhouse"}


@pytest.mark.parametrize("name", ERRORS)
def test_errors_survive_pickling(name):
    kind = getattr(poolhouse, name)
    copy = pickle.loads(pickle.dumps(kind("too wide", field="stride", code="wide")))
    assert isinstance(copy, poolhouse.PoolhouseError)
    assert (type(copy), str(copy), copy.field, copy.code) == (kind, "stride: too wide", "stride", "wide")


def test_arguments_win_over_the_environment(mock, monkeypatch):
    usual, other = mock(succeed), mock(succeed)
    monkeypatch.setenv("POOLHOUSE_URL", usual.url)
    monkeypatch.setenv("POOLHOUSE_API_KEY", "first,second")
    poolhouse.Client().max_pool(X, 2)
    poolhouse.Client(other.url.removeprefix("http://"), api_key="own").max_pool(X, 2)
    assert [sent["Authorization"] for sent in usual.requests + other.requests] == ["Bearer first", "Bearer own"]


def test_the_default_url_and_no_key_in_repr(monkeypatch):
    monkeypatch.delenv("POOLHOUSE_URL", raising=False)
    assert repr(poolhouse.Client(api_key="secret")) == "Client('http://127.0.0.1:8000')"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[
            ("url", url)
            for url in ("ftp://a", "http://", "http://a:b", "http://a:99999", "a..b", "unix://", "unix://a/b")
        ],
        *[("timeout", timeout) for timeout in (0, "5", float("nan"))],
        *[("retries", retries) for retries in (-1, None)],
        ("api_key", "two\nlines"),
    ],
)
def test_bad_settings_are_refused_at_once(field, value):
    with pytest.raises(poolhouse.InvalidRequest) as refusal:
        poolhouse.Client(**{field: value})
    assert refusal.value.field == field


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("input", tensor) for tensor in (None, "text", [[1], [2, 3]], object(), X.astype(complex), X[0, 0, 0])],
        ("input", poolhouse.Resident("not an id", (1,), "float32")),
        *[("kernel_size", size) for size in (0, 2.5, "2", 2**70, {}, object(), 9)],
        ("layout", "CHWN"),
    ],
)
def test_bad_arguments_are_invalid_requests(client, field, value):
    with pytest.raises(poolhouse.InvalidRequest):
        client.max_pool(**{"input": X, "kernel_size": 2, field: value})


@pytest.mark.parametrize("side", [4, 600])
def test_results_are_writable_and_outlive_later_calls(client, side):
    inputs = [random_tensor((1, 1, side, side), seed=seed) for seed in range(3)]
    views = [client.max_pool(x, 2)[0] for x in inputs]  # only a view keeps each buffer alive
    views[0] += 1
    client.max_pool(-inputs[0], 2)
    for view, x, added in zip(views, inputs, (1, 0, 0), strict=True):
        np.testing.assert_array_equal(view, x.reshape(1, side // 2, 2, -1, 2).max(axis=(2, 4)) + added)


def test_one_client_serves_many_threads(client):
    with ThreadPoolExecutor(16) as threads:
        results = list(threads.map(lambda n: client.max_pool(X + n, 2), range(200)))
    assert_identical(np.stack(results), np.stack([POOLED + n for n in range(200)]))


def test_a_pickled_client_keeps_its_server_and_key(mock):
    server = mock(succeed)
    client = poolhouse.Client(server.url, api_key="key")
    client.max_pool(X, 2)
    assert_identical(pickle.loads(pickle.dumps(client)).max_pool(X, 2), POOLED)
    assert server.requests[1]["Authorization"] == "Bearer key"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_and_their_parent_get_their_own_answers(client):
    def keep_calling(offset):
        for _ in range(40):
            assert_identical(client.max_pool(X + offset, 2), POOLED + offset)

    keep_calling(0)  # leaves a connection for the children to inherit
    children = [multiprocessing.get_context("fork").Process(target=keep_calling, args=[n], daemon=True) for n in (1, 2)]
    for child in children:
        child.start()
    keep_calling(3)
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0, 0]


def test_leaving_with_deletes_a_resident(client):
    with client.put(X) as resident:
        assert (resident.shape, resident.dtype) == (X.shape, "float32")
        assert_identical(client.get(resident), X)
    with pytest.raises(poolhouse.NotFound):
        client.get(resident)
    client.delete(resident)


def test_a_pickled_resident_works_from_another_client_and_holds_no_key(server, client):
    with poolhouse.Client(server.url, api_key="a-secret").put(X) as resident:
        pickled = pickle.dumps(resident)
        copy = pickle.loads(pickled)
        assert b"a-secret" not in pickled
        assert_identical(client.max_pool(copy, 2), POOLED)
        with pytest.raises(poolhouse.InvalidRequest, match="delete"), copy:
            pass


def test_kept_results_chain(client):
    y, indices = client.max_pool(X, 2, return_indices=True, keep=True)
    with y, indices:
        assert_identical(client.max_unpool(y, indices, 2), reference.max_unpool(POOLED, client.get(indices), 2))


def test_the_replica_header_follows_tensors_and_leaves_other_calls_free(mock):
    server = mock(stored("pod-1.zone.a"), stored("pod-1.zone.b"), succeed, succeed, answer(204))
    client = poolhouse.Client(server.url)
    first, _ = client.put(X), client.put(X)
    client.max_pool(X, 2)
    client.max_pool(poolhouse.Resident("pod-2.c", X.shape, "float32"), 2)
    client.delete(first)
    assert [sent["Poolhouse-Replica"] for sent in server.requests] == [None, "pod-1.zone", None, "pod-2", "pod-1.zone"]
