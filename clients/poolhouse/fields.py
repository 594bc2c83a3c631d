"""The types of request fields, lenient where other languages need it and strict everywhere else."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, PlainValidator, StrictBool

from .errors import quoted

LARGEST_SIZE = 2**31 - 1
MOST_TAPS = 2**40
MOST_AXES = 3

Sizes: TypeAlias = int | tuple[int, ...]
OptionalSizes: TypeAlias = int | tuple[int | None, ...]
PaddingName: TypeAlias = Literal["valid", "same", "same_lower"]
Padding: TypeAlias = int | tuple[tuple[int, int], ...] | PaddingName


def _whole(value: object, least: int = 1, most: int = LARGEST_SIZE) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"expected a whole number from {least} to {most}, not {quoted(value)}")
    return value


def _per_axis(value: object, entry: Callable[[Any], Any] = _whole, most: int = MOST_AXES) -> Any:
    if not isinstance(value, list | tuple):
        return _whole(value)
    if not 1 <= len(value) <= most:
        raise ValueError(f"expected one entry for each of 1 to {most} axes, not {len(value)} entries")
    return tuple(map(entry, value))


def _pad_pair(entry: object) -> tuple[int, int]:
    pair = entry if isinstance(entry, list | tuple) else (entry, entry)
    if len(pair) != 2:
        raise ValueError(f"expected a number or a [before, after] pair for each axis, not {quoted(entry)}")
    return _whole(pair[0], 0), _whole(pair[1], 0)


def _padding(value: object) -> Any:
    if isinstance(value, str):
        if value.lower() not in ("valid", "same", "same_lower"):
            raise ValueError(f"expected numbers, 'valid', 'same' or 'same_lower', not {quoted(value)}")
        return value.lower()
    return _per_axis(value, _pad_pair) if isinstance(value, list | tuple) else _whole(value, 0)


def _shape(value: object) -> tuple[int, ...]:
    if not isinstance(value, list | tuple) or len(value) > MOST_AXES + 2:
        raise ValueError(f"expected at most {MOST_AXES + 2} lengths, not {quoted(value)}")
    return tuple([_whole(length, 0) for length in value])


def _whole_numbers(least: int, most: int) -> PlainValidator:
    return PlainValidator(partial(_whole, least=least, most=most), json_schema_input_type=int)


def _sizes(entry: Callable[[Any], Any], most: int, schema: Any) -> PlainValidator:
    return PlainValidator(partial(_per_axis, entry=entry, most=most), json_schema_input_type=schema)


Flag = StrictBool
Integer = Annotated[int, _whole_numbers(-LARGEST_SIZE, LARGEST_SIZE)]
Divisor = Annotated[int, _whole_numbers(1, MOST_TAPS)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]
Shape = Annotated[tuple[int, ...], PlainValidator(_shape, json_schema_input_type=list[int])]
WindowSizes = Annotated[Sizes, _sizes(_whole, MOST_AXES, int | list[int])]
CellCounts = Annotated[
    OptionalSizes, _sizes(lambda n: None if n is None else _whole(n), MOST_AXES, int | list[int | None])
]
SizesOrShape = Annotated[Sizes, _sizes(partial(_whole, least=0), MOST_AXES + 2, int | list[int])]
PaddingField = Annotated[
    Padding, PlainValidator(_padding, json_schema_input_type=int | list[int | list[int]] | PaddingName)
]
Layout = Annotated[
    Literal["NCHW", "NHWC"], BeforeValidator(lambda name: name.upper() if isinstance(name, str) else name)
]
IndexScope = Literal["plane", "image", "tensor"]
