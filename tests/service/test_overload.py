import select
import socket
from contextlib import ExitStack, suppress

import pytest

from tests.checks import random_tensor
from tests.servers import accepts_connections, wait_until
from tests.service.calls import Caller, pool_body, read_answer, read_to_end, was_invited
from tests.service.faults import faulty_server
from tests.service.samples import LIMITS, MEDIUM, MEDIUM_BODY, MIB, SMALL, SMALL_BODY, assert_pooled

ASK_FIRST = {"Expect": "100-continue"}
TURNS = LIMITS["max_requests"]


def test_bytes_are_admitted_before_the_body_is_read(impatient):
    wait_until(impatient.is_idle)
    assert impatient.post(length=41 * MIB).problem == (413, "max_inflight_bytes")
    with impatient.server.faults.inject("launch", "hold") as reached, impatient.start(MEDIUM_BODY):
        reached()
        refusal = impatient.post(length=20 * MIB)
    assert refusal.problem == (429, "busy")
    assert int(refusal.headers["Retry-After"]) > 0
    wait_until(impatient.is_idle)


def test_a_request_that_gets_no_turn_is_told_to_come_back(impatient):
    wait_until(impatient.is_idle)
    with impatient.server.faults.inject("launch", "hold") as reached:
        first = impatient.start(SMALL_BODY)
        reached()
        assert impatient.post(SMALL_BODY).problem == (429, "busy")
    with first:
        assert_pooled(read_answer(first))


@pytest.mark.parametrize("sent", [0, 100, len(MEDIUM_BODY) // 2])
def test_a_stalled_upload_is_timed_out(impatient, sent):
    assert impatient.post(MEDIUM_BODY[:sent], length=len(MEDIUM_BODY)).problem == (408, "stalled")
    wait_until(impatient.is_idle)


def test_a_trickle_counts_as_a_stall(impatient):
    with impatient.start(length=1000) as connection:
        with suppress(ConnectionError):
            while not select.select([connection], [], [], 0.1)[0]:
                connection.send(b"a")
        assert read_answer(connection).problem == (408, "stalled")


def test_unfinished_headers_are_timed_out(impatient):
    with impatient.connect() as connection:
        connection.sendall(impatient.head()[:-2])
        assert read_to_end(connection) == b""


def test_a_stalled_reader_is_dropped(impatient):
    with impatient.start(pool_body(SMALL, kernel_size=None, output_size=2048)) as connection:
        assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
        wait_until(impatient.is_idle)
        assert len(read_to_end(connection)) < 32 * MIB


@pytest.mark.parametrize("pipelined", [b"", b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"], ids=["alone", "pipelined"])
def test_queued_work_runs_in_turn_unless_its_caller_has_gone(guarded, caller, pipelined):
    launches, left = guarded.faults.count("launch"), caller.metric("requests_total", status="499")
    with ExitStack() as stack:
        with guarded.faults.inject("launch", then="hold") as reached:
            staying = [stack.enter_context(caller.start(SMALL_BODY)) for _ in range(TURNS + 1)]
            reached(TURNS)
            with caller.start(SMALL_BODY + pipelined, length=len(SMALL_BODY)) as leaving:
                wait_until(lambda: caller.metric("queue_depth") == 2)
                leaving.shutdown(socket.SHUT_WR)
                assert read_to_end(leaving) == b""
        for connection in staying:
            assert_pooled(read_answer(connection))
    wait_until(lambda: caller.metric("requests_total", status="499") == left + 1)
    assert guarded.faults.count("launch") == launches + TURNS + 1


def test_small_calls_and_health_checks_pass_large_ones(guarded, caller):
    large = pool_body(random_tensor((1, 1, 200, 200)), kernel_size=40, stride=2)
    expected = caller.post(large).output
    with ExitStack() as stack:
        with guarded.faults.inject("launch", *["hold"] * TURNS) as reached:
            waiting = [stack.enter_context(caller.start(large)) for _ in range(TURNS + 2)]
            reached(TURNS)
            wait_until(lambda: caller.metric("queue_depth", size="large") == 2)
            assert_pooled(caller.post(SMALL_BODY))
            assert [caller.get(path).status for path in ("/healthz", "/readyz")] == [200, 200]
        assert all((read_answer(connection).output == expected).all() for connection in waiting)


def test_sigterm_drains_running_queued_and_uploading_requests(tmp_path):
    with faulty_server(tmp_path, max_requests=1, queue_seconds=100) as server, ExitStack() as stack:
        caller = Caller(server)
        with server.faults.inject("launch", "hold") as reached:
            accepted = [stack.enter_context(caller.start(SMALL_BODY)) for _ in range(2)]
            uploading = stack.enter_context(caller.start(length=len(MEDIUM_BODY), headers=ASK_FIRST))
            reached()
            assert was_invited(uploading)
            wait_until(lambda: caller.metric("queue_depth") == 1)
            server.process.terminate()
            wait_until(lambda: not accepts_connections(("127.0.0.1", server.port)))
            uploading.sendall(MEDIUM_BODY)
        for connection in accepted:
            assert_pooled(read_answer(connection))
        assert_pooled(read_answer(uploading), MEDIUM)
        server.process.wait(60)


def test_a_request_that_outlasts_the_drain_gets_503(tmp_path):
    with faulty_server(tmp_path, drain_seconds=1) as server, server.faults.inject("launch", "hold") as reached:
        with Caller(server).start(SMALL_BODY) as connection:
            reached()
            server.process.terminate()
            assert read_answer(connection).problem == (503, "stopping")
        server.process.wait(60)
