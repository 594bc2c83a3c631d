"""The devices in use: which takes the next request, and how one that fails is brought back."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from poolhouse.errors import Unavailable

from .. import tuning_file
from ..planning.parts import Target
from ..runtime.binaries import Binaries
from ..runtime.compiler import SELF_TEST, CompileError
from ..runtime.device import Device
from ..runtime.discovery import Found, discover
from ..runtime.faults import DeviceFault, OutOfMemory
from ..settings import DeviceSettings

log = logging.getLogger("poolhouse")

INSTALL_ADVICE = "Install a GPU's OpenCL driver, or PoCL for the CPU: sudo apt-get install -y pocl-opencl-icd"
_PROBE_SECONDS = 5
_HOPELESS_AFTER = 5  # failed rebuilds in a row
_LARGE_AT_ONCE = 4


class Member:
    def __init__(self, found: Found, settings: DeviceSettings, *, pinned: bool) -> None:
        self.found = found
        self.target = Target(found.info, tuning_file.load(settings.tuning_file, found.info))
        binaries = Binaries(settings.cache_dir / "programs", settings.max_cache_bytes)
        self.new_device = partial(Device, found, binaries, settings.max_programs, pinned=pinned)
        self.device: Device | None = self.new_device()  # None while it is out
        self.large_turns = threading.Semaphore(_LARGE_AT_ONCE)
        self.load = 0
        self.faults = self.failed_rebuilds = 0
        self.last_success = time.monotonic()
        self.checked_at = time.monotonic()
        self.checking = False


class Fleet:
    """`on_loss` is told of each context that is given up."""

    def __init__(self, settings: DeviceSettings, on_loss: Callable[[Device], None], *, pinned: bool) -> None:
        try:
            self._found = discover(settings.cache_dir, settings.device)
        except OSError as error:
            raise Unavailable(f"cannot use the cache folder, so set POOLHOUSE_CACHE_DIR: {error}") from None
        self.members = [Member(found, settings, pinned=pinned) for found in self._found if not found.passed_over]
        if not self.members:
            reasons = "".join(f"\n  {found.info.identity}: {found.passed_over}" for found in self._found)
            raise Unavailable(f"no OpenCL device works.{reasons}\n{INSTALL_ADVICE}", code="no_device")
        self._on_loss = on_loss
        self._lock = threading.Lock()

    def describe(self) -> list[dict[str, Any]]:
        out = [member.found for member in self.members if member.device is None]
        reasons = [
            found.passed_over or ("it failed, and is being rebuilt" if found in out else None) for found in self._found
        ]
        return [
            found.info._asdict() | {"used": reason is None, "reason": reason}
            for found, reason in zip(self._found, reasons, strict=True)
        ]

    @contextmanager
    def assign(self, preferred: Device | None, load: int) -> Iterator[tuple[Member, Device]]:
        """The preferred device if it works, or else the least loaded. A fault inside takes it out."""
        with self._lock:
            working = [(member, device) for member in self.members if (device := member.device)]
            if not working:
                raise Unavailable("no device is working", code="no_device")
            member, device = min(
                working, key=lambda pair: (pair[1] is not preferred, pair[0].load, pair[0].last_success)
            )
            member.load += load
        try:
            yield member, device
        except DeviceFault as fault:
            self._take_out(member, device, fault)
            raise
        finally:
            with self._lock:
                member.load -= load

    def is_ready(self, deadline: float) -> bool:
        """Whether some device has run a kernel lately, or is within its deadline for one."""
        recent = time.monotonic() - 3 * _PROBE_SECONDS
        return any(
            member.device and member.last_success > recent - (deadline if member.load else 0) for member in self.members
        )

    def is_hopeless(self, deadline: float) -> bool:
        """Whether every device has stopped answering, or resists rebuilding."""
        stuck_since = time.monotonic() - deadline
        return all(
            member.failed_rebuilds >= _HOPELESS_AFTER or (member.checking and member.checked_at < stuck_since)
            for member in self.members
        )

    def check(self, deadline: float | None) -> None:
        """Rebuilds devices that are out and, given a deadline, probes those that have not run a kernel lately.

        Each check gets a thread, since it may hang.
        """
        now = time.monotonic()
        for member in self.members:
            if (device := member.device) is None:
                due = now - member.checked_at > min(2**member.failed_rebuilds - 1, 30)
            else:
                due = deadline is not None and now - member.last_success > _PROBE_SECONDS
                if deadline is not None and member.checking and now - member.checked_at > deadline:
                    self._take_out(member, device, DeviceFault("its self-test ran past the deadline"))
            if due and not member.checking:
                member.checked_at, member.checking = now, True
                threading.Thread(target=self._check, args=[member], name="poolhouse-check", daemon=True).start()

    def close(self) -> None:
        for member in self.members:
            device, member.device, member.checking = member.device, None, True
            if device:
                self._on_loss(device)
                device.release_idle()
            member.found.compiler.close()

    def _check(self, member: Member) -> None:
        current = member.device
        try:
            if current is None:
                member.found.compiler.build(SELF_TEST)
            device = current or member.new_device()
            device.self_test()
        except (DeviceFault, OutOfMemory, CompileError, OSError) as fault:
            if current is None:
                member.failed_rebuilds += 1
                log.error("%s still fails: %r", member.found.info.name, str(fault))
            elif isinstance(fault, DeviceFault):
                self._take_out(member, current, fault)
        else:
            member.last_success = time.monotonic()
            if current is None:
                member.checked_at = time.monotonic()  # or a slow rebuild would pass for an overdue probe
                member.device, member.failed_rebuilds = device, 0
                log.info("%s is back in use", member.found.info.name)
        finally:
            member.checking = False

    def _take_out(self, member: Member, device: Device, fault: DeviceFault) -> None:
        with self._lock:
            if member.device is not device:
                return
            member.device, member.faults = None, member.faults + 1
        log.error("%s is taken out: %r", device.info.name, str(fault))
        self._on_loss(device)
        device.release_idle()
