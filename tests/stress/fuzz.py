"""Malformed and extreme requests give no 5xx, crash or hang, and leave the answers right."""

import json
import re
import select
import socket
from collections import Counter
from contextlib import suppress
from http.client import HTTPException

import numpy as np
from tqdm import tqdm

from tests import reference
from tests.servers import running_server
from tests.service.calls import Caller, pool_body, read_answer, read_to_end
from tests.stress.hostile import MAPS, hostile_case
from tests.stress.verdict import Verdict

# Low enough that a request just inside them takes milliseconds.
LIMITS = {"max_work": 2 * 10**7, "max_output_bytes": "4MiB", "max_argument_bytes": "256KiB", "default_ttl": 1}
_CHECK_EVERY = 250
_MOMENT = 0.02


def fuzz(requests=100_000, seed=0):
    verdict, statuses = Verdict(), Counter()
    with running_server(**LIMITS) as server:
        caller = Caller(server)
        for number in tqdm(range(requests), "fuzz", disable=None):
            case = hostile_case(seed, number)
            try:
                status = (_send_framed if case.framed else _send_unframed)(caller, case.data)
            except (OSError, HTTPException, ValueError) as error:
                status = repr(error)
            is_fine = status is None or (isinstance(status, int) and status < 500)
            verdict.require(is_fine, f"request {number} ({case.kind}) got {status}: {case.data[:60]}")
            statuses[status or "no reply"] += 1
            if server.process.poll() is not None:
                break
            if number % _CHECK_EVERY == 0:
                is_right = np.array_equal(caller.post(pool_body(MAPS)).output, reference.max_pool(MAPS, 2))
                verdict.require(is_right, f"a wrong answer after request {number}")
        else:
            verdict.require(not caller.metric("requests_total", status="500"), "the server counted a 500")
            loaded = [caller.metric("program_lookups_total", source=source) for source in ("disk", "compiled")]
            verdict.figures["programs"] = int(sum(loaded))
        verdict.require_recovery(server)
    verdict.figures |= {"requests": statuses.total(), "statuses": dict(statuses.most_common())}
    return verdict


def _send_framed(caller, data):
    with caller.connect() as connection:
        connection.sendall(data)
        answer = read_answer(connection)
    if answer.status >= 400 and not {"code", "error"} & json.loads(answer.body).keys():
        raise ValueError(f"an error that explains nothing: {answer.body}")
    return answer.status


def _send_unframed(caller, data):
    """The worst status, if any came. The server must let go of the connection once the caller has."""
    with caller.connect() as connection:
        with suppress(ConnectionError):
            connection.sendall(data)
        select.select([connection], [], [], _MOMENT)  # the server may rightly be waiting for more
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        replies = read_to_end(connection)
    return max(map(int, re.findall(rb"HTTP/1\.1 ([2-5]\d\d) ", replies)), default=None)
