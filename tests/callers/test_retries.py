"""What `Client` does when the server refuses, fails or is not poolhouse."""

from types import SimpleNamespace

import pytest

import poolhouse
from poolhouse import remote
from tests.callers.mock_server import answer, cut_off, hang_up, problem, stay_silent, stored, succeed
from tests.callers.samples import POOLED, X
from tests.checks import assert_identical

MAY_HAVE_RUN = {"hang-up": hang_up, "cut off": cut_off, "502": answer(502), "503": problem(503), "504": answer(504)}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr(remote, "time", SimpleNamespace(sleep=asked.append))
    return asked


@pytest.mark.parametrize(
    ("status", "kind", "attempts"),
    [
        *[(status, poolhouse.InvalidRequest, 1) for status in (400, 415, 422)],
        (401, poolhouse.Unauthorized, 1),
        (404, poolhouse.NotFound, 1),
        (413, poolhouse.TooLarge, 1),
        (429, poolhouse.Busy, 3),
        (500, poolhouse.ServerError, 1),
        (503, poolhouse.Unavailable, 3),
    ],
)
def test_each_status_has_its_error(mock, status, kind, attempts):
    server = mock(problem(status))
    with pytest.raises(kind) as caught:
        poolhouse.Client(server.url, retries=2).max_pool(X, 2)
    assert (str(caught.value), caught.value.field, caught.value.code) == ("input: no", "input", "scripted")
    assert len(server.requests) == attempts


@pytest.mark.parametrize(
    "step",
    [answer(200, b"<html>"), answer(200), answer(200, b"\x80"), answer(302), answer(418, b"\xff")],
    ids=["page", "empty", "no output", "redirect", "not text"],
)
def test_another_kind_of_server_is_a_server_error(mock, step):
    with pytest.raises(poolhouse.ServerError):
        poolhouse.Client(mock(step).url).max_pool(X, 2)


def test_tls_to_a_plain_server_is_unavailable(mock):
    with pytest.raises(poolhouse.Unavailable):
        poolhouse.Client(mock(succeed).url.replace("http", "https"), timeout=0.2, retries=0).devices()


def test_pauses_double_up_to_a_ceiling(mock, pauses):
    with pytest.raises(poolhouse.Unavailable) as caught:
        poolhouse.Client(mock(started=False).url, retries=7).max_pool(X, 2)
    assert caught.value.code == "unreachable"
    for pause, least in zip(pauses, [0.1, 0.2, 0.4, 0.8, 1.6, 2, 2], strict=True):
        assert least <= pause <= 1.5 * least


@pytest.mark.parametrize(("header", "least"), [("7", 7), ("86400", 60), ("soon", 0.1)])
def test_retry_after_is_followed_within_reason(mock, pauses, header, least):
    assert_identical(poolhouse.Client(mock(problem(429, {"Retry-After": header}), succeed).url).max_pool(X, 2), POOLED)
    [pause] = pauses
    assert least <= pause <= 1.5 * least


def test_put_is_retried_when_it_cannot_have_run(mock):
    server = mock(problem(429), stored("pod.a"), started=False)
    remote.time.sleep = lambda _: server.is_started or server.start()
    assert poolhouse.Client(server.url).put(X).id == "pod.a"
    assert len(server.requests) == 2


@pytest.mark.parametrize("failure", MAY_HAVE_RUN)
def test_a_stateless_call_is_replayed(mock, failure):
    assert_identical(poolhouse.Client(mock(MAY_HAVE_RUN[failure], succeed).url).max_pool(X, 2), POOLED)


@pytest.mark.parametrize("failure", MAY_HAVE_RUN)
@pytest.mark.parametrize("call", [lambda c: c.put(X), lambda c: c.max_pool(X, 2, keep=True)], ids=["put", "keep"])
def test_a_call_that_may_have_made_a_resident_is_not(mock, failure, call):
    server = mock(MAY_HAVE_RUN[failure])
    with pytest.raises(poolhouse.Unavailable):
        call(poolhouse.Client(server.url))
    assert len(server.requests) == 1


def test_a_timeout_hangs_up_and_is_not_retried(mock):
    server = mock(stay_silent, succeed)
    client = poolhouse.Client(server.url, timeout=0.5)
    with pytest.raises(poolhouse.Unavailable, match=r"0\.5 s"):
        client.max_pool(X, 2)
    assert server.caller_left.wait(10)
    assert_identical(client.max_pool(X, 2), POOLED)
