"""Max unpooling."""

from collections.abc import Sequence
from typing import NamedTuple

from poolhouse.errors import InvalidRequest
from poolhouse.schemas import UnpoolRequest

from .geometry import Axis, pad_pairs, three_axes
from .specs import COMPARED_TYPES, LARGEST_SCOPE, Maps, Spec, checked_length, per_axis, require_type, spatial_axes


class UnpoolJob(NamedTuple):
    maps: Maps
    unpooled: Maps
    axes: tuple[Axis, Axis, Axis]
    output: Spec
    index_dtype: str
    index_scope: str
    size_is_guessed: bool

    @property
    def outputs(self) -> dict[str, Spec]:
        return {"output": self.output}

    @property
    def work(self) -> int:
        return 100 * self.maps.size + 8 * self.unpooled.size

    def check_faults(self, outside_scope: int, outside_window: int) -> None:
        """Raises for the indices that a kernel found to be wrong."""
        size = list(self.unpooled.spatial)
        advice = f". If the output should not be {size}, pass output_size" if self.size_is_guessed else ""
        if outside_scope:
            last = self.unpooled.scope_size(self.index_scope) - 1
            raise InvalidRequest(
                f"{outside_scope} lie outside their {self.index_scope}, 0 to {last}{advice}", field="indices"
            )
        if outside_window:
            raise InvalidRequest(f"{outside_window} lie outside their own windows{advice}", field="indices")


def unpool_job(request: UnpoolRequest, spec: Spec, indices: Spec) -> UnpoolJob:
    require_type(spec, COMPARED_TYPES, "unpooling")
    require_type(indices, ("uint32", "int32", "int64"), "unpooling", "indices")
    count = spatial_axes(spec, request.kernel_size, "kernel_size")
    maps = Maps.of(spec, count, request.layout)
    if indices.shape != spec.shape:
        raise InvalidRequest(
            f"expected the input's shape {list(spec.shape)}, not {list(indices.shape)}", field="indices"
        )
    if maps.size >= LARGEST_SCOPE:
        raise InvalidRequest(f"unpooling takes fewer than {LARGEST_SCOPE} values", field="input")

    kernel = per_axis(request.kernel_size, count, "kernel_size")
    strides = per_axis(request.stride or kernel, count, "stride")
    sizes = [None] * count if request.output_size is None else _spatial_sizes(maps, request.output_size)
    axes = []
    for length, taps, stride, pad, size in zip(
        maps.spatial, kernel, strides, pad_pairs(request.padding, count), sizes, strict=True
    ):
        if isinstance(pad, str):
            raise InvalidRequest(f"unpooling needs numbers, not {pad!r}: drop it and pass output_size", field="padding")
        outputs = size or checked_length((length - 1) * stride + taps - sum(pad), "kernel_size")
        if outputs < 1:
            raise InvalidRequest(f"{list(pad)} leaves nothing of the output", field="padding")
        axes.append(Axis(length, outputs, taps, stride, 1, *pad))

    unpooled = maps.resized([axis.outputs for axis in axes])
    unpooled.scope_size(request.index_scope)
    output = spec._replace(shape=unpooled.shape)
    return UnpoolJob(
        maps, unpooled, three_axes(axes), output, indices.dtype, request.index_scope, request.output_size is None
    )


def _spatial_sizes(maps: Maps, given: int | tuple[int, ...]) -> Sequence[int | None]:
    count = len(maps.spatial)
    if isinstance(given, tuple) and len(given) == len(maps.shape):
        sizes = given[-count - 1 : -1] if maps.channels_last else given[-count:]
        if maps.resized(sizes).shape != given:
            raise InvalidRequest(
                f"{list(given)} differs in batch or channels from the input's {list(maps.shape)}", field="output_size"
            )
    else:
        sizes = per_axis(given, count, "output_size")
    if 0 in sizes:
        raise InvalidRequest("a spatial axis has length 0", field="output_size")
    return sizes
