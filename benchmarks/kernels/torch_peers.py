"""PyTorch and torchvision, each on the layout that the row names."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
import torch.nn.functional as functional
import torchvision

from poolhouse_service.workloads import Workload


def as_torch(array: Any, workload: Workload, device: str) -> torch.Tensor:
    """With NCHW's axes, and the row's order in memory."""
    if array.dtype.name == "bfloat16":
        tensor = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    else:
        tensor = torch.from_numpy(array.view(np.int32) if array.dtype == np.uint32 else array)
    tensor = tensor.to(device, torch.int64 if array.dtype == np.uint32 else None)
    return tensor.movedim(-1, 1) if workload.layout == "NHWC" else tensor


def inputs_for(workload: Workload, tensors: dict[str, Any], device: str) -> list[torch.Tensor]:
    return [
        torch.from_numpy(array).to(device) if name == "boxes" else as_torch(array, workload, device)
        for name, array in tensors.items()
    ]


def eager(workload: Workload) -> Callable[..., Any]:
    arguments, axes = dict(workload.arguments), len(workload.shape) - 2
    if workload.boxes:
        region_operator = getattr(torchvision.ops, workload.operator)
        return lambda x, boxes: region_operator(x, boxes.to(x.dtype), **arguments)
    if "p" in arguments:
        arguments["norm_type"] = arguments.pop("p")
        arguments["kernel_size"] = arguments["kernel_size"][0]  # older releases refuse a tuple in 1-D
    if workload.operator == "max_unpool":
        arguments |= {name: (arguments[name],) * axes for name in ("stride", "padding") if name in arguments}
    operator = getattr(functional, f"{workload.operator}{axes}d")
    return lambda *tensors: operator(*tensors, **arguments)


def compiled(workload: Workload) -> Callable[..., Any]:
    torch.compiler.reset()  # or the recompile limit would quietly hand later rows to eager
    return torch.compile(eager(workload), dynamic=False)


def device_seconds(call: Callable[[], object]) -> float:
    """By CUDA events, behind a pause on the GPU so that the host's launch time is not counted."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(1_000_000)
    start.record()
    call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def timed(call: Callable[[], object], device: str) -> tuple[float, float]:
    """Seconds on the device, and of the whole synchronised call."""
    start = time.perf_counter()
    call()
    if device == "cuda":
        torch.cuda.synchronize()
    wall = time.perf_counter() - start
    return device_seconds(call) if device == "cuda" else wall, wall


def copy_bandwidth(device: str) -> float:
    """Bytes read and written in a second, by the best of many copies far larger than any cache."""
    source = torch.rand(1 << (28 if device == "cuda" else 26), device=device)
    target = torch.empty_like(source)
    seconds = [timed(lambda: target.copy_(source), device)[0] for _ in range(20)]
    if device == "cpu":  # the C library's copy is often the quicker, since it writes past the caches
        threads = torch.get_num_threads()
        shares = [np.array_split(tensor.numpy(), threads) for tensor in (target, source)]
        with ThreadPoolExecutor(threads) as pool:
            seconds += [timed(lambda: list(pool.map(np.copyto, *shares)), device)[0] for _ in range(20)]
    return 2 * source.nbytes / min(seconds)
