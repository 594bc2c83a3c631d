"""Carries out a plan on one device."""

from collections.abc import Callable, Sequence

import numpy as np

from poolhouse.errors import TooLarge
from poolhouse.memory import Bytes, address_of
from poolhouse.tensor_schema import DTYPES

from ..jobs import UnpoolJob
from ..jobs.geometry import ceil_div
from ..launches import DeviceInfo, Program
from ..planning.parts import Plan
from ..runtime.device import Batch, Buffer, Device
from ..runtime.programs import Kernels
from .residents import Stored
from .task import Task

_SLICE_WORK = {"cpu": 10**8, "gpu": 10**10}  # tens of milliseconds


def check_fit(task: Task, plan: Plan, device: DeviceInfo) -> None:
    sizes = [
        *(spec.nbytes for spec, _ in task.inputs),
        *(spec.nbytes for spec in task.outputs.values()),
        *plan.scratch.values(),
    ]
    if max(sizes) > device.largest_buffer or sum(sizes) > device.memory:
        raise TooLarge(
            f"this needs {sum(sizes)} bytes, {max(sizes)} of them in one buffer, "
            f"but {device.name} has {device.memory} and allows {device.largest_buffer}",
            code="device_memory",
        )


def download(stored: Stored, deadline: float | None, *, in_place: bool) -> Bytes:
    with stored.device.batch(deadline) as batch:
        data = batch.download(stored.buffer, in_place=in_place)
        batch.finish()
    return data


def stage_inputs(
    task: Task, device: Device, batch: Batch, fetch: Callable[[Stored], Bytes], *, in_place: bool
) -> dict[str, Buffer]:
    buffers = {}
    for index, (spec, source) in enumerate(task.inputs):
        if isinstance(source, Stored) and source.device is device:
            buffers[f"input{index}"] = source.buffer
            continue
        data = fetch(source) if isinstance(source, Stored) else source
        aligned = address_of(data) % DTYPES[spec.dtype].itemsize == 0
        buffers[f"input{index}"] = batch.upload(data, in_place=in_place and aligned)
    return buffers


def turned_inputs(task: Task, device: Device) -> dict[int, Buffer]:
    return {
        index: copy
        for index, (_, source) in enumerate(task.inputs)
        if isinstance(source, Stored) and source.device is device and (copy := source.turned)
    }


def run_plan(
    task: Task,
    plan: Plan,
    kernels: dict[Program, Kernels],
    device: Device,
    batch: Batch,
    buffers: dict[str, Buffer],
    kernels_for: Callable[[Sequence[Program]], dict[Program, Kernels]],
) -> None:
    """Enqueues the plan, leaving its outputs and scratch in `buffers`. It waits only to hear of faults."""
    buffers |= {name: device.allocate(spec.nbytes) for name, spec in task.outputs.items() if name not in buffers}
    buffers |= {name: device.allocate(size) for name, size in plan.scratch.items()}
    buffers |= {name: batch.upload(data, in_place=name != "faults") for name, data in plan.uploads.items()}

    # A kernel cannot be interrupted, so long ones run in slices, between which others get a turn.
    slices = task.work // _SLICE_WORK[device.info.kind] + 1
    for launch in plan.launches:
        step = max(ceil_div(launch.groups, slices), device.info.compute_units * (32 if device.info.is_gpu else 1))
        for first in range(0, launch.groups, step):
            if first:
                batch.finish()
                task.stop_if_abandoned()
            batch.launch(kernels[launch.program], launch, buffers, range(first, min(first + step, launch.groups)))

    if isinstance(task.job, UnpoolJob) and plan.launches:
        faults = batch.download(buffers["faults"], in_place=True)
        batch.finish()
        counts = faults.view(np.uint32).tolist()
        if plan.otherwise and any(counts):
            check_fit(task, plan.otherwise, device.info)
            run_plan(task, plan.otherwise, kernels_for(plan.otherwise.programs), device, batch, buffers, kernels_for)
        else:
            task.job.check_faults(*counts)
