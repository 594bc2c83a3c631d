"""What both protocols need in order to parse within the limits, and to write numbers as JSON."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np

from poolhouse.errors import InvalidRequest, Malformed, TooLarge
from poolhouse.tensor_schema import FLOATS, Tensor

from ..settings import ServerSettings

Value = TypeVar("Value")

JSON = "application/json"


def too_deep(settings: ServerSettings, field: str | None = None) -> TooLarge:
    return TooLarge(
        f"arrays and maps nest deeper than max_nesting, {settings.max_nesting}", field=field, code="max_nesting"
    )


def too_wordy(settings: ServerSettings) -> TooLarge:
    most = settings.max_argument_bytes
    return TooLarge(f"more than max_argument_bytes, {most}, is not binary tensor data", code="max_argument_bytes")


def nesting(value: Any, most: int) -> int:
    """How deeply arrays and maps nest, counted no further than `most` + 1."""
    depth, level = 0, [value]
    while depth <= most and (containers := [item for item in level if isinstance(item, list | dict)]):
        depth += 1
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    return depth


def decoded(decode: Callable[[Any], Value], raw: Any, settings: ServerSettings, field: str | None = None) -> Value:
    """Within a field, a value of the wrong type is that field's fault. Otherwise the body is malformed."""
    try:
        return decode(raw)
    except RecursionError:
        raise too_deep(settings, field) from None
    except (msgspec.DecodeError, UnicodeError, TypeError, OverflowError) as error:
        kind = InvalidRequest if field and isinstance(error, msgspec.ValidationError) else Malformed
        raise kind(ascii(str(error)[:200])[1:-1], field=field) from None


def json_numbers(tensor: Tensor) -> list[Any]:
    """JSON has no NaN or infinity, so they go as strings."""
    values = tensor.to_array().reshape(-1)
    if tensor.dtype not in FLOATS:
        return values.tolist()  # type: ignore[no-any-return]
    with np.errstate(invalid="ignore"):
        return [number if math.isfinite(number) else str(number) for number in values.astype(np.float64).tolist()]
