"""Admission: a request waits briefly for memory and for a turn to run, or is told to come back."""

import asyncio
from collections import deque

from poolhouse.errors import Busy, TooLarge

from ..settings import ServerSettings

SMALL_BYTES = 1 << 20
_SMALL_BUDGET = 256 << 20
_LEAST_CHARGE = 1 << 16
_LONGEST_QUEUE = 1024


class Gate:
    """A semaphore that takes amounts, first come first served."""

    def __init__(self, capacity: int, patience: float) -> None:
        self.capacity, self.used, self._patience = capacity, 0, patience
        self.waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    async def take(self, amount: int, *, ahead: bool = False) -> None:
        if self.used + amount <= self.capacity and (ahead or not self.waiting):
            self.used += amount
            return
        if len(self.waiting) >= _LONGEST_QUEUE:
            raise Busy("the queue is full")
        place = amount, asyncio.get_running_loop().create_future()
        self.waiting.insert(0 if ahead else len(self.waiting), place)
        try:
            await asyncio.wait([place[1]], timeout=self._patience)
            if not place[1].done():
                raise Busy("the service is at capacity")
        except BaseException:
            if not place[1].done():
                self.waiting.remove(place)
            self.give_back(amount if place[1].done() else 0)
            raise

    def give_back(self, amount: int) -> None:
        self.used -= amount
        while self.waiting and self.used + self.waiting[0][0] <= self.capacity:
            amount, turn = self.waiting.popleft()
            self.used += amount
            turn.set_result(None)


class Admission:
    """Small requests have gates of their own, so they keep flowing beside large ones."""

    def __init__(self, settings: ServerSettings) -> None:
        patience = settings.queue_seconds
        self.memory = {"small": Gate(_SMALL_BUDGET, patience), "large": Gate(settings.max_inflight_bytes, patience)}
        self.turns = {size: Gate(settings.max_requests, patience) for size in self.memory}


class Ticket:
    """The memory that one request has been admitted with."""

    def __init__(self, admission: Admission) -> None:
        self._gates = admission.memory
        self._gate, self._held = self._gates["small"], 0

    async def hold(self, needed: int, *, expected: int = 0) -> None:
        """Raises the holding to `needed` bytes, or to `expected` if the budget could ever allow that."""
        gate = self._gates["small" if max(needed, expected, self._held) <= SMALL_BYTES else "large"]
        if needed > gate.capacity:
            raise TooLarge(
                f"{needed} bytes in flight are over max_inflight_bytes, {gate.capacity}", code="max_inflight_bytes"
            )
        total = min(max(needed, expected, _LEAST_CHARGE), gate.capacity)
        if gate is not self._gate:
            await gate.take(total)
            self.release()
            self._gate, self._held = gate, total
        elif total > self._held:
            # One that already holds memory goes first, since only by finishing can it free any.
            await gate.take(total - self._held, ahead=self._held > 0)
            self._held = total

    def release(self) -> None:
        self._gate.give_back(self._held)
        self._held = 0
