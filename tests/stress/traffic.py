"""Requests whose answers are known, and threads that keep making them."""

import random
import threading
from collections import Counter
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np

from tests import reference
from tests.checks import random_tensor
from tests.service.calls import pool_body

# From 4 KB to 8 MB, and how often each is sent.
_SHAPES = {(1, 4, 16, 16): 60, (1, 16, 64, 64): 25, (2, 32, 96, 96): 12, (8, 16, 128, 128): 3}
_VARIANTS = 3  # of each shape, so that another request's answer is a wrong one


class Question(NamedTuple):
    input: np.ndarray
    body: bytes
    answer: np.ndarray


@cache
def questions():
    inputs = [random_tensor(shape, seed=seed) for shape in _SHAPES for seed in range(_VARIANTS)]
    return [Question(x, pool_body(x), reference.max_pool(x, 2)) for x in inputs]


def pick(rng):
    return rng.choices(questions(), np.repeat(list(_SHAPES.values()), _VARIANTS))[0]


def judged(output, question):
    return "right" if np.array_equal(output, question.answer) else "wrong"


class Tally:
    def __init__(self):
        self._counts, self._lock = Counter(), threading.Lock()

    def add(self, outcome):
        with self._lock:
            self._counts[outcome] += 1

    @property
    def counts(self):
        with self._lock:
            return self._counts.copy()


@contextmanager
def callers(count, act, seed):
    """Each caller repeats `act(rng)` until the block ends. The tally counts what that returns or raises."""
    tally, stop = Tally(), threading.Event()

    def repeat(rng):
        while not stop.is_set():
            try:
                tally.add(act(rng))
            except Exception as error:
                tally.add(repr(error)[:200])

    questions()
    threads = [threading.Thread(target=repeat, args=[random.Random(f"{seed} {i}")]) for i in range(count)]
    for thread in threads:
        thread.start()
    try:
        yield tally
    finally:
        stop.set()
        for thread in threads:
            thread.join()
