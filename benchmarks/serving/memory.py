"""How far one request raises the resident memory of a new server."""

from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
import psutil

from tests.servers import running_server

from . import callers
from .layer import SHAPES, in_pytorch, random_input
from .stage import Stage
from .timing import check


def measure(_: Stage) -> list[dict[str, Any]]:
    rows = []
    for size, shape in {"51 MB": SHAPES["51 MB"], "512 MB": (160, 64, 112, 112)}.items():
        x = random_input(shape)
        expected = in_pytorch(x)
        growth = {writer: _growth(writer, x, expected) for writer in ("Client", "msgpack")}
        rows.append({"size": size, "bytes": x.nbytes + expected.nbytes, "growth": growth})
    return rows


def _growth(writer: str, x: np.ndarray, expected: np.ndarray) -> int:
    with (
        running_server() as server,
        callers.poolhouse_client(server.url) if writer == "Client" else callers.poolhouse_plain(server.port) as call,
        ThreadPoolExecutor(1) as thread,
    ):
        call(x[:1])  # the compiler's memory is not the request's
        process = psutil.Process(server.process.pid)
        samples = [process.memory_info().rss]
        pending = thread.submit(call, x)
        while wait([pending], 0.001).not_done:
            samples.append(process.memory_info().rss)
        check(writer, pending.result(), expected)
        return max(*samples, process.memory_info().rss) - samples[0]
