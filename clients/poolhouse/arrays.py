"""Turns tensors as callers hold them into the form that travels, and results back into their kind."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import InvalidRequest, TooLarge
from .memory import caller_memory
from .tensor_schema import DTYPES, Tensor
from .tensors import Quantized, Resident

_DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")  # a caller with a torch tensor has imported it
    return torch is not None and isinstance(value, torch.Tensor)


def values_of(tensor: Any) -> Any:
    return tensor.values if isinstance(tensor, Quantized) else tensor


def plain(argument: Any) -> Any:
    """An argument with NumPy's and torch's numbers and sequences replaced by Python's."""
    if argument is None or type(argument) in (int, bool, str, float):
        return argument
    if isinstance(argument, list | tuple | range):
        return [plain(entry) for entry in argument]
    return argument.tolist() if hasattr(argument, "tolist") else argument


def levels_of(pyramid: Any) -> list[Any]:
    levels = list(pyramid.values()) if isinstance(pyramid, Mapping) else pyramid
    if not isinstance(levels, list | tuple) or not levels:
        raise InvalidRequest("expected a list with one feature map for each level", field="inputs")
    return list(levels)


def describe(field: str, tensor: Any) -> Any:
    """The fields of a `Tensor`, or a list of such for a pyramid's levels."""
    if field == "inputs":
        return [_describe_one(field, level) for level in tensor]
    if field == "boxes" and isinstance(tensor, list | tuple):
        return _describe_one(field, _box_rows(tensor))
    return _describe_one(field, tensor)


def _describe_one(field: str, tensor: Any) -> dict[str, Any]:
    if isinstance(tensor, Resident):
        return {"id": tensor.id}
    array = _as_numpy(field, values_of(tensor))
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    if dtype not in _DTYPE_NAMES:
        raise InvalidRequest(f"expected an array of integers or floats, not of {array.dtype}", field=field)
    packed = _packed(field, array, dtype).reshape(-1).view(np.uint8)
    fields = {"dtype": _DTYPE_NAMES[dtype], "shape": array.shape, "data": packed}
    if isinstance(tensor, Quantized):
        fields |= {"scale": plain(tensor.scale), "zero_point": plain(tensor.zero_point)}
    return fields


def _packed(field: str, array: Any, dtype: np.dtype[Any]) -> Any:
    if array.flags.c_contiguous and array.dtype == dtype:
        return array
    try:
        packed = caller_memory.empty(array.nbytes).view(dtype).reshape(array.shape)
    except MemoryError:
        raise TooLarge(f"no memory to pack its {array.nbytes} bytes", field=field) from None
    np.copyto(packed, array)
    return packed


def _as_numpy(field: str, value: Any) -> Any:
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InvalidRequest("pooling would ignore the mask: pass array.filled(...)", field=field)
    try:
        return _torch_as_numpy(value) if is_torch(value) else np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InvalidRequest(str(error), field=field) from None


def _torch_as_numpy(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError("it needs a gradient, which poolhouse cannot give: detach it, or use torch.no_grad()")
    if tensor.is_quantized:
        raise ValueError("pass poolhouse.Quantized(t.int_repr(), t.q_scale(), t.q_zero_point())")
    if tensor.dtype == torch.bfloat16:
        return tensor.detach().resolve_neg().view(torch.int16).numpy(force=True).view(DTYPES["bfloat16"])
    return tensor.numpy(force=True)


def _box_rows(boxes: Any) -> Any:
    """[K, 5] rows, from such rows or from one [K, 4] array for each image."""
    if boxes and _as_numpy("boxes", boxes[0]).shape == (5,):
        return boxes
    rows = [np.empty((0, 5))]
    for image, entry in enumerate(boxes):
        corners = _as_numpy("boxes", entry)
        if corners.shape == (0,):
            continue
        if corners.ndim != 2 or corners.shape[1] != 4 or not np.can_cast(corners.dtype, np.float64):
            raise InvalidRequest(
                "expected rows of (image, x1, y1, x2, y2), or one [K, 4] array for each image, "
                f"but entry {image} is {corners.dtype} {list(corners.shape)}",
                field="boxes",
            )
        rows.append(np.insert(corners.astype(np.float64), 0, image, axis=1))
    return np.concatenate(rows)


def restore(tensor: Tensor, like: Any, *, is_index: bool = False) -> Any:
    """A result as NumPy, or as torch on `like`'s device if that is torch."""
    array = tensor.to_array()
    if not array.flags.aligned:
        array = array.copy()
    if is_torch(like):
        torch = sys.modules["torch"]
        if is_index:
            return torch.from_numpy(_widened(array)).to(like.device)
        if tensor.dtype == "bfloat16":
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(like.device)
        array = torch.from_numpy(array).to(like.device)
    return array if tensor.scale is None else Quantized(array, tensor.scale, tensor.zero_point or 0)


def _widened(indices: Any) -> Any:
    wide = caller_memory.empty(indices.size * 8).view(np.int64).reshape(indices.shape)
    np.copyto(wide, indices)
    return wide
