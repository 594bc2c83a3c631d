"""The engine: one blocking interface over the devices and their resident tensors."""

import logging
import math
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from poolhouse.errors import Busy, InvalidRequest, NotFound, ServerError, TooLarge, Unavailable
from poolhouse.memory import Bytes, HostMemory, caller_memory
from poolhouse.schemas import PutRequest, RegionRequest, Reply, Request
from poolhouse.tensor_schema import Tensor

from ..jobs import RegionJob, job_for
from ..jobs.specs import Spec
from ..launches import Program
from ..planning import plan
from ..planning.parts import Plan, turned_copy
from ..runtime.compiler import CompileError
from ..runtime.device import Device
from ..runtime.faults import DeviceFault, OutOfMemory, translated_errors
from ..runtime.programs import Kernels
from ..settings import DeviceSettings, ServerSettings
from . import execution
from .fleet import Fleet, Member
from .residents import Residents, Stored
from .task import Task

log = logging.getLogger("poolhouse")

WORTH_ADOPTING = 16 << 20  # a smaller tensor would hold on to a body much larger than its charge
_IDLE_BUFFER_SECONDS = 60


class Engine:
    """Given `ServerSettings` it enforces their limits, and takes over the memory of the requests it is handed."""

    def __init__(self, settings: DeviceSettings) -> None:
        self._limits = limits = settings if isinstance(settings, ServerSettings) else None
        self._deadline = limits.deadline_seconds if limits else None
        self._process = os.getpid()
        self.fleet = Fleet(settings, lambda lost: residents.lose_device(lost), pinned=bool(limits))
        memory = sum(member.target.device.memory for member in self.fleet.members)
        if limits:
            quota = memory // 4 if limits.max_resident_bytes is None else limits.max_resident_bytes
            residents = Residents(limits.replica, quota, max(quota, memory // 2))
        else:
            residents = Residents("local", math.inf, math.inf)
        self.residents = residents
        # Those that wait for the compiler hold turns, and must leave some for the rest.
        compiling = min(limits.max_compiling, max(limits.max_requests // 2, 1)) if limits else 1 << 30
        self._compile_turns = threading.Semaphore(compiling)
        self._closed = threading.Event()
        threading.Thread(target=_keep_house, args=[weakref.ref(self)], name="poolhouse-keeper", daemon=True).start()

    @property
    def host_memory(self) -> HostMemory:
        """Where a body should land for the quickest upload."""
        return next((device.host_memory for member in self.fleet.members if (device := member.device)), caller_memory)

    def prepare(self, request: Request, owner: str) -> Task:
        """Validates a request. It touches no device, unless the boxes are resident."""
        inputs = [self._resolve(field, tensor, owner, request.dry_run) for field, tensor in request.tensors()]
        specs = [spec for spec, _ in inputs]
        if isinstance(request, PutRequest):
            job, outputs = None, {"tensor": specs[0]}
        else:
            boxes = inputs.pop()[1] if isinstance(request, RegionRequest) else None
            if self._limits and isinstance(request, RegionRequest) and specs[-1].size > 5 * self._limits.max_boxes:
                raise TooLarge(
                    f"there are more than max_boxes, {self._limits.max_boxes}", field="boxes", code="max_boxes"
                )
            if isinstance(boxes, Stored):
                boxes = None if request.dry_run else self._download(boxes)
            job = job_for(request, specs, boxes)
            outputs = job.outputs
        task = Task(request, owner, [(spec, source) for spec, source in inputs if source is not None], job, outputs)
        if self._limits:
            _enforce(self._limits, task)
        if not task.output_bytes and any(_is_too_wide(spec) for spec in outputs.values()):
            raise TooLarge("the result is empty, but no array can have its shape", code="max_output_bytes")
        return task

    def run(self, task: Task) -> Reply:
        task.stop_if_abandoned()
        if task.request.dry_run:
            return {name: Spec(spec.dtype, spec.shape).tensor() for name, spec in task.outputs.items()}
        if not task.request.creates_residents:
            return self._run_somewhere(task)
        with self.residents.reserved(task.owner, list(task.outputs.values())):
            return self._run_somewhere(task)

    def get(self, stored: Stored) -> Tensor:
        return stored.spec.tensor(data=self._download(stored))

    def close(self) -> None:
        if os.getpid() == self._process:
            self._closed.set()
            self.fleet.close()

    def tidy(self) -> None:
        self.residents.delete_expired()
        self.fleet.check(self._deadline)
        for member in self.fleet.members:
            if device := member.device:
                device.release_idle(_IDLE_BUFFER_SECONDS)

    def _resolve(self, field: str, tensor: Tensor, owner: str, dry_run: bool) -> tuple[Spec, Bytes | Stored | None]:
        if tensor.id is None:
            if tensor.data is None and not dry_run:
                raise InvalidRequest("a tensor needs data, except in a dry run", field=field)
            return Spec.of(tensor), tensor.data
        stored = self.residents.use(tensor.id, owner, field)
        for name, held in zip(Spec._fields, stored.spec, strict=True):
            if getattr(tensor, name) not in (None, held):
                raise InvalidRequest(f"the resident tensor's {name} is {held}", field=field)
        return stored.spec, stored

    def _download(self, stored: Stored) -> Bytes:
        self._refuse_after_fork()
        for _attempt in range(2):
            try:
                with self.fleet.assign(stored.device, stored.spec.nbytes) as (_, device):
                    if device is stored.device:
                        return execution.download(stored, self._deadline, in_place=bool(self._limits))
            except (DeviceFault, Unavailable):
                pass
            except OutOfMemory:
                stored.device.release_idle()
                continue
            raise NotFound("the tensor was lost with its device")
        raise Busy("there is no memory for the download", code="device_memory")

    def _refuse_after_fork(self) -> None:
        if os.getpid() != self._process:
            raise Unavailable("OpenCL does not survive fork: use a Client, or the 'spawn' start method")

    def _run_somewhere(self, task: Task) -> Reply:
        self._refuse_after_fork()
        held = [source for _, source in task.inputs if isinstance(source, Stored)]
        preferred = max(held, key=lambda stored: stored.buffer.size).device if held else None
        may_retry_memory = may_move = True
        while True:
            try:
                with self.fleet.assign(preferred, task.work + 1) as (member, device):
                    return self._run_on(member, device, task)
            except OutOfMemory:
                if not may_retry_memory:
                    raise Busy("the device is out of memory", code="device_memory") from None
                may_retry_memory = False
            except DeviceFault:
                if any(stored.device is device for stored in held):
                    raise NotFound("a resident tensor was lost with its device") from None
                if not may_move:  # the request itself may be what breaks them
                    raise Unavailable("two devices failed on this request", code="device_fault") from None
                may_move = False
                continue
            self.residents.drop_turned(lambda stored: stored.device is device)
            device.release_idle()

    def _run_on(self, member: Member, device: Device, task: Task) -> Reply:
        turned = execution.turned_inputs(task, device) if isinstance(task.job, RegionJob) else {}
        lasting = self._may_keep_copies(task, device) if isinstance(task.job, RegionJob) else {}
        revisited = [index for index, stored in lasting.items() if stored.queried]
        steps = plan(task.job, member.target, turned=turned, revisited=revisited) if task.job else Plan(())
        task.plan = steps
        execution.check_fit(task, steps, device.info)
        kernels = self._kernels(device, task, steps.programs)
        keeps = task.request.creates_residents
        in_place = task.job is not None or bool(self._limits and task.output_bytes >= WORTH_ADOPTING)

        with self._turn(member, task), device.batch(self._deadline) as batch:
            buffers = execution.stage_inputs(task, device, batch, self._download, in_place=in_place)
            if task.job:
                buffers |= {turned_copy(index): copy for index, copy in turned.items()}
                execution.run_plan(task, steps, kernels, device, batch, buffers, partial(self._kernels, device, task))
            else:
                buffers["tensor"] = buffers["input0"]
            data = {} if keeps else {name: batch.download(buffers[name], in_place=True) for name in task.outputs}
            batch.finish()
            task.seconds.update(batch.seconds())
        if steps.launches:
            member.last_success = time.monotonic()
        task.stop_if_abandoned()  # nobody would ever delete what it keeps

        for index, stored in lasting.items():
            self.residents.note_query(stored, buffers.get(turned_copy(index)))
        if not keeps:
            return {name: spec.tensor(data=data[name]) for name, spec in task.outputs.items()}
        ttl = getattr(task.request, "ttl", None) or (self._limits.default_ttl if self._limits else math.inf)
        kept = self.residents.add(task.owner, task.outputs, device, buffers, ttl)
        return {name: stored.spec.tensor(id=stored.id) for name, stored in kept.items()}

    def _may_keep_copies(self, task: Task, device: Device) -> dict[int, Stored]:
        return {
            index: source
            for index, (_, source) in enumerate(task.inputs)
            if isinstance(source, Stored)
            and source.device is device
            and self.residents.has_room(task.owner, source.charge)
        }

    @contextmanager
    def _turn(self, member: Member, task: Task) -> Iterator[None]:
        """Only a few large requests share a device, so that small ones never wait behind many."""
        with ExitStack() as held:
            if self._limits and task.is_large:
                start = time.perf_counter()
                if not member.large_turns.acquire(timeout=self._limits.queue_seconds):
                    raise Busy("the device is busy")
                held.callback(member.large_turns.release)
                task.seconds["queue"] += time.perf_counter() - start
            task.stop_if_abandoned()
            yield

    def _kernels(self, device: Device, task: Task, programs: Sequence[Program]) -> dict[Program, Kernels]:
        if (ready := device.programs.ready(programs)) is not None:
            return ready
        if not self._compile_turns.acquire(blocking=False):
            raise Busy("too many requests are waiting for the compiler", code="compiling")
        start = time.perf_counter()
        try:
            with translated_errors():
                return {program: device.programs.get(program) for program in programs}
        except CompileError as error:
            log.error("a program did not compile on %s: %r", device.info.name, str(error))
            raise ServerError(f"a kernel did not compile on {device.info.name}: {error}") from None
        except OSError as error:
            log.error("the compiler did not start: %r", str(error))
            raise Unavailable("the compiler could not be started", code="no_compiler") from None
        finally:
            self._compile_turns.release()
            task.seconds["compile"] += time.perf_counter() - start


def _enforce(limits: ServerSettings, task: Task) -> None:
    if (size := task.output_bytes) > limits.max_output_bytes:
        raise TooLarge(
            f"{size} bytes of results are over max_output_bytes, {limits.max_output_bytes}", code="max_output_bytes"
        )
    task.work = task.job.work if task.job else size
    if task.work > limits.max_work:
        raise TooLarge(f"estimated work of {task.work:.2g} is over max_work, {limits.max_work:.2g}", code="max_work")


def _is_too_wide(spec: Spec) -> bool:
    return spec._replace(shape=tuple(length or 1 for length in spec.shape)).nbytes > sys.maxsize


def _keep_house(reference: weakref.ref[Engine]) -> None:
    while (engine := reference()) and not engine._closed.is_set():
        engine.tidy()
        del engine
        time.sleep(0.25)
