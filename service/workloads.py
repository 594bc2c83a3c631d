"""Layers of well-known networks, with random data. Tuning and the benchmark both run them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolhouse.operators import BlockingOperators
from poolhouse.tensor_schema import DTYPES, FLOATS


class Workload(NamedTuple):
    """`shape` has channels first whatever the layout. For unpooling it is the output's."""

    name: str
    operator: str
    shape: tuple[int, ...]
    arguments: Mapping[str, Any]
    dtype: str = "float32"
    layout: str = "NCHW"
    boxes: int = 0

    def __str__(self) -> str:
        return f"{self.name} {self.dtype} {self.layout}"

    def tensors(self, pool: BlockingOperators) -> dict[str, NDArray[Any]]:
        rng = np.random.default_rng(0)
        batch, channels, *spatial = self.shape
        image = (*spatial, channels) if self.layout == "NHWC" else (channels, *spatial)
        count = min(batch, 4)  # a large batch repeats its images, which no kernel can tell
        images = (
            rng.standard_normal((count, *image), np.float32)
            if self.dtype in FLOATS
            else rng.integers(-128, 256, (count, *image))
        )
        values = images.astype(DTYPES[self.dtype])[np.arange(batch) % count]
        if self.operator == "max_unpool":
            window = {name: value for name, value in self.arguments.items() if name != "output_size"}
            pooled, indices = pool.max_pool(values, **window, return_indices=True, layout=self.layout)
            return {"input": pooled, "indices": indices}
        return {"input": values, "boxes": self._boxes(rng)} if self.boxes else {"input": values}

    def _boxes(self, rng: np.random.Generator) -> NDArray[np.float32]:
        """Sides are log-uniform from 16 to 400 pixels, and every box lies on the image."""
        image = np.array(self.shape[:1:-1]) / self.arguments.get("spatial_scale", 1)
        sides = np.minimum(np.exp(rng.uniform(np.log(16), np.log(400), (self.boxes, 2))), image - 1)
        corner = rng.uniform(0, image - 1 - sides)
        return np.column_stack([rng.integers(self.shape[0], size=self.boxes), corner, corner + sides]).astype(
            np.float32
        )


def standard(*, on_gpu: bool) -> list[Workload]:
    def row(name: str, operator: str, batch: int, *image: int, **arguments: Any) -> Workload:
        return Workload(name, operator, (batch if on_gpu else batch // 8, *image), arguments)

    bins, level = {"output_size": 7, "spatial_scale": 0.25}, (2, 256, 200, 304)
    return [
        row("resnet", "max_pool", 128, 64, 112, 112, kernel_size=3, stride=2, padding=1),
        row("vgg", "max_pool", 64, 64, 224, 224, kernel_size=2),
        row("inception", "avg_pool", 256, 256, 35, 35, kernel_size=3, stride=1, padding=1),
        row("sppf", "max_pool", 128, 256, 40, 40, kernel_size=5, stride=1, padding=2),
        row("segnet-down", "max_pool", 64, 64, 224, 224, kernel_size=2, return_indices=True),
        row("segnet-up", "max_unpool", 64, 64, 224, 224, kernel_size=2),
        row("global-avg", "adaptive_avg_pool", 512, 2048, 7, 7, output_size=1),
        row("global-max", "adaptive_max_pool", 512, 2048, 7, 7, output_size=1),
        Workload("roi-pool", "roi_pool", level, bins, boxes=1000),
        Workload("roi-align", "roi_align", level, bins | {"sampling_ratio": 2}, boxes=1000),
    ]


def in_each_form(workloads: list[Workload], dtypes: tuple[str, ...]) -> list[Workload]:
    return [
        workload._replace(dtype=dtype, layout=layout)
        for workload in workloads
        for dtype in dtypes
        for layout in ("NCHW", "NHWC")
        if dtype in FLOATS or workload.operator != "roi_align"
    ]
