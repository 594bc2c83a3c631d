"""Max, average, L2 and Lp pooling, over sliding or adaptive windows."""

import functools
import math

import numpy as np

from .geometry import MOST_TAPS, Layout, adaptive_spans, count_axes, is_same, sliding_spans, whole
from .tensors import FLOATS, QUANTIZABLE, Operand, require, require_positive, rounds_once


class Windows:
    """A tensor's planes with the windows that lie over them."""

    def __init__(self, x, layout, size, find_spans):
        self.layout = Layout(layout, x.values.ndim, count_axes(size, x.values.ndim))
        self.planes = self.layout.to_planes(x.values)
        self.spans = find_spans(self.planes.shape[2:])
        self.counts = tuple(len(axis) for axis in self.spans)

    def reduce(self, reduction, *planes):
        """Apply `reduction` to each window's taps, which it gets as [image, channel, tap], row-major."""
        leading = planes[0].shape[:2]
        output = np.empty(leading + self.counts, planes[-1].dtype)
        for cell in np.ndindex(self.counts):
            ranges = [axis[i].taps for axis, i in zip(self.spans, cell, strict=True)]
            window = (..., *(slice(taps.start, taps.stop, taps.step) for taps in ranges))
            flat = (*leading, math.prod(map(len, ranges)))
            output[..., *cell] = reduction(*(each[window].reshape(flat) for each in planes))
        return self.layout.from_planes(output)

    def sum(self, planes):
        return self.reduce(lambda taps: taps.sum(-1), planes)

    def divisors(self, count_padding):
        along_axes = [[s.padded_taps if count_padding else len(s.taps) for s in axis] for axis in self.spans]
        return self.layout.from_planes(functools.reduce(np.multiply.outer, map(np.array, along_axes))[None, None])


def sliding(x, layout, kernel_size, *window):
    return Windows(x, layout, kernel_size, lambda lengths: sliding_spans(lengths, kernel_size, *window))


def adaptive(x, layout, output_size):
    return Windows(x, layout, output_size, lambda lengths: adaptive_spans(lengths, output_size))


def counts_padding(count_include_pad, padding):
    return not is_same(padding) if count_include_pad is None else count_include_pad


def largest(taps):
    """The maximum over the last axis, where NaN beats everything and +0.0 beats −0.0."""
    peak = taps.max(-1)
    has_plus_zero = ((taps == 0) & ~np.signbit(taps)).any(-1)
    return np.where((peak == 0) & has_plus_zero, 0, peak)


def at_winner(taps, labels):
    """The label of the last NaN, or else of the first maximum."""
    is_nan = np.isnan(taps)
    last_nan = taps.shape[-1] - 1 - is_nan[..., ::-1].argmax(-1)
    winner = np.where(is_nan.any(-1), last_nan, taps.argmax(-1))
    return np.take_along_axis(labels, winner[..., None], -1)[..., 0]


def maximum(x, windows, return_indices, index_scope, *requantizing):
    if not return_indices:
        return x.answer(windows.reduce(largest, windows.planes), *requantizing)
    _, cell_indices = windows.layout.cell_numbers(windows.planes.shape, index_scope)
    values = windows.reduce(at_winner, windows.planes, windows.planes)
    indices = windows.reduce(at_winner, windows.planes, cell_indices)
    return x.answer(values, *requantizing, indices=indices.astype(np.uint32, order="C"))


def average(x, windows, divisors, rounding, *requantizing):
    require(rounding in ("nearest", "acl"), "unknown rounding")
    if x.is_float:
        magnitude = windows.sum(np.abs(windows.planes)) / divisors
        return x.answer(windows.sum(windows.planes) / divisors, *requantizing, magnitude=magnitude)
    total = windows.sum(windows.planes - x.zero_point) + divisors * x.zero_point
    if rounding == "acl":
        nudged = total + divisors // 2
        mean = np.sign(nudged) * (np.abs(nudged) // divisors)
    elif x.requantizes(*requantizing):
        mean = total / divisors
    else:
        mean = np.sign(total) * ((2 * np.abs(total) + divisors) // (2 * divisors))
    return x.answer(mean, *requantizing)


@rounds_once
def max_pool(
    input,
    kernel_size,
    stride=None,
    padding=0,
    *,
    dilation=1,
    ceil_mode=False,
    return_indices=False,
    index_scope="plane",
    layout="NCHW",
    output_scale=None,
    output_zero_point=None,
):
    x = Operand(input)
    windows = sliding(x, layout, kernel_size, stride, padding, dilation, ceil_mode)
    return maximum(x, windows, return_indices, index_scope, output_scale, output_zero_point)


@rounds_once
def avg_pool(
    input,
    kernel_size,
    stride=None,
    padding=0,
    *,
    dilation=1,
    ceil_mode=False,
    count_include_pad=None,
    divisor_override=None,
    rounding="nearest",
    layout="NCHW",
    output_scale=None,
    output_zero_point=None,
):
    x = Operand(input, FLOATS + QUANTIZABLE)
    windows = sliding(x, layout, kernel_size, stride, padding, dilation, ceil_mode)
    if divisor_override is None:
        divisors = windows.divisors(counts_padding(count_include_pad, padding))
    else:
        divisors = whole(divisor_override, most=MOST_TAPS)
    return average(x, windows, divisors, rounding, output_scale, output_zero_point)


@rounds_once
def l2_pool(
    input, kernel_size, stride=None, padding=0, *, dilation=1, ceil_mode=False, count_include_pad=None, layout="NCHW"
):
    x = Operand(input, FLOATS)
    windows = sliding(x, layout, kernel_size, stride, padding, dilation, ceil_mode)
    divisors = windows.divisors(counts_padding(count_include_pad, padding))
    root_mean_square = np.sqrt(windows.sum(windows.planes**2) / divisors)
    return x.answer(root_mean_square, magnitude=root_mean_square)


@rounds_once
def lp_pool(input, p, kernel_size, stride=None, padding=0, *, dilation=1, ceil_mode=False, layout="NCHW"):
    x = Operand(input, FLOATS)
    require_positive(p, "p")
    windows = sliding(x, layout, kernel_size, stride, padding, dilation, ceil_mode)
    # The powers are summed as logarithms, since they can leave even float64's range.
    log_powers = p * np.log(np.abs(windows.planes))
    norm = np.exp(windows.reduce(lambda taps: np.logaddexp.reduce(taps, -1), log_powers) / p)
    return x.answer(norm, magnitude=norm)


@rounds_once
def adaptive_max_pool(
    input,
    output_size,
    *,
    return_indices=False,
    index_scope="plane",
    layout="NCHW",
    output_scale=None,
    output_zero_point=None,
):
    x = Operand(input)
    windows = adaptive(x, layout, output_size)
    return maximum(x, windows, return_indices, index_scope, output_scale, output_zero_point)


@rounds_once
def adaptive_avg_pool(input, output_size, *, layout="NCHW", output_scale=None, output_zero_point=None):
    x = Operand(input, FLOATS + QUANTIZABLE)
    windows = adaptive(x, layout, output_size)
    return average(x, windows, windows.divisors(False), "nearest", output_scale, output_zero_point)
