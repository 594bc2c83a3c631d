"""A tensor as it travels: its contents, or the id of a resident one."""

import math
from typing import Annotated, Any, Self

import ml_dtypes
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationInfo, model_validator

from .errors import quoted
from .fields import Integer, Positive, Shape
from .memory import Bytes

_INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
DTYPES: dict[str, np.dtype[Any]] = {
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
    **{name: np.dtype(name) for name in ("float16", "float32", "float64", *_INTEGERS)},
}
FLOATS = ("float32", "float16", "bfloat16", "float64")
QUANTIZED_RANGES = {"uint8": (0, 255), "int8": (-128, 127), "uint16": (0, 65535), "int16": (-32768, 32767)}
RESIDENT_ID = r"^[A-Za-z0-9._-]{1,300}$"


def check_zero_point(zero_point: int, dtype: str) -> None:
    least, most = QUANTIZED_RANGES[dtype]
    if not least <= zero_point <= most:
        raise ValueError(f"zero_point {zero_point} is outside {dtype}'s range, {least} to {most}")


def _dtype(name: object) -> str:
    if not isinstance(name, str) or name not in DTYPES:
        raise ValueError(f"expected one of {', '.join(DTYPES)}, not {quoted(name)}")
    return name


def _listed_numbers(numbers: list[Any], dtype: str) -> Bytes:
    """JSON's form of data: numbers, with strings for those that JSON cannot spell."""
    try:
        with np.errstate(all="ignore"):
            array = np.array([float(n) for n in numbers] if dtype in FLOATS else numbers, DTYPES[dtype])
        if dtype in FLOATS or array.tolist() == numbers:
            return array.view(np.uint8)
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError(f"not every entry is a {dtype} number")


def _data(data: Any, info: ValidationInfo) -> Bytes:
    if isinstance(data, np.ndarray):
        return data
    if isinstance(data, list) and info.data.get("dtype"):
        return _listed_numbers(data, info.data["dtype"])
    raise ValueError("expected a bin, or in JSON a flat list of numbers, beside a dtype")


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Tensor(Schema):
    """`dtype`, `shape` and `data` (little-endian, C order), or the `id` of a resident tensor."""

    id: Annotated[str, Field(pattern=RESIDENT_ID, strict=True)] | None = None
    dtype: Annotated[str, PlainValidator(_dtype, json_schema_input_type=str)] | None = None
    shape: Shape | None = None
    scale: Positive | None = None
    zero_point: Integer | None = None
    data: Annotated[Bytes, PlainValidator(_data, json_schema_input_type=list[float | str])] | None = Field(
        None, repr=False, description="A bin in msgpack. In JSON a flat list, which may hold 'nan' and 'inf'."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.id is not None:
            if self.data is not None:
                raise ValueError("give either an id or data, not both")
            return self
        if self.dtype is None or self.shape is None:
            raise ValueError("a tensor needs dtype, shape and data, or an id")
        size = math.prod(self.shape) * DTYPES[self.dtype].itemsize
        if self.data is not None and self.data.size != size:
            raise ValueError(f"{self.dtype} {list(self.shape)} takes {size} bytes, but data has {self.data.size}")
        if self.scale is not None or self.zero_point is not None:
            if self.dtype not in QUANTIZED_RANGES:
                raise ValueError(f"scale and zero_point need an 8- or 16-bit integer type, not {self.dtype}")
            check_zero_point(self.zero_point or 0, self.dtype)
        return self

    def to_array(self) -> np.ndarray[Any, Any]:
        assert self.data is not None
        assert self.dtype is not None
        return self.data.view(DTYPES[self.dtype]).reshape(self.shape or ())
