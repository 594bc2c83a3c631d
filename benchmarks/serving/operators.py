"""Every operator through every entry point, beside PyTorch in-process on the CPU."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional
from torchvision import ops

import poolhouse
from poolhouse.operators import OPERATORS
from poolhouse_service.workloads import Workload

from .layer import random_input
from .stage import Stage
from .timing import Call, medians, warm_up

_SHAPES_AND_BOXES = {"small": ((1, 4, 16, 16), 4), "large": ((4, 64, 112, 112), 100)}


class Case(NamedTuple):
    arguments: tuple[Any, ...]  # with tensors as torch's
    in_pytorch: Callable[..., torch.Tensor]
    tolerance: float = 0
    keywords: tuple[tuple[str, Any], ...] = ()


def measure(stage: Stage) -> list[dict[str, Any]]:
    rows = []
    with asyncio.Runner() as runner:
        awaited = poolhouse.AsyncClient(stage.server.url)
        loop = runner.get_loop()
        for size, (shape, boxes) in _SHAPES_AND_BOXES.items():
            cases = _cases(stage, shape, boxes)
            for operator in OPERATORS:
                case = cases[operator]
                calls: dict[str, Call] = {"PyTorch": partial(case.in_pytorch, *case.arguments)}
                for kind, arguments in {"NumPy": _as_numpy(case.arguments), "torch": case.arguments}.items():
                    for pool in (stage.client, awaited, stage.local):
                        call = partial(getattr(pool, operator), *arguments, **dict(case.keywords))
                        name = f"{type(pool).__name__}, {kind}"
                        calls[name] = partial(_await, loop, call) if pool is awaited else call
                expected = calls["PyTorch"]()
                warm_up(calls, expected, case.tolerance)
                times = medians(calls, rounds=3, turn=0.02)
                moved = _bytes([*case.arguments, expected])
                rows.append({"operator": operator, "size": size, "bytes": moved, "seconds": times})
        runner.run(awaited.close())
    return rows


def _cases(stage: Stage, shape: tuple[int, ...], count: int) -> dict[str, Case]:
    x = torch.from_numpy(random_input(shape))  # positive, where PyTorch's Lp is a norm too
    regions = Workload("boxes", "roi_align", shape, {"spatial_scale": 1 / 4}, boxes=count)
    rows = torch.from_numpy(regions.tensors(stage.local)["boxes"])
    boxes = [rows[rows[:, 0] == image, 1:] for image in range(len(x))]
    pyramid = ops.MultiScaleRoIAlign(["fine", "coarse"], 7, 2)
    images = [(4 * shape[2], 4 * shape[3])] * len(x)
    two_samples = (("sampling_ratio", 2),)
    return {
        "max_pool": Case((x, 3, 2, 1), functional.max_pool2d),
        "avg_pool": Case((x, 3, 2, 1), functional.avg_pool2d, 1e-5),
        "l2_pool": Case((x, 2), lambda x, kernel: functional.avg_pool2d(x.square(), kernel).sqrt(), 1e-5),
        "lp_pool": Case((x, 3, 2), functional.lp_pool2d, 1e-5),
        "adaptive_max_pool": Case((x, 7), functional.adaptive_max_pool2d),
        "adaptive_avg_pool": Case((x, 1), functional.adaptive_avg_pool2d, 1e-5),
        "max_unpool": Case((*functional.max_pool2d(x, 2, return_indices=True), 2), functional.max_unpool2d),
        "roi_pool": Case((x, rows, 7, 1 / 4), ops.roi_pool),
        "roi_align": Case((x, rows, 7, 1 / 4), partial(ops.roi_align, sampling_ratio=2), 1e-4, two_samples),
        "multiscale_roi_align": Case(
            ([x, functional.avg_pool2d(x, 2)], boxes, 7, [1 / 4, 1 / 8]),
            lambda levels, boxes, *_: pyramid(dict(zip(pyramid.featmap_names, levels, strict=True)), boxes, images),
            1e-4,
            two_samples,
        ),
    }


def _await(loop: asyncio.AbstractEventLoop, call: Call) -> Any:
    return loop.run_until_complete(call())


def _as_numpy(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_numpy(entry) for entry in value]
    return np.asarray(value) if torch.is_tensor(value) else value


def _bytes(value: Any) -> int:
    return sum(map(_bytes, value)) if isinstance(value, list) else getattr(value, "nbytes", 0)
