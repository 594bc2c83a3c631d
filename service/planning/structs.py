"""Packs kernel arguments by name. Layouts are read from the kernels, so the two cannot drift apart."""

import re
from functools import cache
from typing import Any

import numpy as np

from ..launches import kernel_sources

_SCALARS = {"int": "i4", "uint": "u4", "long": "i8", "float": "f4"}


@cache
def layout(struct: str, real: str = "float32") -> np.dtype[Any]:
    source = re.sub(r"//.*", "", "".join(kernel_sources().values()))
    (body,) = re.findall(rf"typedef struct \{{([^}}]*)\}} {struct};", source)
    fields = [
        (name.strip(), real if kind == "REAL" else _SCALARS.get(kind) or layout(kind, real))
        for kind, names in re.findall(r"(\w+) ([^;]+);", body)
        for name in names.split(",")
    ]
    return np.dtype(fields, align=True)


def pack(struct: str, real: str = "float32", /, **fields: Any) -> bytes:
    """Nested structs are given as dicts, and a `radix` as just its size."""
    dtype = layout(struct, real)
    return np.array(_in_order(dtype, fields), dtype).tobytes()


def _in_order(dtype: np.dtype[Any], value: Any) -> Any:
    if dtype.names == ("size", "magic", "shift"):
        shift = (value - 1).bit_length()
        return value, ((1 << shift) - value << 32) // value + 1, shift
    return tuple([_in_order(dtype[name], value[name]) for name in dtype.names]) if dtype.names else value
