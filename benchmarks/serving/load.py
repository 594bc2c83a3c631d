"""Throughput and latency with many callers: threads of this process, each with a connection of its own."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from statistics import median
from typing import Any

import numpy as np

from . import callers
from .layer import SHAPES, in_pytorch, random_input
from .stage import Connect, Stage
from .timing import check

_ROUNDS, _TURN_SECONDS = 3, 0.3


def measure(stage: Stage) -> list[dict[str, Any]]:
    servers = {"Client": partial(callers.poolhouse_client, stage.server.url), **stage.peers}
    rows = []
    for size, count in product(("4 KB", "3.2 MB"), (1, 8, 64)):
        x = random_input(SHAPES[size])
        rounds = [{name: _turn(name, connect, x, count) for name, connect in servers.items()} for _ in range(_ROUNDS)]
        figures = {}
        for name in servers:
            rates, waits = zip(*(each[name] for each in rounds), strict=True)
            p50, p99 = np.percentile(np.concatenate(waits), [50, 99]).tolist()
            figures[name] = {"per_second": median(rates), "p50": p50, "p99": p99, "calls": sum(map(len, waits))}
        rows.append({"size": size, "callers": count, "servers": figures})
    return rows


def _turn(name: str, connect: Connect, x: np.ndarray, count: int) -> tuple[float, np.ndarray]:
    """Calls per second, and how long each took."""
    connected = threading.Barrier(count, timeout=120)

    def keep_calling() -> tuple[list[tuple[float, float]], np.ndarray]:
        with connect() as call:
            call(random_input(SHAPES["4 KB"]))
            connected.wait()
            spans, end = [], time.perf_counter() + _TURN_SECONDS
            while (start := time.perf_counter()) < end:
                result = call(x)
                spans.append((start, time.perf_counter()))
            return spans, result

    with ThreadPoolExecutor(count) as threads:
        spans, results = zip(*threads.map(lambda _: keep_calling(), range(count)), strict=True)
    check(name, np.stack(results), np.stack([in_pytorch(x)] * count))
    starts, ends = np.concatenate(spans).T
    return len(starts) / float(ends.max() - starts.min()), ends - starts
