"""Compares calls fairly: checked, warm, in interleaved rounds, by their medians."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any

import numpy as np

Call = Callable[[], Any]


def check(name: str, result: Any, expected: Any, tolerance: float = 0) -> None:
    """`tolerance` is a share of the largest expected magnitude."""
    result, expected = np.asarray(result), np.asarray(expected)
    if (result.dtype, result.shape) != (expected.dtype, expected.shape) or not (
        np.abs(result - expected).max() <= tolerance * np.abs(expected).max()
    ):
        raise AssertionError(f"{name} does not give PyTorch's result")


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def medians(calls: Mapping[str, Call], *, rounds: int = 7, turn: float = 0.05) -> dict[str, float]:
    """In each round, each call repeats for `turn` seconds, or runs once if it takes longer."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            end = time.perf_counter() + turn
            samples[name].append(seconds(call))
            while time.perf_counter() < end:
                samples[name].append(seconds(call))
    return {name: median(times) for name, times in samples.items()}


def warm_up(calls: Mapping[str, Call], expected: Any, tolerance: float = 0) -> None:
    for name, call in calls.items():
        check(name, call(), expected, tolerance)
