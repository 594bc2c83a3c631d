"""A reused buffer never shows one request's bytes to another."""

import socket

import numpy as np
import pytest

from tests.servers import wait_until
from tests.service.calls import pool_body, read_answer, read_to_end
from tests.service.samples import MEDIUM, SMALL, assert_pooled

SECRET = np.float32(12345.678)  # larger than anything else, so it would win every window


def secret_like(array):
    return pool_body(np.full_like(array, SECRET))


@pytest.mark.parametrize("array", [SMALL, MEDIUM], ids=["small", "read in place"])
@pytest.mark.parametrize("missing", [1, 200])
def test_a_cut_off_upload_is_not_completed_by_earlier_bytes(guarded, caller, array, missing):
    body = secret_like(array)
    assert caller.post(body).status == 200
    launches = guarded.faults.count("launch")
    with caller.start(body[:-missing], length=len(body)) as connection:
        connection.shutdown(socket.SHUT_WR)
        assert read_to_end(connection) == b""
    wait_until(caller.is_idle)
    assert guarded.faults.count("launch") == launches
    assert_pooled(caller.post(pool_body(array)), array)


def test_a_kernel_whose_caller_left_writes_into_no_other_reply(guarded, caller):
    with caller.connect() as later:
        with guarded.faults.inject("launch", "hold") as reached:
            with caller.start(secret_like(MEDIUM)):
                reached()
            body = pool_body(MEDIUM)
            assert_pooled(caller.post(body), MEDIUM)
            later.sendall(caller.head(length=len(body)) + body[:-1])
        wait_until(lambda: not caller.metric("running_requests"))
        later.sendall(body[-1:])
        assert_pooled(read_answer(later), MEDIUM)


def test_a_slowly_read_reply_keeps_its_buffer(caller):
    def enlarged(value):
        return pool_body(np.full_like(SMALL, value), kernel_size=None, output_size=1400)

    with caller.start(enlarged(1)) as slow:
        slow.recv(1, socket.MSG_PEEK)
        assert (caller.post(enlarged(SECRET)).output == SECRET).all()
        assert (read_answer(slow).output == 1).all()
