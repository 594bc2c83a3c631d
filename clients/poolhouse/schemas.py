"""The requests. They check each field alone; the service checks how the fields fit together."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, ValidationError

from .errors import InvalidRequest, quoted
from .fields import (
    CellCounts,
    Divisor,
    Flag,
    IndexScope,
    Integer,
    Layout,
    PaddingField,
    Positive,
    SizesOrShape,
    WindowSizes,
)
from .tensor_schema import Schema, Tensor

MOST_LEVELS = 16
TENSOR_FIELDS = ("input", "inputs", "indices", "boxes", "tensor")

Reply: TypeAlias = dict[str, Tensor]


def _rows_as_tensor(boxes: object) -> object:
    if not isinstance(boxes, list):
        return boxes
    rows = np.array(boxes, np.float64).reshape(len(boxes), 5)
    return {"dtype": "float64", "shape": rows.shape, "data": rows.reshape(-1).view(np.uint8)}


Boxes = Annotated[
    Tensor,
    BeforeValidator(_rows_as_tensor, json_schema_input_type=Tensor | list[list[float]]),
    Field(description="Rows of (image, x1, y1, x2, y2), as a tensor or as nested arrays"),
]


def refusal_for(error: ValidationError) -> InvalidRequest:
    problem = error.errors(include_url=False, include_input=False)[0]
    field, *within = problem["loc"]
    detail = problem["msg"].removeprefix("Value error, ")
    place = "".join(f"{quoted(key)}: " for key in within)
    return InvalidRequest(place + detail[0].lower() + detail[1:], field=quoted(field).strip("'"))


class Request(Schema):
    route: ClassVar[str]

    dry_run: Flag = Field(False, description="Only check the request. Tensors may then omit their data")

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate({name: value for name, value in fields.items() if value is not None})
        except ValidationError as error:
            raise refusal_for(error) from None

    @classmethod
    @cache
    def tensor_fields(cls) -> tuple[str, ...]:
        return tuple(name for name in TENSOR_FIELDS if name in cls.model_fields)

    def tensors(self) -> list[tuple[str, Tensor]]:
        """Every tensor in the request, beside the name of its field."""
        return [
            (name, tensor)
            for name in self.tensor_fields()
            for tensor in (getattr(self, name) if name == "inputs" else [getattr(self, name)])
        ]

    @property
    def creates_residents(self) -> bool:
        return True


class PutRequest(Request):
    """Makes a tensor resident."""

    route = "/v1/tensors"

    tensor: Tensor
    ttl: Positive | None = Field(None, description="Seconds that the tensor may go unused")


class OperatorRequest(Request):
    layout: Layout = "NCHW"
    keep: Flag = Field(False, description="Leave the results on the device, and return their ids")

    @property
    def creates_residents(self) -> bool:
        return self.keep


class Requantizing(Schema):
    output_scale: Positive | None = None
    output_zero_point: Integer | None = None


class PoolRequest(OperatorRequest, Requantizing):
    """Pools over windows of `kernel_size`, or adaptively to `output_size`."""

    route = "/v1/pool"

    input: Tensor
    mode: Literal["max", "avg", "l2", "lp"]
    kernel_size: WindowSizes | None = None
    output_size: CellCounts | None = None
    stride: WindowSizes | None = None
    padding: PaddingField = 0
    dilation: WindowSizes = 1
    ceil_mode: Flag = False
    return_indices: Flag = False
    index_scope: IndexScope = "plane"
    count_include_pad: Flag | None = None
    divisor_override: Divisor | None = None
    rounding: Literal["nearest", "acl"] = "nearest"
    p: Positive | None = None


class UnpoolRequest(OperatorRequest):
    """Puts each value in the cell that its index names."""

    route = "/v1/unpool"

    input: Tensor
    indices: Tensor
    kernel_size: WindowSizes
    stride: WindowSizes | None = None
    padding: PaddingField = 0
    output_size: SizesOrShape | None = None
    index_scope: IndexScope = "plane"


class RegionRequest(OperatorRequest):
    boxes: Boxes
    output_size: WindowSizes
    box_format: Literal["xyxy", "xywh"] = "xyxy"


class SingleMap(Schema):
    input: Tensor
    spatial_scale: Positive = 1.0


class Sampling(Schema):
    sampling_ratio: Integer = -1
    aligned: Flag = False


class RoiPoolRequest(RegionRequest, SingleMap, Requantizing):
    """Takes the maximum of each bin of each box."""

    route = "/v1/roi_pool"

    convention: Literal["torchvision", "acl"] = "torchvision"


class RoiAlignRequest(RegionRequest, SingleMap, Sampling):
    """Averages bilinear samples in each bin of each box."""

    route = "/v1/roi_align"


class MultiscaleRoiAlignRequest(RegionRequest, Sampling):
    """Aligns each box on the level of a feature pyramid that suits its size."""

    route = "/v1/multiscale_roi_align"

    inputs: tuple[Tensor, ...] = Field(min_length=1, max_length=MOST_LEVELS)
    spatial_scales: tuple[Positive, ...] = Field(min_length=1, max_length=MOST_LEVELS)
    canonical_scale: Positive = 224.0
    canonical_level: Integer = 4
