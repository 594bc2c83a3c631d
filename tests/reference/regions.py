"""ROI pooling and ROI align.

Box arithmetic is done on NumPy scalars of one float type, `real`, so each step rounds as written.
"""

import math

import numpy as np

from .geometry import LARGEST_ARGUMENT, Layout, sizes, whole
from .pooling import largest
from .tensors import FLOATS, QUANTIZABLE, Operand, require, require_positive, rounds_once


class FeatureMap:
    def __init__(self, tensor, spatial_scale, layout, dtypes):
        self.x = Operand(tensor, dtypes)
        require(self.x.values.ndim == 4, "the input must have rank 4")
        require_positive(spatial_scale, "spatial_scale")
        self.layout = Layout(layout, 4, 2)
        self.planes = self.layout.to_planes(self.x.values)
        self.images, self.channels, self.height, self.width = self.planes.shape
        self.real = np.float64 if self.x.dtype == np.float64 else np.float32
        self.scale = self.real(spatial_scale)

    def read_boxes(self, boxes, box_format):
        """A list of (image, corners), with the corners as x1, y1, x2, y2."""
        require(box_format in ("xyxy", "xywh"), "unknown box_format")
        if isinstance(boxes, list | tuple) and all(np.shape(each)[1:] == (4,) for each in boxes):
            boxes = np.reshape([[image, *box] for image, each in enumerate(boxes) for box in each], (-1, 5))
        rows = np.asarray(boxes).astype(np.float64)
        require(rows.shape[1:] == (5,), "boxes must be [K, 5]")
        corners = rows[:, 1:].astype(self.real)
        if box_format == "xywh":
            corners[:, 2:] += corners[:, :2]
        require(np.isfinite(corners).all(), "a coordinate is not finite")
        images = [whole(image, least=0, most=self.images - 1) for image in rows[:, 0]]
        return list(zip(images, corners, strict=True))

    def require_in_reach(self, corners):
        require(np.all(np.abs(corners * self.scale) <= 2**24), "a scaled coordinate is beyond 2^24")


def round_half_away(value):
    return int(math.copysign(math.floor(abs(float(value)) + 0.5), value))


def torchvision_bins(low, high, scale, count, real):
    start = round_half_away(low * scale)
    size = real(max(round_half_away(high * scale) - start + 1, 1)) / real(count)
    return [(start + math.floor(real(j) * size), start + math.ceil(real(j + 1) * size)) for j in range(count)]


def acl_bins(low, high, scale, count, real):
    start = round_half_away(low * scale)
    width = real(max(round_half_away((high - low) * scale), 1))
    edges = [start + math.floor(real(j) / real(count) * width) for j in range(count + 1)]
    return [(edges[j], edges[j + 1]) for j in range(count)]


CONVENTIONS = {"torchvision": torchvision_bins, "acl": acl_bins}


@rounds_once
def roi_pool(
    input,
    boxes,
    output_size,
    spatial_scale=1.0,
    *,
    box_format="xyxy",
    convention="torchvision",
    layout="NCHW",
    output_scale=None,
    output_zero_point=None,
):
    require(convention in CONVENTIONS, "unknown convention")
    features = FeatureMap(input, spatial_scale, layout, FLOATS + QUANTIZABLE)
    boxes = features.read_boxes(boxes, box_format)
    height, width = sizes(output_size, 2)

    def bins(low, high, count):
        edges = CONVENTIONS[convention](low, high, features.scale, count, features.real)
        return [slice(max(first, 0), max(end, 0)) for first, end in edges]

    shape = (len(boxes), features.channels, height, width)
    output = np.full(shape, features.x.zero_point, features.planes.dtype)
    for crop, (image, corners) in zip(output, boxes, strict=True):
        features.require_in_reach(corners)
        x1, y1, x2, y2 = corners
        rows, columns = bins(y1, y2, height), bins(x1, x2, width)
        for i, j in np.ndindex(height, width):
            taps = features.planes[image, :, rows[i], columns[j]]
            if taps.size:
                crop[:, i, j] = largest(taps.reshape(features.channels, -1))
    return features.x.answer(features.layout.from_planes(output), output_scale, output_zero_point)


def sample_weights(low, high, length, count, sampling_ratio, aligned, real):
    """[bin, cell]: the share of each cell along one axis in the mean of each bin's samples."""
    offset = real(0.5 if aligned else 0)
    start = low - offset
    size = (high - offset) - start
    bin_size = (size if aligned else max(size, real(1))) / real(count)
    samples = sampling_ratio if sampling_ratio > 0 else max(math.ceil(bin_size), 0)
    within_bin = (np.arange(samples).astype(real) + real(0.5)) * bin_size / real(samples)

    weights = np.zeros((count, length))
    for j in range(count):
        points = start + real(j) * bin_size + within_bin
        points = np.clip(points[(points >= -1) & (points <= length)].astype(np.float64), 0, length - 1)
        below = points.astype(np.int64)
        np.add.at(weights[j], below, 1 - (points - below))
        np.add.at(weights[j], np.minimum(below + 1, length - 1), points - below)
    return weights / max(samples, 1)


def align(maps, choose_map, boxes, output_size, box_format, sampling_ratio, aligned):
    """Bilinear samples on a grid factor into one weight matrix per axis."""
    finest = maps[0]
    boxes = finest.read_boxes(boxes, box_format)
    height, width = sizes(output_size, 2)
    sampling = (whole(sampling_ratio, least=-LARGEST_ARGUMENT), aligned, finest.real)
    peaks = {features: np.abs(features.planes).max(initial=0) for features in maps}

    output = np.zeros((len(boxes), finest.channels, height, width))
    magnitude = np.zeros((len(boxes), 1, 1, 1))
    for k, (image, corners) in enumerate(boxes):
        features = choose_map(corners)
        features.require_in_reach(corners)
        x1, y1, x2, y2 = corners * features.scale
        rows = sample_weights(y1, y2, features.height, height, *sampling)
        columns = sample_weights(x1, x2, features.width, width, *sampling)
        for i, j in np.ndindex(height, width):
            ys, xs = np.flatnonzero(rows[i]), np.flatnonzero(columns[j])  # a NaN elsewhere must not count
            output[k, :, i, j] = rows[i, ys] @ features.planes[image][:, ys[:, None], xs] @ columns[j, xs]
        magnitude[k] = peaks[features]
    return finest.x.answer(finest.layout.from_planes(output), magnitude=magnitude)


@rounds_once
def roi_align(
    input, boxes, output_size, spatial_scale=1.0, *, box_format="xyxy", sampling_ratio=-1, aligned=False, layout="NCHW"
):
    features = FeatureMap(input, spatial_scale, layout, FLOATS)
    return align([features], lambda _: features, boxes, output_size, box_format, sampling_ratio, aligned)


@rounds_once
def multiscale_roi_align(
    inputs,
    boxes,
    output_size,
    spatial_scales,
    *,
    box_format="xyxy",
    sampling_ratio=-1,
    aligned=False,
    canonical_scale=224,
    canonical_level=4,
    layout="NCHW",
):
    require(len(inputs) == len(spatial_scales) > 0, "give one scale for each of one or more maps")
    require_positive(canonical_scale, "canonical_scale")
    maps = [FeatureMap(x, scale, layout, FLOATS) for x, scale in zip(inputs, spatial_scales, strict=True)]
    require(len({(m.x.dtype, m.images, m.channels) for m in maps}) == 1, "the maps may differ only in size")
    finest_level = round(-math.log2(spatial_scales[0]))
    halving = [2.0 ** -(finest_level + i) for i in range(len(maps))]
    require(list(spatial_scales) == halving, "spatial_scales must be powers of two that halve")
    real = maps[0].real

    def choose_map(corners):
        x1, y1, x2, y2 = corners
        area = (x2 - x1) * (y2 - y1)
        if not area > 0:
            return maps[0]
        level = np.floor(real(canonical_level) + np.log2(np.sqrt(area) / real(canonical_scale)) + real(1e-6))
        return maps[int(np.clip(level - finest_level, 0, len(maps) - 1))]

    return align(maps, choose_map, boxes, output_size, box_format, sampling_ratio, aligned)
