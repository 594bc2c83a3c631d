"""The methods of `Client`, `AsyncClient` and `Local`, written once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Generic, Literal, Protocol, Self, TypeAlias, TypeVar

from . import arrays, channels_last
from .errors import InvalidRequest, quoted
from .fields import IndexScope, PaddingName
from .schemas import (
    TENSOR_FIELDS,
    MultiscaleRoiAlignRequest,
    OperatorRequest,
    PoolRequest,
    PutRequest,
    Reply,
    Request,
    RoiAlignRequest,
    RoiPoolRequest,
    UnpoolRequest,
)
from .tensor_schema import Tensor
from .tensors import Resident

Result = TypeVar("Result")
TensorLike: TypeAlias = Any  # NumPy, torch, nested lists, Quantized or Resident
Size: TypeAlias = int | Sequence[int]
Pad: TypeAlias = int | Sequence[int | Sequence[int]] | PaddingName
BoxFormat: TypeAlias = Literal["xyxy", "xywh"]
Call: TypeAlias = Callable[[], Any]


class Backend(Protocol):
    """Where requests go: over HTTP, or to an engine in this process. Every method blocks."""

    def submit(self, request: Request) -> Reply: ...
    def get(self, resident_id: str) -> Tensor: ...
    def delete(self, resident_id: str) -> None: ...
    def devices(self) -> list[dict[str, Any]]: ...
    def close(self) -> None: ...


class Operators(ABC, Generic[Result]):
    """Results are of the input's kind. `keep=True` leaves them on the device, as `Resident`."""

    _backend: Backend

    @abstractmethod
    def _perform(self, prepare: Callable[[], Call]) -> Result:
        """Runs `prepare` on the caller's thread, where torch keeps its grad mode, then the call it returns."""

    def max_pool(
        self,
        input: TensorLike,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Pad = 0,
        *,
        dilation: Size = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
        index_scope: IndexScope = "plane",
        output_scale: float | None = None,
        output_zero_point: int | None = None,
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """The largest value in each window, and with `return_indices` also where it was."""
        return self._operate(PoolRequest, locals(), mode="max")

    def avg_pool(
        self,
        input: TensorLike,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Pad = 0,
        *,
        dilation: Size = 1,
        ceil_mode: bool = False,
        count_include_pad: bool | None = None,
        divisor_override: int | None = None,
        rounding: Literal["nearest", "acl"] = "nearest",
        output_scale: float | None = None,
        output_zero_point: int | None = None,
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """The mean of each window. By default numeric padding counts, and `same` padding does not."""
        return self._operate(PoolRequest, locals(), mode="avg")

    def l2_pool(
        self,
        input: TensorLike,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Pad = 0,
        *,
        dilation: Size = 1,
        ceil_mode: bool = False,
        count_include_pad: bool | None = None,
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """The root mean square of each window."""
        return self._operate(PoolRequest, locals(), mode="l2")

    def lp_pool(
        self,
        input: TensorLike,
        p: float,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Pad = 0,
        *,
        dilation: Size = 1,
        ceil_mode: bool = False,
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """The p-norm of each window."""
        return self._operate(PoolRequest, locals(), mode="lp")

    def adaptive_max_pool(
        self,
        input: TensorLike,
        output_size: int | Sequence[int | None],
        *,
        return_indices: bool = False,
        index_scope: IndexScope = "plane",
        output_scale: float | None = None,
        output_zero_point: int | None = None,
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """The largest value in each of `output_size` cells. Size 1 is global pooling."""
        return self._operate(PoolRequest, locals(), mode="max")

    def adaptive_avg_pool(
        self,
        input: TensorLike,
        output_size: int | Sequence[int | None],
        *,
        output_scale: float | None = None,
        output_zero_point: int | None = None,
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """The mean of each of `output_size` cells. Size 1 is global pooling."""
        return self._operate(PoolRequest, locals(), mode="avg")

    def max_unpool(
        self,
        input: TensorLike,
        indices: TensorLike,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Pad = 0,
        *,
        output_size: Size | None = None,
        index_scope: IndexScope = "plane",
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """Each value in the cell that its index names, and zero everywhere else."""
        return self._operate(UnpoolRequest, locals())

    def roi_pool(
        self,
        input: TensorLike,
        boxes: TensorLike,
        output_size: Size,
        spatial_scale: float = 1.0,
        *,
        box_format: BoxFormat = "xyxy",
        convention: Literal["torchvision", "acl"] = "torchvision",
        output_scale: float | None = None,
        output_zero_point: int | None = None,
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """The largest value in each bin of each box: [K, 5] rows, or one [K, 4] array per image."""
        return self._operate(RoiPoolRequest, locals())

    def roi_align(
        self,
        input: TensorLike,
        boxes: TensorLike,
        output_size: Size,
        spatial_scale: float = 1.0,
        *,
        box_format: BoxFormat = "xyxy",
        sampling_ratio: int = -1,
        aligned: bool = False,
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """The mean of bilinear samples in each bin of each box."""
        return self._operate(RoiAlignRequest, locals())

    def multiscale_roi_align(
        self,
        inputs: Sequence[TensorLike] | Mapping[Any, TensorLike],
        boxes: TensorLike,
        output_size: Size,
        spatial_scales: Sequence[float],
        *,
        box_format: BoxFormat = "xyxy",
        sampling_ratio: int = -1,
        aligned: bool = False,
        canonical_scale: float = 224,
        canonical_level: int = 4,
        layout: str = "NCHW",
        keep: bool = False,
    ) -> Result:
        """`roi_align` of each box on the level of a feature pyramid that suits its size."""
        return self._operate(MultiscaleRoiAlignRequest, locals())

    def put(self, tensor: TensorLike, ttl: float | None = None) -> Result:
        """Uploads a tensor. It stays until it is deleted, or goes unused for `ttl` seconds."""

        def prepare() -> Call:
            request = PutRequest.parse({"tensor": arrays.describe("tensor", tensor), "ttl": arrays.plain(ttl)})
            return lambda: self._resident(self._backend.submit(request)["tensor"])

        return self._perform(prepare)

    def get(self, resident: Resident) -> Result:
        """Downloads a resident tensor, as NumPy or `Quantized`."""
        return self._perform(lambda: lambda: arrays.restore(self._backend.get(_id_of(resident)), None))

    def delete(self, resident: Resident) -> Result:
        """Frees a resident tensor, once running requests are done with it. Deleting twice is fine."""
        return self._perform(lambda: partial(self._backend.delete, _id_of(resident)))

    def devices(self) -> Result:
        """The devices that were found, which are in use, and why the others are not."""
        return self._perform(lambda: self._backend.devices)

    def _operate(self, schema: type[OperatorRequest], scope: dict[str, Any], **fixed: str) -> Result:
        arguments = {
            name: value if name in TENSOR_FIELDS else arrays.plain(value)
            for name, value in scope.items()
            if name != "self"
        }
        return self._perform(partial(self._prepare, schema, arguments | fixed))

    def _prepare(self, schema: type[OperatorRequest], arguments: dict[str, Any]) -> Call:
        if "inputs" in arguments:
            arguments["inputs"] = arrays.levels_of(arguments["inputs"])
        first = arguments["inputs"][0] if "inputs" in arguments else arguments["input"]
        keeps_format = channels_last.is_channels_last(first)
        nhwc = channels_last.as_nhwc(arguments) if keeps_format else None
        sent = nhwc or arguments
        request = schema.parse(sent | {name: arrays.describe(name, sent[name]) for name in schema.tensor_fields()})

        def result(name: str, tensor: Tensor) -> Any:
            if request.keep:
                return self._resident(tensor)
            restored = arrays.restore(tensor, arrays.values_of(first), is_index=name == "indices")
            return channels_last.from_nhwc(restored, was_sent_so=bool(nhwc)) if keeps_format else restored

        def call() -> Any:
            results = [result(name, tensor) for name, tensor in self._backend.submit(request).items()]
            return results[0] if len(results) == 1 else tuple(results)

        return call

    def _resident(self, tensor: Tensor) -> Resident:
        assert tensor.id
        assert tensor.dtype
        return Resident(tensor.id, tensor.shape or (), tensor.dtype, tensor.scale, tensor.zero_point, self.delete)


OPERATORS: dict[str, Callable[..., Any]] = {
    name: method for name, method in vars(Operators).items() if name.endswith(("pool", "align"))
}


class BlockingOperators(Operators[Any]):
    """Operators that return their results directly."""

    def _perform(self, prepare: Callable[[], Call]) -> Any:
        return prepare()()

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _id_of(resident: object) -> str:
    if not isinstance(resident, Resident):
        raise InvalidRequest(f"expected a Resident, not {quoted(type(resident).__name__)}", field="resident")
    return resident.id
