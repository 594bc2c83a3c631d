"""One caller's wait for one max pool."""

import random
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from . import callers
from .layer import SHAPES, WINDOW, in_pytorch, random_input
from .stage import Connect, Stage
from .timing import Call, check, medians, seconds, warm_up


def by_size(stage: Stage) -> list[dict[str, Any]]:
    servers = {
        "Client": partial(callers.poolhouse_client, stage.server.url),
        "Unix socket": partial(callers.poolhouse_client, stage.unix_server.url),
        **stage.peers,
    }
    rows, raw_port = [], stage.raw_port
    for size, shape in SHAPES.items():
        x = random_input(shape)
        expected, kernel = in_pytorch(x), _kernel_seconds(stage, x)
        with ExitStack() as connections:
            calls = _warm_calls(connections, servers, x, expected)
            calls["raw socket"] = partial(connections.enter_context(callers.raw_socket(raw_port, expected.nbytes)), x)
            calls["raw socket"]()
            times = medians(calls | {"PyTorch": partial(in_pytorch, x)})
        rows.append({"size": size, "bytes": x.nbytes + expected.nbytes, "kernel": kernel, "seconds": times})
    return rows


def with_one_http_client(stage: Stage) -> dict[str, float]:
    servers: dict[str, Connect] = {"poolhouse": partial(callers.poolhouse_plain, stage.server.port)}
    servers |= {name: connect for name, connect in stage.peers.items() if name == "mosec"}
    x = random_input(SHAPES["4 KB"])
    with ExitStack() as connections:
        return medians(_warm_calls(connections, servers, x, in_pytorch(x)), rounds=15)


def on_new_sizes(stage: Stage) -> list[dict[str, Any]]:
    """The sizes differ from run to run, so that no cache on disk can know them."""
    stage.client.max_pool(random_input(SHAPES["3.2 MB"]), **WINDOW)
    rows = []
    for height, width in zip(random.sample(range(60, 112), 9), random.sample(range(60, 200), 9), strict=True):
        x = random_input((1, 64, height, width))
        call = partial(stage.client.max_pool, x, **WINDOW)
        first, *later = [seconds(call) for _ in range(10)]
        check("Client", call(), in_pytorch(x))
        rows.append({"image": [height, width], "first": first, "warm": median(later)})
    return rows


def _warm_calls(
    connections: ExitStack, servers: dict[str, Connect], x: np.ndarray, expected: np.ndarray
) -> dict[str, Call]:
    calls: dict[str, Call] = {name: partial(connections.enter_context(each()), x) for name, each in servers.items()}
    for _ in range(2):  # peers have two workers
        warm_up(calls, expected)
    return calls


def _kernel_seconds(stage: Stage, x: np.ndarray) -> float:
    times = []
    with stage.local.put(x) as resident:
        for _ in range(15):
            with stage.local.max_pool(resident, **WINDOW, keep=True):
                times.append(stage.local.last_seconds["kernel"])
    return median(times)
