"""Operator arguments written as text, where there are no lists: on a command line, or as parameters."""

import inspect
from collections.abc import Mapping
from typing import Any

import msgspec

from poolhouse.operators import OPERATORS


def parse(text: str) -> Any:
    """ "3,3" and "[3,3]" are lists, and so is "3,". What is no number, flag or list stays text."""
    spelt = text.strip().lower().replace("none", "null").replace("(", "[").replace(")", "]").replace(",]", "]")
    for candidate in (spelt, f"[{spelt.removesuffix(',')}]"):
        try:
            return msgspec.json.decode(candidate)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            continue
    return text


def parameters_of(operator: str) -> Mapping[str, inspect.Parameter]:
    """The method's parameters that mean something outside Python."""
    parameters = inspect.signature(OPERATORS[operator]).parameters
    return {name: parameter for name, parameter in parameters.items() if name not in ("self", "keep")}
