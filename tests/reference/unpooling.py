"""Max unpooling."""

import numpy as np

from .geometry import Layout, count_axes, is_sequence, padding_pairs, sizes
from .tensors import Operand, require, rounds_once


def requested_lengths(output_size, layout, planes_shape):
    axes = len(planes_shape) - 2
    if not is_sequence(output_size) or len(output_size) <= axes:
        return sizes(output_size, axes)
    lengths = output_size[-axes - 1 : -1] if layout.channels_last else output_size[-axes:]
    full_shape = layout.shape_of((*planes_shape[:2], *lengths))
    require(tuple(output_size) == full_shape, "output_size has other images or channels than the input")
    return sizes(lengths, axes)


def require_own_windows(targets, layout, output_shape, windows):
    """`targets` holds, as planes, the offset in the output that each input cell is sent to."""
    coordinates = np.unravel_index(targets.ravel(), layout.shape_of(output_shape))
    if not layout.batched:
        coordinates = (0, *coordinates)
    if layout.channels_last:
        coordinates = (coordinates[0], coordinates[-1], *coordinates[1:-1])
    sources = np.indices(targets.shape).reshape(targets.ndim, -1)
    own_image_and_channel = [(1, 1, (0, 0))] * 2
    for source, target, (kernel, stride, (before, _)) in zip(
        sources, coordinates, own_image_and_channel + windows, strict=True
    ):
        tap = target - (source * stride - before)
        require(np.all((tap >= 0) & (tap < kernel)), "an index is outside its window: pass output_size")


@rounds_once
def max_unpool(
    input, indices, kernel_size, stride=None, padding=0, *, output_size=None, index_scope="plane", layout="NCHW"
):
    x = Operand(input)
    indices = Operand(indices, ("uint32", "int32", "int64")).values
    require(indices.shape == x.values.shape, "indices must be shaped like the input")
    axes = count_axes(kernel_size, indices.ndim)
    layout = Layout(layout, indices.ndim, axes)
    indices = layout.to_planes(indices)

    kernels = sizes(kernel_size, axes)
    strides = kernels if stride is None else sizes(stride, axes)
    windows = list(zip(kernels, strides, padding_pairs(padding, axes), strict=True))
    if output_size is None:
        lengths = [(n - 1) * s + k - sum(pad) for n, (k, s, pad) in zip(indices.shape[2:], windows, strict=True)]
        require(min(lengths) >= 1, "the padding leaves no output")
    else:
        lengths = requested_lengths(output_size, layout, indices.shape)
    output_shape = (*indices.shape[:2], *lengths)

    offsets, cell_indices = layout.cell_numbers(output_shape, index_scope)
    require(np.all((indices >= 0) & (indices <= cell_indices.max(initial=0))), "an index is outside its scope")
    # A plane's neighbours are a whole pixel apart when channels come last; wider scopes are contiguous.
    step = indices.shape[1] if index_scope == "plane" and layout.channels_last else 1
    scope_starts = (offsets - cell_indices * step)[..., *[slice(1)] * axes]
    targets = scope_starts + indices * step
    if output_size is None and targets.size:
        require_own_windows(targets, layout, output_shape, windows)

    output = np.full(offsets.size, x.zero_point, x.values.dtype)
    for target, value in zip(layout.from_planes(targets).flat, x.values.flat, strict=True):
        output[target] = value
    return x.answer(output.reshape(layout.shape_of(output_shape)))
