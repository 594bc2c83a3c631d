"""Calls that between them reach every walk, reduction and type.

A compile takes far longer than a run, so what compiles in is listed here, and sizes are drawn.
"""

from dataclasses import dataclass, field

import numpy as np

from tests import reference
from tests.checks import random_boxes, random_quantized, random_tensor


@dataclass
class Case:
    method: str
    dtype: str
    channels: int  # last if positive, else first; 0 draws their number
    arguments: dict = field(default_factory=dict)
    axes: int = 2
    index_dtype: str = "uint32"

    def __str__(self):
        values = "-".join(str(value).replace(" ", "") for value in self.arguments.values())
        return f"{self.method}-{self.dtype}-c{self.channels}-{values}"

    def call(self, batch, spatial, seed):
        """The method's arguments, for an input of that size."""
        spatial, layout = tuple(spatial[-self.axes :]), "NHWC" if self.channels > 0 else "NCHW"
        planes = -self.channels or 1 + seed % 3
        shape = (batch, *spatial, self.channels) if self.channels > 0 else (batch, planes, *spatial)
        if self.dtype.startswith("q"):
            tensor = random_quantized(shape, self.dtype[1:], seed)
        else:
            tensor = random_tensor(shape, self.dtype, seed, specials=seed % 2 and self.method != "roi_align")
        call = {"input": tensor, "layout": layout} | self.arguments
        if self.method.startswith("roi"):
            call["boxes"] = random_boxes(1 + seed % 7, batch, *spatial, call.get("spatial_scale", 1.0), seed)
        return self._pooled_first(call, spatial, seed) if self.method == "max_unpool" else call

    def _pooled_first(self, call, spatial, seed):
        try:
            pooled, indices = reference.max_pool(**call, return_indices=True)
        except ValueError:
            return call | {"indices": np.zeros(1, self.index_dtype)}
        if seed % 3 == 2:  # out of their windows, and with repeats
            indices = np.random.default_rng(seed).choice(indices.ravel(), indices.shape)
        sized = {"output_size": spatial} if seed % 5 else {}
        return call | sized | {"input": pooled, "indices": indices.astype(self.index_dtype)}


def _window(kernel_size, stride=None, padding=0, **more):
    return {"kernel_size": kernel_size, "stride": stride, "padding": padding, **more}


WINDOWS = [
    Case("max_pool", "float32", 0, _window(3, 2, 1)),
    Case("max_pool", "float16", 0, _window(5, 1, 2)),
    Case("max_pool", "bfloat16", 24, _window(3, 2, ceil_mode=True)),
    Case("max_pool", "quint8", 0, _window(2, output_scale=0.7, output_zero_point=9)),
    Case("max_pool", "int8", 48, _window((2, 3), (1, 2), "same_lower", return_indices=True, index_scope="tensor")),
    Case("max_pool", "float16", 0, _window(3, 2, "same", return_indices=True, index_scope="image")),
    Case("max_pool", "int64", 3, _window((2, 2), 1, ((0, 1), (1, 0)), dilation=(2, 3), return_indices=True)),
    Case("max_pool", "float64", 0, _window((2, 3, 2), (1, 1, 2), 1, return_indices=True), axes=3),
    Case("avg_pool", "float32", 0, _window(3, 1, 1)),
    Case("avg_pool", "float16", 20, _window(3, 1, 1, count_include_pad=False)),
    Case("avg_pool", "bfloat16", 0, _window((4,), (3,), ((2, 1),), ceil_mode=True), axes=1),
    Case("avg_pool", "qint8", 19, _window(3, 2, 1, ceil_mode=True, output_scale=0.3)),
    Case("avg_pool", "qint8", 0, _window(2, 1, "same", rounding="acl")),
    Case("avg_pool", "quint16", 4, _window((2, 2, 3), 2, 1, divisor_override=5), axes=3),
    Case("avg_pool", "float32", 0, _window((9, 7), (2, 3), (4, 3), count_include_pad=False)),
    Case("l2_pool", "float32", 5, _window((3,), (1,), (1,), dilation=(2,)), axes=1),
    Case("lp_pool", "float32", 0, _window(2, p=2, ceil_mode=True)),
    Case("lp_pool", "float32", 17, _window(3, 2, p=7)),
]

GLOBAL = [
    Case("adaptive_avg_pool", "float32", 0, {"output_size": 1}),
    Case("adaptive_avg_pool", "bfloat16", 40, {"output_size": 1}),
    Case("adaptive_max_pool", "float32", 19, {"output_size": 1, "return_indices": True, "index_scope": "image"}),
]

CELLS = [
    Case("adaptive_avg_pool", "float16", 24, {"output_size": (3, None)}),
    Case("adaptive_avg_pool", "float32", -19, {"output_size": (2, 3)}),
    Case("adaptive_avg_pool", "qint8", 0, {"output_size": (1, 1), "output_scale": 0.2}),
    Case("adaptive_max_pool", "float16", 0, {"output_size": 1, "return_indices": True, "index_scope": "tensor"}),
    Case("adaptive_max_pool", "float16", 0, {"output_size": (2, 5, 3), "return_indices": True}, axes=3),
    Case("adaptive_max_pool", "uint8", 17, {"output_size": (7,)}, axes=1),
    Case("avg_pool", "float32", 0, _window((3, 40), (2, 1), (1, 25), ceil_mode=True)),
    Case("lp_pool", "float64", 2, _window((35, 2), 3, (20, 0), p=3.5, dilation=2)),
    Case("lp_pool", "float16", 0, _window((2, 33), 2, (0, 17), p=4)),
]

UNPOOLING = [
    Case("max_unpool", "float32", 0, _window(2)),
    Case("max_unpool", "float16", 16, _window(2, index_scope="image"), index_dtype="int64"),
    Case("max_unpool", "quint8", 0, _window(3, 2, 1, index_scope="tensor"), index_dtype="int32"),
    Case("max_unpool", "int8", 5, _window(3, 2, index_scope="tensor")),
    Case("max_unpool", "float64", 3, _window((2, 1, 2), (2, 2, 3)), axes=3),
]

REGIONS = [
    Case("roi_pool", "float32", -20, {"output_size": (3, 2), "spatial_scale": 0.5}),
    Case("roi_pool", "qint8", 35, {"output_size": 2, "convention": "acl", "output_scale": 0.4}),
    Case("roi_align", "float16", -24, {"output_size": (9, 8), "sampling_ratio": 2, "aligned": True}),
    Case("roi_align", "float64", 6, {"output_size": 3, "box_format": "xywh"}),
]

TUNED = WINDOWS + GLOBAL + UNPOOLING + REGIONS
ALL = TUNED + CELLS
