"""Pooling over windows and adaptive cells."""

import math
from typing import NamedTuple

from poolhouse.errors import InvalidRequest
from poolhouse.fields import MOST_TAPS
from poolhouse.schemas import PoolRequest
from poolhouse.tensor_schema import FLOATS

from .geometry import Axis, pad_pairs, three_axes, window_axis
from .specs import (
    AVERAGED_TYPES,
    COMPARED_TYPES,
    Maps,
    Quantization,
    Spec,
    per_axis,
    requantized,
    require_type,
    spatial_axes,
)

_TYPES = {"max": COMPARED_TYPES, "avg": AVERAGED_TYPES, "l2": FLOATS, "lp": FLOATS}
_MODES_THAT_TAKE = {
    "return_indices": ("max",),
    "count_include_pad": ("avg", "l2"),
    "divisor_override": ("avg",),
    "rounding": ("avg",),
    "p": ("lp",),
}
_WINDOW_ARGUMENTS = ("stride", "padding", "dilation", "ceil_mode", "count_include_pad", "divisor_override")
_DEFAULTS = {name: field.default for name, field in PoolRequest.model_fields.items()}
LONGEST_SHORT_SUM = 8192  # integer taps whose sum fits 32 bits


class PoolJob(NamedTuple):
    maps: Maps
    axes: tuple[Axis, Axis, Axis]
    mode: str
    output: Spec
    quantization: Quantization
    index_scope: str | None  # None if no indices are wanted
    divisor: int  # 0 if it differs between windows
    counts_padding: bool
    padding_rule: str | None  # "same" or "same_lower"
    acl_rounding: bool
    power: float

    @property
    def outputs(self) -> dict[str, Spec]:
        return {"output": self.output} | ({"indices": Spec("uint32", self.output.shape)} if self.index_scope else {})

    @property
    def reduction(self) -> str:
        return "argmax" if self.index_scope else self.mode

    @property
    def whole_power(self) -> int:
        """Lp's p if a few multiplications can raise to it, and else 0."""
        return int(self.power) if self.power in range(1, 9) else 0

    @property
    def is_global(self) -> bool:
        return all(axis.is_whole for axis in self.axes)

    @property
    def has_small_window(self) -> bool:
        """Whether the window is worth compiling in. One that covers the image changes with the image."""
        z, y, x = self.axes
        taps = z.taps * y.taps * x.taps
        return (
            0 < max(taps, self.divisor) <= LONGEST_SHORT_SUM
            and all(0 < axis.taps <= 32 and axis.stride <= 16 and axis.extent <= 64 for axis in self.axes)
            and (taps <= 9 or not self.is_global)
        )

    @property
    def work(self) -> int:
        z, y, x = self.axes
        if self.has_small_window:
            each = z.taps * x.taps * (y.taps if y.dilation > 1 else min(y.taps, y.stride)) + y.taps
        else:
            each = 4 * z.most_taps * y.most_taps * (x.most_taps + 4) + 100
        return self.output.size * each * (1 if self.mode != "lp" else 4 if self.whole_power else 50)


def pool_job(request: PoolRequest, spec: Spec) -> PoolJob:
    _refuse_stray_arguments(request)
    require_type(spec, _TYPES[request.mode], f"{request.mode} pooling")
    maps, axes = _adaptive_axes(request, spec) if request.kernel_size is None else _window_axes(request, spec)
    if request.return_indices:
        maps.scope_size(request.index_scope)

    rule = request.padding if request.padding in ("same", "same_lower") else None
    counts_padding = rule is None if request.count_include_pad is None else request.count_include_pad
    all_count = not request.ceil_mode and (counts_padding or not (rule or any(a.before or a.after for a in axes)))
    output, quantization = requantized(spec, request)
    return PoolJob(
        maps=maps,
        axes=three_axes(axes),
        mode=request.mode,
        output=output._replace(shape=maps.resized([axis.outputs for axis in axes]).shape),
        quantization=quantization,
        index_scope=request.index_scope if request.return_indices else None,
        divisor=request.divisor_override or (math.prod(axis.taps for axis in axes) if all_count else 0),
        counts_padding=counts_padding,
        padding_rule=rule and str(rule),
        acl_rounding=request.rounding == "acl" and spec.dtype not in FLOATS,
        power=request.p or 0,
    )


def _refuse_stray_arguments(request: PoolRequest) -> None:
    for name, modes in _MODES_THAT_TAKE.items():
        if request.mode not in modes and getattr(request, name) != _DEFAULTS[name]:
            raise InvalidRequest(f"applies to {' and '.join(modes)} pooling, not {request.mode}", field=name)
    if request.mode == "lp" and request.p is None:
        raise InvalidRequest("lp pooling needs a power", field="p")
    if request.kernel_size is not None and request.output_size is not None:
        raise InvalidRequest("give either kernel_size or output_size, not both", field="output_size")


def _adaptive_axes(request: PoolRequest, spec: Spec) -> tuple[Maps, list[Axis]]:
    if request.output_size is None:
        raise InvalidRequest("give kernel_size, or output_size for adaptive pooling", field="kernel_size")
    for name in _WINDOW_ARGUMENTS:
        if getattr(request, name) != _DEFAULTS[name]:
            raise InvalidRequest("applies with kernel_size, not to adaptive pooling", field=name)
    count = spatial_axes(spec, request.output_size, "output_size")
    maps, sizes = Maps.of(spec, count, request.layout), per_axis(request.output_size, count, "output_size")
    return maps, [Axis(length, size or length, 0) for length, size in zip(maps.spatial, sizes, strict=True)]


def _window_axes(request: PoolRequest, spec: Spec) -> tuple[Maps, list[Axis]]:
    assert request.kernel_size is not None
    count = spatial_axes(spec, request.kernel_size, "kernel_size")
    maps, taps = Maps.of(spec, count, request.layout), per_axis(request.kernel_size, count, "kernel_size")
    strides, dilations = (
        per_axis(request.stride or taps, count, "stride"),
        per_axis(request.dilation, count, "dilation"),
    )
    windows = zip(maps.spatial, taps, strides, dilations, pad_pairs(request.padding, count), strict=True)
    axes = [window_axis(*window, request.ceil_mode) for window in windows]
    if math.prod(taps) > MOST_TAPS:
        raise InvalidRequest(f"a window may have at most 2^40 taps, not {math.prod(taps)}", field="kernel_size")
    return maps, axes
