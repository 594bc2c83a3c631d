"""Sends a torch tensor in `channels_last` memory as the NHWC tensor that it already is."""

import sys
from dataclasses import replace
from typing import Any

from .arrays import is_torch
from .tensors import Quantized


def _memory_format(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    return torch.channels_last if tensor.ndim == 4 else torch.channels_last_3d


def is_channels_last(tensor: Any) -> bool:
    return (
        is_torch(tensor)
        and tensor.ndim in (4, 5)
        and tensor.layout == sys.modules["torch"].strided
        and tensor.is_contiguous(memory_format=_memory_format(tensor))
        and not tensor.is_contiguous()
    )


def as_nhwc(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """The same call on NHWC views, or None if that would mean something else."""
    maps = arguments.get("inputs") or [arguments["input"]]
    rank = maps[0].ndim
    tensors = [*maps, arguments["indices"]] if "indices" in arguments else maps
    sizes = arguments.get("kernel_size") or arguments.get("output_size")
    if (
        arguments["keep"]
        or str(arguments["layout"]).upper() != "NCHW"
        or arguments.get("index_scope", "plane") != "plane"
        or (isinstance(sizes, list) and len(sizes) != rank - 2)
        or not all(is_torch(tensor) and tensor.ndim == rank for tensor in tensors)
    ):
        return None
    views: dict[str, Any] = {name: arguments[name].movedim(1, -1) for name in ("input", "indices") if name in arguments}
    if "inputs" in arguments:
        views["inputs"] = [level.movedim(1, -1) for level in maps]
    if isinstance(shape := arguments.get("output_size"), list) and len(shape) == rank:
        views["output_size"] = [shape[0], *shape[2:], shape[1]]
    return arguments | views | {"layout": "NHWC"}


def from_nhwc(result: Any, *, was_sent_so: bool) -> Any:
    """A result with NCHW's axes in `channels_last` memory."""
    if isinstance(result, Quantized):
        return replace(result, values=from_nhwc(result.values, was_sent_so=was_sent_so))
    return result.movedim(-1, 1) if was_sent_so else result.contiguous(memory_format=_memory_format(result))
