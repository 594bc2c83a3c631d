"""The workloads of the kernel benchmark."""

import math
import random
from typing import Any

from poolhouse.tensor_schema import FLOATS
from poolhouse_service.workloads import Workload, in_each_form, standard

NAMES = ("standard", "types", "classic", "untuned")
UNTUNED_ROWS = 40

_CLASSIC = [
    Workload("lenet", "max_pool", (64, 20, 24, 24), {"kernel_size": 2}),
    Workload("alexnet", "max_pool", (32, 96, 55, 55), {"kernel_size": 3, "stride": 2}),
    Workload("squeezenet", "max_pool", (16, 64, 111, 111), {"kernel_size": 3, "stride": 2, "ceil_mode": True}),
    Workload("yolov2", "max_pool", (4, 32, 416, 416), {"kernel_size": 2}),
    Workload("fast-rcnn", "roi_pool", (1, 80, 47, 50), {"output_size": 7, "spatial_scale": 1 / 8}, boxes=80),
]


def suite(name: str, *, on_gpu: bool, seed: int) -> list[Workload]:
    main_types = ("float32", "float16") if on_gpu else ("float32",)
    if name == "untuned":
        draw = random.Random(seed)
        return [_drawn(draw, 30_000_000 if on_gpu else 4_000_000) for _ in range(UNTUNED_ROWS)]
    if name == "classic":
        return in_each_form(_CLASSIC, ("float32",))
    return in_each_form(standard(on_gpu=on_gpu), main_types if name == "standard" else ("bfloat16", "uint8", "int8"))


def _log_uniform(draw: random.Random, low: float, high: float) -> int:
    return round(math.exp(draw.uniform(math.log(low), math.log(high))))


def _drawn(draw: random.Random, most_elements: int) -> Workload:
    """A layer that no default was chosen for."""
    operator = draw.choice(
        ["max_pool"] * 4
        + ["avg_pool"] * 3
        + ["lp_pool", "adaptive_avg_pool", "adaptive_max_pool", "max_unpool", "roi_pool", "roi_align"]
    )
    axes = 2 if operator.startswith("roi") else draw.choice([1, 2, 2, 2, 3])
    batch, channels = draw.choice([1, 1, 2, 5, 16]), _log_uniform(draw, 1, 1000)
    side = max((_log_uniform(draw, most_elements / 30, most_elements) / batch / channels) ** (1 / axes), 5)
    spatial = [int(side * draw.uniform(0.7, 1.4)) | 1 for _ in range(axes)]
    arguments = _drawn_arguments(draw, operator, spatial)
    dtype = draw.choice([*FLOATS, "float32", "float32", *(["uint8", "int8"] if operator == "max_pool" else [])])
    shape = (batch, channels, *spatial)
    words = [operator, "×".join(map(str, shape)), *(f"{name}={value}" for name, value in arguments.items())]
    boxes = _log_uniform(draw, 10, 500) if operator.startswith("roi") else 0
    name = " ".join(words + [f"boxes={boxes}"] * bool(boxes))
    return Workload(name, operator, shape, arguments, dtype, draw.choice(["NCHW", "NHWC"]), boxes)


def _drawn_arguments(draw: random.Random, operator: str, spatial: list[int]) -> dict[str, Any]:
    axes = len(spatial)
    if operator.startswith("roi"):
        return {"output_size": draw.choice([3, 6, 14]), "spatial_scale": draw.choice([1 / 4, 1 / 16])}
    if operator.startswith("adaptive"):
        return {"output_size": (min(draw.choice([1, 2, 3, 6, 7]), *spatial),) * axes}
    large = [7, 9, 13, 20, 40] if axes == 1 else [7, 9, 13] if axes == 2 else []
    taps = min(draw.choice([2, 3, 3, 4, 5, *large * (operator != "max_unpool")]), *spatial)
    arguments: dict[str, Any] = {"kernel_size": (taps,) * axes, "stride": draw.choice([1, 2, 3, taps])}
    if operator == "lp_pool":  # PyTorch's has no padding, and no absolute value for odd powers
        return arguments | {"p": draw.choice([2, 4])}
    arguments["padding"] = draw.choice([0, taps // 2])
    if operator == "max_unpool":
        return arguments | {"output_size": tuple(spatial)}
    if operator == "max_pool" and 2 * taps <= min(spatial) and draw.random() < 0.3:
        arguments["dilation"] = 2
    return arguments | ({"return_indices": True} if operator == "max_pool" and draw.random() < 0.3 else {})
