"""A bounded cache of one context's programs. Each compiles once, however many requests want it."""

import threading
import warnings
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import numpy as np
import pyopencl as cl
from cachetools import LRUCache

from ..launches import Program, digest
from .binaries import Binaries
from .compiler import Compiler

warnings.filterwarnings("ignore", category=cl.CompilerWarning)  # NVIDIA chatters on good builds


class Kernels:
    """A program's kernels, for any thread."""

    def __init__(self, program: cl.Program) -> None:
        self.program = program
        self._by_name: dict[str, cl.Kernel] = {}
        self._lock = threading.Lock()

    def enqueue(self, queue: cl.CommandQueue, name: str, groups: range, size: int, arguments: list[Any]) -> cl.Event:
        offset = (groups.start * size,) if groups.start else None
        with self._lock:
            if (kernel := self._by_name.get(name)) is None:
                kernel = self._by_name[name] = cl.Kernel(self.program, name)
                # Left to guess, pyopencl takes 9 µs over each struct.
                kernel.set_arg_types([np.void(each).dtype if isinstance(each, bytes) else None for each in arguments])
            return kernel(queue, (len(groups) * size,), (size,), *arguments, global_offset=offset)


class Programs:
    def __init__(self, context: cl.Context, identity: str, compiler: Compiler, binaries: Binaries, most: int) -> None:
        self._context, self._identity, self._compiler, self._binaries = context, identity, compiler, binaries
        self._known: LRUCache[Program, Future[Kernels]] = LRUCache(most)
        self._lock = threading.Lock()
        self.lookups: Counter[str] = Counter()  # by where the program was found

    def ready(self, programs: Sequence[Program]) -> dict[Program, Kernels] | None:
        """All of them, if that takes no waiting."""
        with self._lock:
            futures = {program: self._known.get(program) for program in programs}
            found = {program: future.result() for program, future in futures.items() if future and future.done()}
        if len(found) < len(futures):
            return None
        self.lookups["memory"] += len(found)
        return found

    def get(self, program: Program) -> Kernels:
        mine: Future[Kernels] = Future()
        with self._lock:
            future = self._known.setdefault(program, mine)
        if future is mine:
            try:
                mine.set_result(Kernels(self._load(program)))
            except BaseException as error:
                with self._lock:
                    self._known.pop(program, None)
                mine.set_exception(error)
        return future.result()

    def _load(self, program: Program) -> cl.Program:
        key = digest(self._identity, program.source, program.options)
        if stored := self._binaries.get(key):
            with suppress(cl.Error):  # a driver may change without saying so
                loaded = self._from_binary(stored)
                self.lookups["disk"] += 1
                return loaded
        binary = self._compiler.build(program)
        self.lookups["compiled"] += 1
        self._binaries.put(key, binary)
        return self._from_binary(binary)

    def _from_binary(self, binary: bytes) -> cl.Program:
        program = cl.Program(self._context, self._context.devices, [binary])
        program.build()
        return program
