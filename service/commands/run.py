import argparse
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from poolhouse import Client, InvalidRequest, Quantized
from poolhouse.operators import OPERATORS
from poolhouse.schemas import TENSOR_FIELDS

from .. import text_arguments
from ..local import Local


@dataclass
class Run:
    """Apply an operator to a .npy file, here or on a server."""

    operator: str
    url: str | None
    output: Path
    scale: Any
    zero_point: Any
    arguments: dict[str, Any]

    @classmethod
    def from_words(cls, words: list[str]) -> Self:
        """The options of each operator are its method's arguments."""
        parser = argparse.ArgumentParser("poolhouse run", description=cls.__doc__)
        operators = parser.add_subparsers(dest="operator", required=True, metavar="operator")
        for name, method in OPERATORS.items():
            _add_options(operators.add_parser(name, help=method.__doc__, description=method.__doc__), name)
        given = vars(parser.parse_args(words))
        own = [given.pop(name, None) for name in ("operator", "url", "output", "scale", "zero_point")]
        return cls(*own, arguments=given)  # type: ignore[misc]

    def execute(self) -> None:
        arguments = {
            name: _load(name, value) if name in TENSOR_FIELDS else value for name, value in self.arguments.items()
        }
        if (self.scale, self.zero_point) != (None, None):
            arguments["input"] = Quantized(arguments["input"], self.scale, self.zero_point)
        with Client(self.url) if self.url else Local() as pool:
            results = getattr(pool, self.operator)(**arguments)
        paths = [self.output, self.output.with_suffix(".indices.npy")]
        for path, result in zip(paths, results if isinstance(results, tuple) else [results], strict=False):
            array = result.values if isinstance(result, Quantized) else result
            with path.open("wb") as file:
                np.save(file, array)
            quantization = (
                f", scale {result.scale}, zero point {result.zero_point}" if isinstance(result, Quantized) else ""
            )
            print(f"{path}: {array.dtype} {list(array.shape)}{quantization}")


def _add_options(parser: argparse.ArgumentParser, operator: str) -> None:
    parameters = text_arguments.parameters_of(operator)
    for name, parameter in parameters.items():
        if name in TENSOR_FIELDS:
            parser.add_argument(name, type=Path, nargs="+" if name == "inputs" else None, help="a .npy file")
            continue
        required = parameter.default is parameter.empty
        is_flag = "bool" in str(parameter.annotation)
        form: dict[str, Any] = {"action": argparse.BooleanOptionalAction} if is_flag else {"type": text_arguments.parse}
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            required=required,
            default=argparse.SUPPRESS,
            help='a list is written "3,3"' if required else f"default: {parameter.default}",
            **form,
        )
    parser.add_argument("-o", "--output", type=Path, required=True, help="indices go beside it, as NAME.indices.npy")
    parser.add_argument(
        "--url", default=os.environ.get("POOLHOUSE_URL"), help="a server; default: POOLHOUSE_URL, or else here"
    )
    if "input" in parameters:
        parser.add_argument("--scale", type=float, help="of a quantized input")
        parser.add_argument("--zero-point", type=int, help="of a quantized input")


def _load(field: str, path: Path | list[Path]) -> Any:
    if isinstance(path, list):
        return [_load(field, each) for each in path]
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file)
    except (ValueError, EOFError, MemoryError) as error:
        raise InvalidRequest(f"{path} is not a .npy file of numbers: {error}", field=field) from None
