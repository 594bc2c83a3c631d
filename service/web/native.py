"""The bodies of the /v1 routes: msgpack, or JSON for small tensors."""

import ctypes
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any

import msgspec
import numpy as np
from starlette.responses import Response

from poolhouse import wire
from poolhouse.errors import InvalidRequest, UnsupportedMedia, quoted
from poolhouse.memory import Bytes, address_of
from poolhouse.schemas import MOST_LEVELS, Reply, Request
from poolhouse.tensor_schema import DTYPES

from ..settings import ServerSettings
from .bodies import PartsResponse
from .parsing import JSON, decoded, json_numbers, nesting, too_deep, too_wordy

_MSGPACK_TYPES = (wire.MSGPACK, "application/x-msgpack", "application/vnd.msgpack")
_LONGEST_ARGUMENT = 4096
_BIN_MARKS = b"\xc4\xc5\xc6"
_ARRAY_MARKS = {True: b"[", False: bytes([*range(0x90, 0xA0), 0xDC, 0xDD])}

# Values stay unparsed until their size is known, since a few bytes can stand for a large object.
_Map = Annotated[dict[str, msgspec.Raw], msgspec.Meta(max_length=64)]
_Levels = Annotated[list[msgspec.Raw], msgspec.Meta(max_length=MOST_LEVELS)]
_Rows = list[tuple[float, float, float, float, float]]
_Numbers = list[int | float | str]


@cache
def _decoder(is_json: bool, kind: Any) -> Any:
    return (msgspec.json if is_json else msgspec.msgpack).Decoder(kind).decode


class NativeEncoding:
    """Replies in the format that Accept names, or else in the request's own."""

    def __init__(self, headers: Mapping[str, str], *, json_by_default: bool = False) -> None:
        accept = headers.get("accept", "")
        self._as_json = "msgpack" not in accept and (json_by_default or JSON in accept)

    def is_text(self, output: str) -> bool:
        return self._as_json

    def encode(self, reply: Reply) -> Response:
        if not self._as_json:
            return PartsResponse(wire.encode(reply.get("tensor") or reply), wire.MSGPACK)
        maps = {
            name: wire.given_fields(tensor) | ({} if tensor.data is None else {"data": json_numbers(tensor)})
            for name, tensor in reply.items()
        }
        return PartsResponse([msgspec.json.encode(maps.get("tensor") or maps)], JSON)


class NativeDialect(NativeEncoding):
    def __init__(self, schema: type[Request], headers: Mapping[str, str], settings: ServerSettings) -> None:
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in (JSON, *_MSGPACK_TYPES):
            raise UnsupportedMedia(f"Content-Type must be {wire.MSGPACK} or {JSON}, not {quoted(media_type)}")
        self._schema, self._settings, self._is_json = schema, settings, media_type == JSON
        self.body_limit = "max_argument_bytes" if self._is_json else "max_body_bytes"
        super().__init__(headers, json_by_default=self._is_json)

    def data_offset(self, head: bytes) -> int | None:
        return wire.data_offset(head[:1024])

    def decode(self, body: Bytes) -> Request:
        most = self._settings.max_argument_bytes
        if body.size > most and wire.data_offset(body.data[:most]) is None:
            raise too_wordy(self._settings)
        fields = self._parse(body.data[3:] if body[:3].tobytes() == b"\xef\xbb\xbf" else body.data, _Map, None)
        tensors: list[tuple[str, dict[str, Any]]] = []
        for name in fields.keys() & self._schema.tensor_fields():
            if name == "inputs":
                fields[name] = [self._tensor(raw, name, tensors) for raw in self._parse(fields[name], _Levels, name)]
            elif not (name == "boxes" and self._starts_with(fields[name], _ARRAY_MARKS[self._is_json])):
                fields[name] = self._tensor(fields[name], name, tensors)
        bins = [tensor["data"] for _, tensor in tensors if isinstance(tensor.get("data"), np.ndarray)]
        if body.size - sum([data.size for data in bins]) > most:
            raise too_wordy(self._settings)

        for name, value in fields.items():
            if isinstance(value, msgspec.Raw) and name in self._schema.model_fields:
                fields[name] = self._parse(value, _Rows, name) if name == "boxes" else self._argument(value, name)
        for field, tensor in tensors:
            for name, value in tensor.items():
                if isinstance(value, msgspec.Raw):
                    tensor[name] = (
                        self._parse(value, _Numbers | None, field) if name == "data" else self._argument(value, field)
                    )
        for _, tensor in tensors:
            _align(tensor, body)
        return self._schema.parse(fields)

    def _parse(self, raw: Any, kind: Any, field: str | None) -> Any:
        return decoded(_decoder(self._is_json, kind), raw, self._settings, field)

    @staticmethod
    def _starts_with(raw: msgspec.Raw, marks: bytes) -> bool:
        return memoryview(raw)[0] in marks

    def _tensor(self, raw: msgspec.Raw, field: str, found: list[tuple[str, dict[str, Any]]]) -> dict[str, Any]:
        tensor: dict[str, Any] = self._parse(raw, _Map, field)
        if "data" in tensor and self._starts_with(tensor["data"], _BIN_MARKS):
            tensor["data"] = np.frombuffer(self._parse(tensor["data"], memoryview, field), np.uint8)
        found.append((field, tensor))
        return tensor

    def _argument(self, raw: msgspec.Raw, field: str) -> Any:
        if len(raw) > _LONGEST_ARGUMENT:
            raise InvalidRequest(f"no valid value takes {len(raw)} bytes", field=field)
        value, most = self._parse(raw, Any, field), self._settings.max_nesting
        if len(raw) > most and nesting(value, most) > most:  # each level takes a byte
            raise too_deep(self._settings, field)
        return value


def _align(tensor: dict[str, Any], body: Bytes) -> None:
    """Slides data back over its own key and header, at least 7 spent bytes, to where a CPU can use it in place."""
    data, dtype = tensor.get("data"), tensor.get("dtype")
    if isinstance(data, np.ndarray) and data.size and isinstance(dtype, str) and dtype in DTYPES:
        address = address_of(data)
        shift = address % DTYPES[dtype].itemsize
        if shift:
            ctypes.memmove(address - shift, address, data.size)
        start = address - shift - address_of(body)
        tensor["data"] = body[start : start + data.size]
