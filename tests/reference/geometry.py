"""Layouts, and which cells each window reads. Python's integers keep huge arguments exact."""

import math
from typing import NamedTuple

import numpy as np

from .tensors import require

LARGEST_ARGUMENT = 2**31 - 1
MOST_TAPS = 2**40
SAME_PADDINGS = ("same", "same_lower")


class Layout:
    """Moves tensors between the caller's arrangement and [image, channel, *spatial]."""

    def __init__(self, name, rank, axes):
        require(name.upper() in ("NCHW", "NHWC"), "layout must be NCHW or NHWC")
        require(1 <= axes <= 3 and rank - axes in (1, 2), f"rank {rank} cannot have {axes} spatial axes")
        self.channels_last = name.upper() == "NHWC"
        self.batched = rank - axes == 2

    def to_planes(self, array):
        array = array if self.batched else array[None]
        planes = np.moveaxis(array, -1, 1) if self.channels_last else array
        require(0 not in planes.shape[2:], "a spatial axis is empty")
        return planes

    def from_planes(self, planes):
        array = np.moveaxis(planes, 1, -1) if self.channels_last else planes
        return array if self.batched else array[0]

    def shape_of(self, planes_shape):
        images, channels, *spatial = planes_shape
        image = (*spatial, channels) if self.channels_last else (channels, *spatial)
        return (images, *image) if self.batched else image

    def cell_numbers(self, planes_shape, index_scope):
        """For every cell, as planes: its offset in the whole tensor, and the index that names it."""
        scopes = {"tensor": planes_shape, "image": planes_shape[1:], "plane": planes_shape[2:]}
        require(index_scope in scopes, "unknown index_scope")
        scope_size = math.prod(scopes[index_scope])
        require(scope_size <= 2**32, "the scope is too large for 32-bit indices")
        counting = np.arange(math.prod(planes_shape))
        offsets = self.to_planes(counting.reshape(self.shape_of(planes_shape)))
        in_scope_order = counting.reshape(planes_shape) if index_scope == "plane" else offsets
        return offsets, in_scope_order % max(scope_size, 1)


def is_sequence(value):
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def count_axes(size, rank):
    if is_sequence(size):
        return len(size)
    require(rank in (4, 5), "a bare integer is ambiguous at this rank")
    return rank - 2


def per_axis(value, axes):
    entries = list(value) if is_sequence(value) else [value] * axes
    require(len(entries) == axes, f"expected {axes} entries, got {value}")
    return entries


def whole(value, least=1, most=LARGEST_ARGUMENT):
    require(least <= value <= most and value == int(value), f"{value} is not whole and in [{least}, {most}]")
    return int(value)


def sizes(value, axes):
    return [whole(entry) for entry in per_axis(value, axes)]


def padding_pairs(padding, axes):
    require(not isinstance(padding, str), f"padding cannot be {padding!r}")
    return [[whole(side, least=0) for side in per_axis(entry, 2)] for entry in per_axis(padding, axes)]


def ceil_div(numerator, denominator):
    return -(-numerator // denominator)


class Span(NamedTuple):
    """One window along one axis."""

    taps: range  # those on the input
    padded_taps: int  # how many are on the input or its padding


def within(taps, low, high):
    """The part of a range that lies in [low, high)."""
    first, last = (max(ceil_div(bound - taps.start, taps.step), 0) for bound in (low, high))
    return taps[first:last]


def spans_along(length, kernel, stride, dilation, padding, ceil_mode):
    extent = dilation * (kernel - 1) + 1
    if padding in SAME_PADDINGS:
        count = ceil_div(length, stride)
        total = max((count - 1) * stride + extent - length, 0)
        before = total // 2 if padding == "same" else total - total // 2
        after = total - before
    else:
        before, after = padding
        slack = length + before + after - extent
        count = (ceil_div(slack, stride) if ceil_mode else slack // stride) + 1
        if ceil_mode and (count - 1) * stride >= length + before:
            count -= 1
    require(count >= 1, "the window does not fit the input")

    def span(i):
        taps = range(i * stride - before, i * stride - before + extent, dilation)
        on_input = within(taps, 0, length)
        require(on_input, "a window has no tap on the input")
        return Span(on_input, len(within(taps, -before, length + after)))

    span(count - 1)  # refuse a huge trailing padding without walking to it
    return [span(i) for i in range(count)]


def sliding_spans(lengths, kernel_size, stride, padding, dilation, ceil_mode):
    axes = len(lengths)
    kernels = sizes(kernel_size, axes)
    require(math.prod(kernels) <= MOST_TAPS, "the window has too many taps")
    strides = kernels if stride is None else sizes(stride, axes)
    if is_same(padding):
        paddings = [padding] * axes
    else:
        paddings = padding_pairs(0 if isinstance(padding, str) and padding == "valid" else padding, axes)
    axis_settings = zip(lengths, kernels, strides, sizes(dilation, axes), paddings, strict=True)
    return [spans_along(*settings, ceil_mode) for settings in axis_settings]


def is_same(padding):
    return isinstance(padding, str) and padding in SAME_PADDINGS


def adaptive_spans(lengths, output_size):
    def along(length, cells):
        cells = length if cells is None else whole(cells)
        covered = (range(i * length // cells, ceil_div((i + 1) * length, cells)) for i in range(cells))
        return [Span(taps, len(taps)) for taps in covered]

    return [along(*axis) for axis in zip(lengths, per_axis(output_size, len(lengths)), strict=True)]
