"""Finds devices, and decides which to use: the GPUs that work, or else the newest CPU driver that does."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyopencl as cl

from ..launches import DeviceInfo
from .compiler import SELF_TEST, CompileError, Compiler
from .scratch import scratch_folder


@dataclass
class Found:
    handle: cl.Device
    info: DeviceInfo
    compiler: Compiler
    passed_over: str | None = None  # the reason, if it is not used


def discover(cache_dir: Path, wanted: str) -> list[Found]:
    """`wanted` is "gpu", "cpu", part of a device's or driver's name, or empty for the best there is."""
    scratch = scratch_folder(cache_dir)
    os.environ.setdefault("POCL_CACHE_DIR", str(scratch))
    listed: dict[cl.Device, Found] = {}  # a driver that two .icd files name lists its devices twice
    with suppress(cl.Error):  # the loader treats having no drivers as an error
        for platform_index, platform in enumerate(cl.get_platforms()):
            with suppress(cl.Error):
                for index, handle in enumerate(platform.get_devices()):
                    compiler = Compiler((platform_index, index), scratch)
                    listed.setdefault(handle, Found(handle, _describe(handle), compiler))
    found = sorted(listed.values(), key=lambda each: (each.info.is_gpu, _version(each.info)), reverse=True)

    best: Found | None = None
    for each in found:
        if wanted.lower() != each.info.kind and (
            wanted in ("gpu", "cpu") or wanted.lower() not in each.info.identity.lower()
        ):
            each.passed_over = f"it does not match the device setting {wanted!r}"
        elif best and not each.info.is_gpu and each.handle.platform != best.handle.platform:
            each.passed_over = "a GPU is used" if best.info.is_gpu else "a newer driver runs this CPU"
        else:
            each.passed_over = _self_test(each)
            best = best or (None if each.passed_over else each)
    return found


def _self_test(found: Found) -> str | None:
    try:
        found.compiler.build(SELF_TEST)
    except CompileError as error:
        found.compiler.close()
        complaint = next((line for line in str(error).splitlines() if "error:" in line), str(error))
        return f"it failed its self-test: {complaint.strip().splitlines()[0]}"
    return None


def _version(info: DeviceInfo) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", info.driver)]


def _describe(device: cl.Device) -> DeviceInfo:
    return DeviceInfo(
        name=device.name.strip(),
        platform=device.platform.name.strip(),
        driver=device.driver_version.strip(),
        kind="cpu" if device.type == cl.device_type.CPU else "gpu",
        compute_units=device.max_compute_units,
        memory=device.global_mem_size,
        largest_buffer=device.max_mem_alloc_size,
        local_memory=min(device.local_mem_size, 1 << 18),
        largest_group=device.max_work_group_size,
        has_double="cl_khr_fp64" in device.extensions,
    )
