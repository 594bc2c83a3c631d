"""Calls on tensors that are already on the device."""

import time
from functools import partial
from statistics import median
from typing import Any

import torch
import torchvision

from poolhouse_service.workloads import standard

from .layer import SHAPES, WINDOW, in_pytorch, random_input
from .stage import Stage
from .timing import check, medians, warm_up


def boxes(stage: Stage) -> list[dict[str, Any]]:
    rows = []
    for workload in standard(on_gpu=False):
        if not workload.boxes:
            continue
        operator, arguments = workload.operator, workload.arguments
        x, corners = workload._replace(shape=(1, *workload.shape[1:]), boxes=100).tensors(stage.client).values()
        in_process = partial(getattr(torchvision.ops, operator), torch.tensor(x), torch.tensor(corners), **arguments)
        expected = in_process().numpy()
        with stage.client.put(x) as features:
            calls = {"Client": partial(getattr(stage.client, operator), features, corners, **arguments)}
            for _ in range(3):  # one of the first two queries prepares the map
                warm_up(calls, expected, 1e-4 if operator == "roi_align" else 0)
            times = medians(calls | {"PyTorch": in_process})
        rows.append({"operator": operator, "bytes": corners.nbytes + expected.nbytes, "seconds": times})
    return rows


def host_time(stage: Stage) -> list[dict[str, Any]]:
    """What a `keep=True` call through `Local` takes beyond its kernel."""
    local, rows = stage.local, []
    for size, shape in SHAPES.items():
        x = random_input(shape)
        kernels, added = [], []
        with local.put(x) as resident:
            with local.max_pool(resident, **WINDOW, keep=True) as kept:
                check("Local", local.get(kept), in_pytorch(x))
            for _ in range(100):
                start = time.perf_counter()
                kept = local.max_pool(resident, **WINDOW, keep=True)
                whole = time.perf_counter() - start
                kernels.append(local.last_seconds["kernel"])
                added.append(whole - kernels[-1])
                local.delete(kept)
        rows.append({"size": size, "kernel": median(kernels), "added": median(added)})
    return rows
