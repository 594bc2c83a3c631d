"""Tensors that stay on a device: who owns them, how long they last, and how many there may be."""

import secrets
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from poolhouse.errors import Busy, NotFound, TooLarge, quoted
from poolhouse.memory import block_size

from ..jobs.specs import Spec
from ..runtime.device import Buffer, Device
from ..runtime.faults import DeviceFault


@dataclass(eq=False, slots=True)
class Stored:
    id: str
    owner: str
    spec: Spec
    device: Device
    buffer: Buffer
    ttl: float
    last_used: float
    turned: Buffer | None = None  # a channels-last copy for region queries, which may be dropped
    queried: bool = False  # one query seldom repays that copy, but a second suggests more

    @property
    def charge(self) -> int:
        return block_size(self.spec.nbytes)

    @property
    def has_expired(self) -> bool:
        return time.monotonic() - self.last_used > self.ttl


class Residents:
    """`quota` is for each owner, and `capacity` for all together."""

    def __init__(self, replica: str, quota: float, capacity: float) -> None:
        self._replica, self._quota, self._capacity = replica, quota, capacity
        self._by_id: dict[str, Stored] = {}
        self._charged: Counter[str] = Counter()
        self._lost: weakref.WeakSet[Device] = weakref.WeakSet()
        self._lock = threading.RLock()

    def snapshot(self) -> list[Stored]:
        with self._lock:
            return list(self._by_id.values())

    def use(self, resident_id: str, owner: str, field: str | None = None) -> Stored:
        with self._lock:
            stored = self._by_id.get(resident_id)
            if stored is None or stored.owner != owner or stored.has_expired:
                raise NotFound(f"there is no tensor {quoted(resident_id)}: it may have expired", field=field)
            stored.last_used = time.monotonic()
            return stored

    @contextmanager
    def reserved(self, owner: str, specs: list[Spec]) -> Iterator[None]:
        """Charges for tensors before they are made, so that a refusal comes first. The block must `add` or raise."""
        size = sum([block_size(spec.nbytes) for spec in specs])
        with self._lock:
            self._make_room(owner, size)
            self._charged[owner] += size
        try:
            yield
        except BaseException:
            with self._lock:
                self._charged[owner] -= size
            raise

    def add(
        self, owner: str, specs: Mapping[str, Spec], device: Device, buffers: Mapping[str, Buffer], ttl: float
    ) -> dict[str, Stored]:
        now = time.monotonic()
        added = {
            name: Stored(f"{self._replica}.{secrets.token_urlsafe(18)}", owner, spec, device, buffers[name], ttl, now)
            for name, spec in specs.items()
        }
        with self._lock:
            if device in self._lost:
                raise DeviceFault("its context was given up")
            self._by_id |= {stored.id: stored for stored in added.values()}
        return added

    def lose_device(self, device: Device) -> None:
        with self._lock:
            self._lost.add(device)
            self._delete_where(lambda stored: stored.device is device)

    def has_room(self, owner: str, size: int) -> bool:
        with self._lock:
            return self._charged[owner] + size <= self._quota and self._charged.total() + size <= self._capacity

    def note_query(self, stored: Stored, copy: Buffer | None) -> None:
        """Keeps the channels-last copy that the query made, if it made one and there is room."""
        with self._lock:
            stored.queried = True
            if copy and not stored.turned and stored.id in self._by_id and self.has_room(stored.owner, stored.charge):
                stored.turned = copy
                self._charged[stored.owner] += stored.charge

    def drop_turned(self, doomed: Callable[[Stored], bool] = lambda _: True) -> None:
        with self._lock:
            for stored in filter(doomed, self._by_id.values()):
                self._charged[stored.owner] -= stored.charge if stored.turned else 0
                stored.turned, stored.queried = None, False

    def delete(self, resident_id: str, owner: str) -> None:
        with self._lock:
            if (stored := self._by_id.get(resident_id)) and stored.owner == owner:
                del self._by_id[resident_id]
                self._charged[owner] -= stored.charge * (2 if stored.turned else 1)

    def delete_expired(self) -> None:
        self._delete_where(lambda stored: stored.has_expired)

    def _delete_where(self, doomed: Callable[[Stored], bool]) -> None:
        for stored in filter(doomed, self.snapshot()):  # a long scan must not hold the lock
            self.delete(stored.id, stored.owner)

    def _make_room(self, owner: str, size: int) -> None:
        if self.has_room(owner, size):
            return
        self.delete_expired()
        over_quota = self._charged[owner] + size > self._quota
        self.drop_turned(lambda stored: (stored.owner == owner or not over_quota) and not self.has_room(owner, size))
        if self._charged[owner] + size > self._quota:
            raise TooLarge(
                f"{size} more bytes beside this key's {self._charged[owner]} would pass "
                f"max_resident_bytes, {self._quota}: delete some tensors",
                code="max_resident_bytes",
            )
        if not self.has_room(owner, size):
            raise Busy("the devices' memory is taken by other resident tensors", code="device_memory")
