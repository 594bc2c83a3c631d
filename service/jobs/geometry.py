"""Where windows lie along one axis."""

from typing import NamedTuple

from poolhouse.errors import InvalidRequest
from poolhouse.fields import Padding

from .specs import checked_length, per_axis


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


class Axis(NamedTuple):
    """The default is an axis that a tensor does not have. No taps means adaptive cells."""

    length: int = 1
    outputs: int = 1
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return self.dilation * (self.taps - 1) + 1

    @property
    def most_taps(self) -> int:
        """A bound on the taps that one window has on the input."""
        if self.taps:
            return min(self.taps, ceil_div(self.length, self.dilation))
        return ceil_div(self.length, self.outputs) + (self.length % self.outputs > 0)

    @property
    def is_whole(self) -> bool:
        """Whether one window covers exactly the whole axis."""
        spans_it = self.taps == self.extent == self.length and not (self.before or self.after)
        return self.outputs == 1 and (spans_it or not self.taps)


def three_axes(axes: list[Axis]) -> tuple[Axis, Axis, Axis]:
    z, y, x = [Axis()] * (3 - len(axes)) + axes
    return z, y, x


def pad_pairs(padding: Padding, axes: int) -> tuple[tuple[int, int] | str, ...]:
    """A (before, after) pair for each axis, or the name of a rule that depends on its length."""
    if isinstance(padding, str):
        return ((0, 0) if padding == "valid" else padding,) * axes
    return ((padding, padding),) * axes if isinstance(padding, int) else per_axis(padding, axes, "padding")


def window_axis(
    length: int, taps: int, stride: int, dilation: int, padding: tuple[int, int] | str, ceil_mode: bool
) -> Axis:
    extent = dilation * (taps - 1) + 1
    if isinstance(padding, str):
        outputs = ceil_div(length, stride)
        total = max((outputs - 1) * stride + extent - length, 0)
        before = total // 2 if padding == "same" else total - total // 2
        after = total - before
    else:
        before, after = padding
        slack = length + before + after - extent
        outputs = (ceil_div(slack, stride) if ceil_mode else slack // stride) + 1
        if ceil_mode and (outputs - 1) * stride >= length + before:
            outputs -= 1
    if outputs < 1:
        raise InvalidRequest(
            f"a window of extent {extent} does not fit an axis of length {length + before + after}, padding included",
            field="kernel_size",
        )
    axis = Axis(length, outputs, taps, stride, dilation, before, after)
    if _has_empty_window(axis):
        raise InvalidRequest(
            f"with padding ({before}, {after}), a window has no tap on an axis of length {length}: pad less",
            field="padding",
        )
    checked_length(outputs, "padding")
    return axis


def _has_empty_window(axis: Axis) -> bool:
    length, outputs, _, stride, dilation, before, _ = axis
    if axis.extent <= before or (outputs - 1) * stride - before >= length:
        return True
    if dilation <= length:
        return False
    # A window that starts in the padding first lands at start % dilation, which may be past the input.
    starts, first = min(outputs, ceil_div(before, stride)), -before % dilation
    return _floor_sum(starts, stride, first + dilation - length, dilation) > _floor_sum(starts, stride, first, dilation)


def _floor_sum(count: int, step: int, start: int, modulus: int) -> int:
    """The sum of (start + i * step) // modulus for i < count, in logarithmic time."""
    if not count:
        return 0
    (whole_steps, step), (whole_start, start) = divmod(step, modulus), divmod(start, modulus)
    rows, rest = divmod(step * count + start, modulus)
    return whole_steps * count * (count - 1) // 2 + whole_start * count + _floor_sum(rows, modulus, rest, step)
