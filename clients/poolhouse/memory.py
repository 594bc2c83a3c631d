"""Reused buffers. Fresh memory costs a page fault per page, which is more than pooling it does."""

import time
from collections.abc import Callable
from typing import Generic, TypeAlias, TypeVar

import numpy as np

Bytes: TypeAlias = np.ndarray[tuple[int, ...], np.dtype[np.uint8]]
Block = TypeVar("Block")

ALIGNMENT = 128
SMALLEST_BLOCK = 4096
MOST_IDLE_BLOCKS = 128


def block_size(size: int) -> int:
    """Rounds up by at most a sixteenth, so that similar sizes share blocks."""
    step = max(SMALLEST_BLOCK, 1 << max(size.bit_length() - 5, 0))
    return max(-(-size // step), 1) * step


def address_of(data: Bytes) -> int:
    return int(data.__array_interface__["data"][0])


def fresh_bytes(size: int) -> Bytes:
    padded = np.empty(size + ALIGNMENT, np.uint8)
    start = -address_of(padded) % ALIGNMENT
    return padded[start : start + size]


class Lease(Generic[Block]):
    """Holds a block for as long as anything refers to it, so none is ever reused while in use."""

    def __init__(self, block: Block, size: int, recycler: "Recycler[Block]") -> None:
        self.block, self.size, self._recycler = block, size, recycler

    def __del__(self) -> None:
        self._recycler.take_back(self.block, self.size)


class Recycler(Generic[Block]):
    """Lends blocks, and keeps up to `idle_limit` bytes of those that come back.

    Blocks come back from finalizers, on any thread and after `fork`. So there is no lock, and each
    change is one atomic operation on a dict.
    """

    def __init__(self, make: Callable[[int], Block], idle_limit: int) -> None:
        self._make, self._idle_limit = make, idle_limit
        self._idle: dict[int, tuple[int, Block, float]] = {}
        self._now = time.monotonic  # finalizers outlive module globals

    @property
    def idle_bytes(self) -> int:
        return sum([entry[0] for entry in self._idle.copy().values()])

    def has_idle(self, size: int) -> bool:
        return block_size(size) in [entry[0] for entry in self._idle.copy().values()]

    def lend(self, size: int) -> Lease[Block]:
        size = block_size(size)
        for key, entry in reversed(self._idle.copy().items()):
            if entry[0] == size and (taken := self._idle.pop(key, None)):
                return Lease(taken[1], size, self)
        return Lease(self._make(size), size, self)

    def take_back(self, block: Block, size: int) -> None:
        if size > self._idle_limit:
            return
        self._idle[id(block)] = size, block, self._now()
        while len(self._idle) > MOST_IDLE_BLOCKS or self.idle_bytes > self._idle_limit:
            self._idle.pop(next(iter(self._idle.copy()), 0), None)

    def release(self, idle_for: float = 0) -> None:
        """Frees the blocks that have gone unused for that many seconds."""
        cutoff = self._now() - idle_for
        for key, (_, _, since) in self._idle.copy().items():
            if since <= cutoff:
                self._idle.pop(key, None)


class HostMemory(Recycler[Bytes]):
    """Aligned byte arrays that return here when their last view is gone."""

    def __init__(self, idle_limit: int, make: Callable[[int], Bytes] = fresh_bytes) -> None:
        super().__init__(make, idle_limit)

    def empty(self, size: int) -> Bytes:
        return np.asarray(_LeasedArray(self.lend(size), size))


class _LeasedArray:
    """The `base` of an array, through which every view of it keeps the lease alive."""

    def __init__(self, lease: Lease[Bytes], size: int) -> None:
        self._lease = lease
        self.__array_interface__ = {**lease.block.__array_interface__, "shape": (size,)}


class _CallerMemory(HostMemory):
    def empty(self, size: int) -> Bytes:
        # Callers hoard small results, and malloc packs those more tightly.
        return fresh_bytes(size) if size < 1 << 16 else super().empty(size)


caller_memory = _CallerMemory(idle_limit=512 << 20)
