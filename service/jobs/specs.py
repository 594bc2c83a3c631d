"""Tensors without their data, and the rules that every operator applies to them."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

from poolhouse.errors import InvalidRequest
from poolhouse.fields import LARGEST_SIZE, MOST_AXES
from poolhouse.schemas import Requantizing
from poolhouse.tensor_schema import DTYPES, FLOATS, QUANTIZED_RANGES, Tensor, check_zero_point

AVERAGED_TYPES = (*FLOATS, *QUANTIZED_RANGES)
COMPARED_TYPES = (*AVERAGED_TYPES, "int32", "int64")
LARGEST_SCOPE = 2**32 - 1


class Spec(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    scale: float | None = None
    zero_point: int | None = None

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        assert tensor.dtype is not None
        assert tensor.shape is not None
        if tensor.scale is None and tensor.zero_point is None:
            return cls(tensor.dtype, tensor.shape)
        return cls(tensor.dtype, tensor.shape, tensor.scale or 1.0, tensor.zero_point or 0)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * DTYPES[self.dtype].itemsize

    def tensor(self, **contents: Any) -> Tensor:
        return Tensor(**self._asdict(), **contents)


class Maps(NamedTuple):
    """A tensor read as feature maps."""

    dtype: str
    batch: int
    channels: int
    spatial: tuple[int, ...]
    channels_last: bool
    batched: bool

    @classmethod
    def of(cls, spec: Spec, axes: int, layout: str, field: str = "input") -> Self:
        batched, channels_last = len(spec.shape) == axes + 2, layout == "NHWC"
        batch, *image = spec.shape if batched else (1, *spec.shape)
        channels = image.pop(-1 if channels_last else 0)
        if 0 in image:
            raise InvalidRequest(f"a spatial axis of {list(spec.shape)} has length 0", field=field)
        return cls(spec.dtype, batch, channels, tuple(image), channels_last, batched)

    def resized(self, spatial: Sequence[int]) -> Self:
        return self._replace(spatial=tuple(spatial))

    @property
    def shape(self) -> tuple[int, ...]:
        image = (*self.spatial, self.channels) if self.channels_last else (self.channels, *self.spatial)
        return (self.batch, *image) if self.batched else image

    @property
    def plane(self) -> int:
        return math.prod(self.spatial)

    @property
    def size(self) -> int:
        return self.batch * self.channels * self.plane

    @property
    def itemsize(self) -> int:
        return DTYPES[self.dtype].itemsize

    @property
    def slabs(self) -> int:
        """Kernels see [slabs, *spatial, inner]: images if channels come last, and else planes."""
        return self.batch if self.channels_last else self.batch * self.channels

    @property
    def inner(self) -> int:
        return self.channels if self.channels_last else 1

    def scope_size(self, scope: str) -> int:
        size = self.plane * {"plane": 1, "image": self.channels, "tensor": self.channels * self.batch}[scope]
        if size > LARGEST_SCOPE:
            raise InvalidRequest(f"a {scope} of {size} cells is too large for 32-bit indices", field="index_scope")
        return size


class Quantization(NamedTuple):
    zero_point: int = 0
    output_zero_point: int = 0
    multiplier: float = 1.0

    @property
    def changes(self) -> bool:
        return self.multiplier != 1 or self.zero_point != self.output_zero_point


def require_type(spec: Spec, allowed: Collection[str], operation: str, field: str = "input") -> None:
    if spec.dtype not in allowed:
        raise InvalidRequest(f"{operation} takes {', '.join(allowed)}, not {spec.dtype}", field=field)


def spatial_axes(spec: Spec, sizes: int | Sequence[int | None], field: str) -> int:
    """How many axes `sizes` applies to."""
    rank = len(spec.shape)
    if not 2 <= rank <= MOST_AXES + 2:
        raise InvalidRequest(f"expected channels and 1 to 3 spatial axes, not {list(spec.shape)}", field="input")
    if isinstance(sizes, int):
        if rank < 4:
            raise InvalidRequest(
                f"a bare integer is ambiguous on a rank {rank} input: "
                f"write ({sizes}, {sizes}) for one image, or ({sizes},) for sequences",
                field=field,
            )
        return rank - 2
    if rank - len(sizes) not in (1, 2):
        raise InvalidRequest(
            f"{len(sizes)} spatial axes need an input of rank {len(sizes) + 1} or {len(sizes) + 2}, "
            f"not {list(spec.shape)}",
            field=field,
        )
    return len(sizes)


def per_axis(value: Any, axes: int, field: str) -> tuple[Any, ...]:
    if isinstance(value, int):
        return (value,) * axes
    if len(value) != axes:
        raise InvalidRequest(f"expected one entry for each of {axes} spatial axes, not {len(value)}", field=field)
    return tuple(value)


def checked_length(length: int, field: str) -> int:
    if length > LARGEST_SIZE:
        raise InvalidRequest(f"an output axis of length {length} is over {LARGEST_SIZE}", field=field)
    return length


def requantized(spec: Spec, request: Requantizing) -> tuple[Spec, Quantization]:
    """The input's spec with the output's quantization, and the step from one to the other."""
    scale, zero_point = spec.scale or 1.0, spec.zero_point or 0
    if request.output_scale is None and request.output_zero_point is None:
        return spec, Quantization(zero_point, zero_point)
    if spec.dtype not in QUANTIZED_RANGES:
        field = "output_zero_point" if request.output_scale is None else "output_scale"
        raise InvalidRequest(f"requantizing needs an 8- or 16-bit integer input, not {spec.dtype}", field=field)
    output_scale = request.output_scale or scale
    output_zero_point = zero_point if request.output_zero_point is None else request.output_zero_point
    try:
        check_zero_point(output_zero_point, spec.dtype)
    except ValueError as error:
        raise InvalidRequest(str(error), field="output_zero_point") from None
    output = spec._replace(scale=output_scale, zero_point=output_zero_point)
    return output, Quantization(zero_point, output_zero_point, scale / output_scale)
