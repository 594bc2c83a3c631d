"""Element types, quantization, and the one rounding that ends every operator."""

import functools
import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from poolhouse import Quantized

FLOATS = ("float32", "float16", "bfloat16", "float64")
QUANTIZABLE = ("uint8", "int8", "uint16", "int16")
DTYPES = (*FLOATS, *QUANTIZABLE, "int32", "int64")


def require(condition, message):
    if not condition:
        raise ValueError(message)


def require_positive(number, name):
    require(math.isfinite(number) and number > 0, f"{name} must be finite and positive")


def checked_quantization(dtype, scale, zero_point):
    require(dtype.name in QUANTIZABLE, f"{dtype} cannot be quantized")
    require_positive(scale, "scale")
    require(zero_point == int(zero_point), "zero_point must be whole")
    require(np.iinfo(dtype).min <= zero_point <= np.iinfo(dtype).max, "zero_point is out of range")
    return scale, int(zero_point)


def round_to(dtype, values):
    """Round half to even, once. Integers saturate; floats overflow to infinity."""
    if dtype.name not in FLOATS:
        whole = np.rint(values) if values.dtype.kind == "f" else values
        return np.clip(whole, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    # A plain cast to bfloat16 goes through float32, and so would round twice.
    limits = ml_dtypes.finfo(dtype)
    last_place = np.maximum(np.frexp(values)[1] - 1, limits.minexp) - limits.nmant
    with np.errstate(all="ignore"):
        return np.ldexp(np.rint(np.ldexp(values, -last_place)), last_place).astype(dtype)


@dataclass
class Exact:
    """An answer in the output's units, not yet rounded to its type."""

    values: np.ndarray
    dtype: np.dtype
    quantization: tuple | None
    requantized: bool = False
    indices: np.ndarray | None = None
    magnitude: np.ndarray | None = None  # what a float sum's error is measured against

    def rounded(self):
        output = np.ascontiguousarray(round_to(self.dtype, self.values))
        if self.quantization:
            output = Quantized(output, *self.quantization)
        return output if self.indices is None else (output, self.indices)


def rounds_once(compute):
    """Turn a function that returns an `Exact` into one that returns what a client would."""
    exact = np.errstate(all="ignore")(compute)  # NaN and infinity are ordinary data here

    @functools.wraps(compute)
    def method(*arguments, **keywords):
        return exact(*arguments, **keywords).rounded()

    method.exact = exact
    return method


class Operand:
    """An input tensor, widened without loss to float64 or int64."""

    def __init__(self, tensor, dtypes=DTYPES):
        quantized = isinstance(tensor, Quantized)
        array = np.asarray(tensor.values if quantized else tensor)
        require(array.dtype.name in dtypes, f"{array.dtype} is not one of {dtypes}")
        self.dtype = np.dtype(array.dtype.name)
        self.is_float = self.dtype.name in FLOATS
        self.values = array.astype(np.float64 if self.is_float else np.int64)
        self.quantization = None
        if quantized:
            self.quantization = checked_quantization(self.dtype, tensor.scale, tensor.zero_point)
        self.scale, self.zero_point = self.quantization or (1.0, 0)

    def output_quantization(self, output_scale, output_zero_point):
        if output_scale is None and output_zero_point is None:
            return self.quantization
        return checked_quantization(
            self.dtype,
            self.scale if output_scale is None else output_scale,
            self.zero_point if output_zero_point is None else output_zero_point,
        )

    def requantizes(self, output_scale, output_zero_point):
        quantization = self.output_quantization(output_scale, output_zero_point)
        return quantization not in (None, (self.scale, self.zero_point))

    def answer(self, values, output_scale=None, output_zero_point=None, **details):
        """The answer whose `values` are given in this tensor's units."""
        quantization = self.output_quantization(output_scale, output_zero_point)
        requantized = self.requantizes(output_scale, output_zero_point)
        if requantized:
            scale, zero_point = quantization
            values = (values - self.zero_point) * self.scale / scale + zero_point
        return Exact(values, self.dtype, quantization, requantized, **details)
