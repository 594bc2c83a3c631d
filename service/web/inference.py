"""The bodies of the Open Inference Protocol, version 2: JSON, with binary tensors after it."""

import re
import zlib
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from starlette.responses import Response

from poolhouse import wire
from poolhouse.errors import InvalidRequest, Malformed, quoted
from poolhouse.memory import Bytes
from poolhouse.schemas import MOST_LEVELS, TENSOR_FIELDS, Reply, Request
from poolhouse.tensor_schema import DTYPES

from .. import text_arguments
from ..settings import ServerSettings
from .bodies import WINDOW_BITS, PartsResponse
from .models import Model
from .parsing import JSON, decoded, json_numbers, nesting, too_deep, too_wordy

_HEADER_LENGTH = "inference-header-content-length"
_DATATYPES = {name: name.replace("bfloat", "bf").replace("float", "fp").upper() for name in DTYPES}
_DTYPES = {datatype: name for name, datatype in _DATATYPES.items()}
_PROTOCOL_PARAMETERS = ("binary_data_output", "priority", "timeout", "content_type")
_BARE_CONSTANT = re.compile(rb"(?<=[\[,\s])(?:NaN|-?Infinity)(?=[\],\s])")

_Parameters = dict[str, bool | int | float | Annotated[str, msgspec.Meta(max_length=1024)] | None] | None


class _Input(msgspec.Struct):
    name: str
    datatype: str
    shape: list[int]
    parameters: _Parameters = None
    data: list[Any] | None = None


class _Output(msgspec.Struct):
    name: str
    parameters: _Parameters = None


class _Inference(msgspec.Struct):
    inputs: Annotated[list[_Input], msgspec.Meta(max_length=MOST_LEVELS + 1)]
    outputs: list[_Output] | None = None
    parameters: _Parameters = None
    id: str | None = None


def _read(text: memoryview) -> _Inference:
    try:
        return msgspec.json.decode(text, type=_Inference)
    except msgspec.DecodeError:  # tritonclient writes NaN and Infinity without quotes, which is not JSON
        return msgspec.json.decode(_BARE_CONSTANT.sub(rb'"\g<0>"', bytes(text)), type=_Inference)


class InferenceDialect:
    def __init__(self, model: Model, headers: Mapping[str, str], settings: ServerSettings) -> None:
        self._model, self._settings = model, settings
        self._coding = headers.get("accept-encoding")  # only if it names just one: browsers' lists would slow replies
        length = headers.get(_HEADER_LENGTH)
        if length is not None and not re.fullmatch(r"[0-9]{1,18}", length):
            raise Malformed(f"Inference-Header-Content-Length is {quoted(length)}")
        self._json_length = None if length is None else int(length)
        if (self._json_length or 0) > settings.max_argument_bytes:
            raise too_wordy(settings)
        self.body_limit = "max_argument_bytes" if length is None else "max_body_bytes"
        self._is_binary: dict[str, bool] = {}  # for each output wanted
        self._id: str | None = None

    def data_offset(self, head: bytes) -> int | None:
        return self._json_length

    def decode(self, body: Bytes) -> Request:
        split = body.size if self._json_length is None else self._json_length
        inference = decoded(_read, body.data[:split], self._settings)
        parameters = inference.parameters or {}
        fields = self._tensors(inference.inputs, body[split:]) | self._arguments(parameters)
        for name in ("scale", "zero_point"):
            if (value := fields.pop(name, None)) is not None:
                fields.get("input", {})[name] = value

        all_binary = bool(parameters.get("binary_data_output"))
        wanted = inference.outputs or [
            _Output(name) for name in self._model.outputs[: 1 + (fields.get("return_indices") is True)]
        ]
        for output in wanted:
            if output.name not in self._model.outputs:
                raise InvalidRequest(f"{self._model.name} has no output {quoted(output.name)}", field="outputs")
            self._is_binary[output.name] = bool((output.parameters or {}).get("binary_data", all_binary))
        if "indices" in self._is_binary:
            fields["return_indices"] = True
        self._id = inference.id
        return self._model.schema.parse(fields | self._model.fixed)

    def _arguments(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        arguments = {
            name: text_arguments.parse(value) if isinstance(value, str) else value
            for name, value in parameters.items()
            if name not in _PROTOCOL_PARAMETERS
        }
        for name in arguments.keys() - self._model.parameters.keys():
            raise InvalidRequest(f"{self._model.name} has no parameter {quoted(name)}", field="parameters")
        for name, is_required in self._model.parameters.items():
            if is_required and arguments.get(name) is None:
                raise InvalidRequest(f"{self._model.name} needs this parameter", field=name)
        return arguments

    def _tensors(self, inputs: list[_Input], binary: Bytes) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        levels = []
        for given in inputs:
            level = (
                re.fullmatch(r"input_?([0-9]{0,2})", given.name)
                if "inputs" in self._model.schema.model_fields
                else None
            )
            if not level and (given.name in fields or given.name not in TENSOR_FIELDS):
                raise InvalidRequest(f"{quoted(given.name)} is unknown or repeated", field="inputs")
            if given.datatype not in _DTYPES:
                raise InvalidRequest(
                    f"expected one of {', '.join(_DTYPES)}, not {quoted(given.datatype)}", field=given.name
                )
            parameters = given.parameters or {}
            tensor: dict[str, Any] = {name: parameters.get(name) for name in ("scale", "zero_point")}
            tensor |= {"dtype": _DTYPES[given.datatype], "shape": given.shape}
            if (size := parameters.get("binary_data_size")) is None:
                tensor["data"] = self._flat(given)
            elif type(size) is int and 0 <= size <= binary.size:
                tensor["data"], binary = binary[:size], binary[size:]
            else:
                raise Malformed(f"binary_data_size is {quoted(size)}, with {binary.size} bytes left", field=given.name)
            if level:
                levels.append((int(level[1] or 0), tensor))
            else:
                fields[given.name] = tensor
        if binary.size:
            raise Malformed(f"{binary.size} bytes of the body belong to no input")
        return fields | (
            {"inputs": [tensor for _, tensor in sorted(levels, key=lambda pair: pair[0])]} if levels else {}
        )

    def _flat(self, given: _Input) -> list[Any] | None:
        data = given.data
        if nesting(data, self._settings.max_nesting) > self._settings.max_nesting:
            raise too_deep(self._settings, given.name)
        while data and all(isinstance(row, list) and len(row) == len(data[0]) for row in data):
            data = [entry for row in data for entry in row]
        return data

    def is_text(self, output: str) -> bool:
        return not self._is_binary.get(output, True)

    def encode(self, reply: Reply) -> Response:
        outputs: list[dict[str, Any]] = []
        binary: wire.Parts = []
        for name, is_binary in self._is_binary.items():
            tensor = reply[name]
            assert tensor.dtype
            assert tensor.data is not None
            parameters = {} if tensor.scale is None else {"scale": tensor.scale, "zero_point": tensor.zero_point}
            output: dict[str, Any] = {"name": name, "datatype": _DATATYPES[tensor.dtype], "shape": tensor.shape}
            if is_binary:
                parameters["binary_data_size"] = tensor.data.size
                binary.append(tensor.data.data)
            else:
                output["data"] = json_numbers(tensor)
            outputs.append(output | ({"parameters": parameters} if parameters else {}))
        named = {"model_name": self._model.name, "model_version": Model.VERSION} | (
            {"id": self._id} if self._id else {}
        )
        head = msgspec.json.encode(named | {"outputs": outputs})
        parts: wire.Parts = [head, *binary]
        headers = {_HEADER_LENGTH: str(len(head))} if binary else {}
        if self._coding in WINDOW_BITS:
            deflater = zlib.compressobj(1, wbits=WINDOW_BITS[self._coding])
            parts = [*map(deflater.compress, parts), deflater.flush()]
            headers["content-encoding"] = self._coding
        return PartsResponse(parts, "application/octet-stream" if binary else JSON, headers)
