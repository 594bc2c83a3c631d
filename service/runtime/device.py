"""One context on one device: its reused buffers, and the queues that run launches."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from poolhouse.memory import Bytes, HostMemory, Recycler, caller_memory

from ..launches import DeviceInfo, Launch, LocalMemory
from .binaries import Binaries
from .compiler import SELF_TEST
from .compiler_process import computes_known_answer
from .discovery import Found
from .faults import DeviceFault, translated_errors
from .programs import Kernels, Programs

_MOST_IDLE_HOST_BYTES = 2 << 30
_COMPLETE = cl.command_execution_status.COMPLETE
_SPIN_SECONDS = 80e-6  # about what the shortest sleep costs

_stranded: list["Batch"] = []  # unfinished commands may still write to their buffers, so those stay


@dataclass(slots=True)
class Buffer:
    handle: cl.Buffer
    size: int
    host: Bytes | None = None  # the same memory, on a CPU
    lease: object = None


class Device:
    """With `pinned`, host memory for a GPU is page-locked: several times faster, but lost in a `fork`."""

    def __init__(self, found: Found, binaries: Binaries, most_programs: int, *, pinned: bool) -> None:
        self.info: DeviceInfo = found.info
        with translated_errors():
            self._context = context = cl.Context([found.handle])
        self.programs = Programs(context, self.info.identity, found.compiler, binaries, most_programs)
        self._queues: list[cl.CommandQueue] = []
        self._blocks = Recycler(lambda size: cl.Buffer(context, cl.mem_flags.READ_WRITE, size), self.info.memory // 8)
        idle_limit = min(_MOST_IDLE_HOST_BYTES, self.info.memory // 8)
        self.host_memory = HostMemory(idle_limit)
        if self.info.is_gpu:
            self.host_memory = HostMemory(idle_limit, _Pinner(context)) if pinned else caller_memory

    @property
    def idle_bytes(self) -> int:
        return (self._blocks if self.info.is_gpu else self.host_memory).idle_bytes

    def release_idle(self, idle_for: float = 0) -> None:
        self._blocks.release(idle_for)
        self.host_memory.release(idle_for)

    def allocate(self, size: int) -> Buffer:
        if self.info.is_gpu:
            lease = self._blocks.lend(size)
            return Buffer(lease.block, size, lease=lease)
        buffer = self.wrap(self.host_memory.empty(max(size, 1)))
        buffer.size = size
        return buffer

    def wrap(self, data: Bytes) -> Buffer:
        """A CPU's view of host memory, in place."""
        access = cl.mem_flags.READ_WRITE if data.flags.writeable else cl.mem_flags.READ_ONLY
        return Buffer(cl.Buffer(self._context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=data), data.size, data)

    @contextmanager
    def batch(self, deadline: float | None = None) -> Iterator["Batch"]:
        """A queue of the caller's own, so that its transfers and kernels overlap with others'."""
        with translated_errors():
            try:
                queue = self._queues.pop()
            except IndexError:
                queue = cl.CommandQueue(self._context, properties=cl.command_queue_properties.PROFILING_ENABLE)
            batch = Batch(self, queue, deadline)
            try:
                yield batch
            finally:
                batch.drain()
                self._queues.append(queue)

    def self_test(self) -> None:
        with translated_errors():
            if not computes_known_answer(self._context, self.programs.get(SELF_TEST).program):
                raise DeviceFault("it computed a wrong answer")


class _Pinner:
    def __init__(self, context: cl.Context) -> None:
        self._context, self._queue = context, cl.CommandQueue(context)

    def __call__(self, size: int) -> Bytes:
        with translated_errors():
            buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)
            access: Any = cl.map_flags.READ | cl.map_flags.WRITE
            mapped: Bytes = cl.enqueue_map_buffer(self._queue, buffer, access, 0, (size,), np.dtype(np.uint8))[0]
            return mapped


class Batch:
    """Commands in order on one queue. No result may be read before `finish` returns."""

    def __init__(self, device: Device, queue: cl.CommandQueue, deadline: float | None) -> None:
        self._device, self._queue, self._deadline = device, queue, deadline
        self._pending: list[cl.Event] = []
        self._phases: dict[str, list[cl.Event]] = {}
        self._in_use: list[object] = []
        self._overdue = False

    def upload(self, data: Bytes, *, in_place: bool) -> Buffer:
        """`in_place` lets a CPU read `data` where it lies."""
        if in_place and data.size and not self._device.info.is_gpu:
            return self._device.wrap(data)
        buffer = self._device.allocate(data.size)
        self.write(buffer, data)
        return buffer

    def write(self, buffer: Buffer, data: Bytes) -> None:
        if data.size:
            self._note("upload", cl.enqueue_copy(self._queue, buffer.handle, data, is_blocking=False), buffer, data)

    def download(self, buffer: Buffer, *, in_place: bool) -> Bytes:
        """`in_place` lets a CPU hand over the buffer's own memory."""
        data = buffer.host if in_place and buffer.host is not None else self._device.host_memory.empty(buffer.size)
        if buffer.size:
            self._note("download", cl.enqueue_copy(self._queue, data, buffer.handle, is_blocking=False), buffer, data)
        return data[: buffer.size]

    def launch(self, kernels: Kernels, launch: Launch, buffers: Mapping[str, Buffer], groups: range) -> None:
        arguments = [_as_opencl(argument, buffers) for argument in launch.arguments]
        event = kernels.enqueue(self._queue, launch.kernel, groups, launch.group_size, arguments)
        self._note("kernel", event, kernels, *buffers.values())

    def finish(self) -> None:
        """Waits, and checks every command: a read can succeed after the kernel before it failed."""
        if self._pending:
            self._wait(self._pending[-1])
            for event in self._pending:
                if (status := event.command_execution_status) != _COMPLETE:
                    raise DeviceFault(f"a command ended with status {status}")
            self._pending.clear()

    def drain(self) -> None:
        """Finishes a batch that its caller may have left early. A fault outranks the caller's own error."""
        try:
            self.finish()
        finally:
            if self._pending and self._may_be_running():
                _stranded.append(self)

    def _may_be_running(self) -> bool:
        with suppress(cl.Error):
            return any(event.command_execution_status > _COMPLETE for event in self._pending)
        return True

    def seconds(self) -> dict[str, float]:
        """The device's own account of each phase: how long its commands ran, without the waits between them."""
        return {
            phase: sum([event.profile.end - event.profile.start for event in events]) / 1e9
            for phase, events in self._phases.items()
        }

    def _note(self, phase: str, event: cl.Event, *used: object) -> None:
        self._pending.append(event)
        self._phases.setdefault(phase, []).append(event)
        self._in_use += used

    def _wait(self, event: cl.Event) -> None:
        if self._deadline is None:
            event.wait()
            return
        # OpenCL's wait has no timeout, and NVIDIA's spins a core.
        self._queue.flush()
        start = time.perf_counter()
        while event.command_execution_status > _COMPLETE:
            waited = time.perf_counter() - start
            if waited > self._deadline or self._overdue:
                self._overdue = True
                raise DeviceFault(f"a command ran past the deadline of {self._deadline} s")
            if waited < _SPIN_SECONDS:
                os.sched_yield()
            else:
                time.sleep(min(waited / 32, 0.01))


def _as_opencl(argument: str | bytes | LocalMemory, buffers: Mapping[str, Buffer]) -> Any:
    if isinstance(argument, str):
        return buffers[argument].handle if argument in buffers else None
    return cl.LocalMemory(argument.size) if isinstance(argument, LocalMemory) else argument
