"""ROI pooling, ROI align, and ROI align over a feature pyramid."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolhouse.errors import InvalidRequest
from poolhouse.memory import Bytes
from poolhouse.schemas import MultiscaleRoiAlignRequest, RegionRequest, RoiAlignRequest, RoiPoolRequest
from poolhouse.tensor_schema import DTYPES, FLOATS

from .specs import AVERAGED_TYPES, Maps, Quantization, Spec, per_axis, requantized, require_type

FARTHEST = 2**24
LARGEST_IMAGE = 2**31 - 1
_SERIAL_COST = 5000  # one work-item visits a bin, however wide the device


class Level(NamedTuple):
    maps: Maps
    scale: float


class Boxes(NamedTuple):
    corners: NDArray[Any]  # [4, K]: x1, y1, x2, y2, in the type of box arithmetic
    images: NDArray[np.int32]
    levels: NDArray[np.int8]


class Binning(NamedTuple):
    """How a box is cut up, which is all that a region kernel compiles in."""

    bins: tuple[int, int]
    convention: str  # "torchvision", "acl", or "align"
    quantization: Quantization = Quantization()
    samples: int = 0  # 0 adapts to the box
    aligned: bool = False


class RegionJob(NamedTuple):
    levels: tuple[Level, ...]
    binning: Binning
    boxes: Boxes
    output: Spec

    @property
    def outputs(self) -> dict[str, Spec]:
        return {"output": self.output}

    @property
    def work(self) -> int:
        if not (self.output.size and self.boxes.images.size):
            return 0
        x1, y1, x2, y2 = self.boxes.corners
        scales, height, width = np.array([(level.scale, *level.maps.spatial) for level in self.levels])[
            self.boxes.levels
        ].T
        bins_y, bins_x = self.binning.bins
        in_bin = self._visits((y2 - y1) * scales / bins_y, height) * self._visits((x2 - x1) * scales / bins_x, width)
        each = (4 if self.binning.convention == "align" else 1) * (self.levels[0].maps.channels + 32)
        return int(max((in_bin.sum() + 4 * in_bin.size) * bins_y * bins_x * each, in_bin.max() * _SERIAL_COST))

    def _visits(self, bin_size: NDArray[Any], length: NDArray[Any]) -> NDArray[Any]:
        if self.binning.samples:
            return np.full(bin_size.shape, float(self.binning.samples))
        return np.minimum(np.maximum(bin_size, 0), length) + 1  # type: ignore[no-any-return]


def region_job(request: RegionRequest, specs: Sequence[Spec], box_spec: Spec, box_data: Bytes | None) -> RegionJob:
    bins, first = per_axis(request.output_size, 2, "output_size"), specs[0]
    if bins[0] * bins[1] > LARGEST_IMAGE:
        raise InvalidRequest(f"a box may have at most {LARGEST_IMAGE} bins", field="output_size")
    if isinstance(request, RoiPoolRequest):
        require_type(first, AVERAGED_TYPES, "roi_pool")
        output, quantization = requantized(first, request)
        binning = Binning(bins, request.convention, quantization)
    else:
        assert isinstance(request, RoiAlignRequest | MultiscaleRoiAlignRequest)
        require_type(first, FLOATS, "roi_align", request.tensor_fields()[0])
        output, binning = (
            first,
            Binning(bins, "align", samples=max(request.sampling_ratio, 0), aligned=request.aligned),
        )

    if isinstance(request, MultiscaleRoiAlignRequest):
        levels = _pyramid(request, specs)
    else:
        levels = (Level(_maps(first, request.layout, "input"), request.spatial_scale),)
    if len(box_spec.shape) != 2 or box_spec.shape[1] != 5 or box_spec.scale is not None:
        raise InvalidRequest(
            f"expected plain [K, 5] rows of (image, x1, y1, x2, y2), not {list(box_spec.shape)}", field="boxes"
        )
    rows = np.empty((0, 5)) if box_data is None else box_data.view(DTYPES[box_spec.dtype]).reshape(-1, 5)
    with np.errstate(all="ignore"):
        boxes = _boxes(request, levels, rows)
    shape = levels[0].maps._replace(batch=box_spec.shape[0]).resized(bins).shape
    return RegionJob(levels, binning, boxes, output._replace(shape=shape))


def _maps(spec: Spec, layout: str, field: str) -> Maps:
    if len(spec.shape) != 4:
        raise InvalidRequest(f"expected a batch of images, of rank 4, not {list(spec.shape)}", field=field)
    maps = Maps.of(spec, 2, layout, field)
    if maps.plane * maps.channels > LARGEST_IMAGE:
        raise InvalidRequest(f"an image may have at most {LARGEST_IMAGE} elements", field=field)
    return maps


def _pyramid(request: MultiscaleRoiAlignRequest, specs: Sequence[Spec]) -> tuple[Level, ...]:
    maps, scales = [_maps(spec, request.layout, "inputs") for spec in specs], request.spatial_scales
    if len({level.resized(()) for level in maps}) > 1:
        raise InvalidRequest("every level must have the same dtype, batch and channels", field="inputs")
    if len(scales) != len(maps):
        raise InvalidRequest(f"expected one for each of {len(maps)} levels, not {len(scales)}", field="spatial_scales")
    if math.frexp(scales[0])[0] != 0.5 or any(scale != scales[0] / 2**i for i, scale in enumerate(scales)):
        raise InvalidRequest("expected powers of two that halve, such as [1/4, 1/8, 1/16]", field="spatial_scales")
    return tuple(map(Level, maps, scales))


def _boxes(request: RegionRequest, levels: Sequence[Level], rows: NDArray[Any]) -> Boxes:
    maps = levels[0].maps
    real: type[np.floating[Any]] = np.float64 if maps.dtype == "float64" else np.float32
    scales = np.array([level.scale for level in levels], real)
    if not (scales[-1] > 0 and scales[0] < np.inf):
        field = "spatial_scales" if isinstance(request, MultiscaleRoiAlignRequest) else "spatial_scale"
        raise InvalidRequest(f"is beyond the range of {real.__name__}", field=field)
    corners, images = rows.T[1:].astype(real, order="C"), rows[:, 0].astype(np.int32)
    if request.box_format == "xywh":
        corners[2:] += corners[:2]
    chosen = np.zeros(len(rows), np.int8)
    if isinstance(request, MultiscaleRoiAlignRequest):
        chosen = _levels_by_size(request, corners)

    near = np.abs(corners).max(axis=0) * scales[chosen] <= FARTHEST
    known = (images == rows[:, 0]) & (images.view(np.uint32) < maps.batch)
    if not (fine := near & known).all():
        row = int(fine.argmin())
        problem = (
            f"names image {rows[row, 0]}, but the input has {maps.batch}, numbered from 0"
            if near[row]
            else "has a coordinate that is not finite, or beyond ±2^24 once scaled"
        )
        raise InvalidRequest(f"row {row} {problem}", field="boxes")
    return Boxes(corners, images, chosen)


def _levels_by_size(request: MultiscaleRoiAlignRequest, corners: NDArray[Any]) -> NDArray[np.int8]:
    x1, y1, x2, y2 = corners
    level = np.floor(request.canonical_level + np.log2(np.sqrt((x2 - x1) * (y2 - y1)) / request.canonical_scale) + 1e-6)
    from_finest = np.nan_to_num(level + math.log2(request.spatial_scales[0]), nan=0)
    return from_finest.clip(0, len(request.inputs) - 1).astype(np.int8)  # type: ignore[no-any-return]
