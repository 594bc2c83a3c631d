"""Writes and reads msgpack around tensor data, which is never copied."""

import os
import re
from collections.abc import Mapping
from typing import Any, NotRequired, TypeAlias, TypedDict

import msgspec
import numpy as np

from .errors import TooLarge
from .memory import ALIGNMENT, Bytes
from .tensor_schema import Schema, Tensor

MSGPACK = "application/msgpack"
REPLICA_HEADER = "Poolhouse-Replica"
LARGEST_BIN = 2**32 - 1

Parts: TypeAlias = list[bytes | memoryview]

_INLINE_BYTES = 1 << 15
_SPLICE = os.urandom(16)
_DATA_HEADER = re.compile(rb"data(?:\xc6....|\xc5..|\xc4.)", re.DOTALL)
_LARGE_DATA_HEADER = re.compile(rb"data\xc6....", re.DOTALL)


def given_fields(schema: Schema) -> dict[str, Any]:
    return {name: value for name, value in vars(schema).items() if value is not None}


def encode(message: Schema | Mapping[str, Tensor]) -> Parts:
    """The pieces of a msgpack body. Large tensors appear as views of their own memory."""
    spliced: list[Bytes] = []

    def plain(value: Any) -> Any:
        if isinstance(value, Schema):
            return given_fields(value)
        if value.size <= _INLINE_BYTES:
            return value.data
        if value.size > LARGEST_BIN:
            raise TooLarge(f"msgpack cannot carry a tensor of {value.size} bytes; 4 GiB is its limit")
        spliced.append(value)
        return msgspec.Raw(b"\xc6" + value.size.to_bytes(4, "big") + _SPLICE)

    head, *tails = msgspec.msgpack.encode(message, enc_hook=plain).split(_SPLICE)
    parts: Parts = [head]
    for data, tail in zip(spliced, tails, strict=True):
        parts += [data.data, tail] if tail else [data.data]
    return parts


def data_offset(head: bytes | memoryview) -> int | None:
    """A guess at where the first large tensor's data starts, from a body's first bytes."""
    found = _LARGE_DATA_HEADER.search(head) or _DATA_HEADER.search(head)
    return found.end() if found else None


def landing_place(room: Bytes, offset: int | None) -> Bytes:
    """All but ALIGNMENT bytes of `room`, chosen so that the byte at `offset` is aligned, as msgpack's are not."""
    start = -(offset or 0) % ALIGNMENT
    return room[start : start + room.size - ALIGNMENT]


class _TensorView(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    id: str | None = None
    scale: float | None = None
    zero_point: int | None = None
    data: memoryview | None = None

    def to_tensor(self) -> Tensor:
        data = None if self.data is None else np.frombuffer(self.data, np.uint8)
        return Tensor.model_validate(msgspec.structs.asdict(self) | {"data": data})


class _ReplyView(TypedDict):
    output: _TensorView
    indices: NotRequired[_TensorView]


_tensor_decoder = msgspec.msgpack.Decoder(_TensorView)
_reply_decoder: msgspec.msgpack.Decoder[Any] = msgspec.msgpack.Decoder(_ReplyView)


def decode_tensor(body: Bytes) -> Tensor:
    return _tensor_decoder.decode(body.data).to_tensor()


def decode_reply(body: Bytes) -> dict[str, Tensor]:
    return {name: view.to_tensor() for name, view in _reply_decoder.decode(body.data).items()}


def replica_of(resident_id: str) -> str:
    return resident_id.rpartition(".")[0]
