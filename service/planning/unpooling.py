"""Unpooling: `place` in one pass, with `scatter` behind it for any other indices."""

import math

import numpy as np

from ..jobs import UnpoolJob
from ..jobs.geometry import Axis, ceil_div
from ..launches import Program
from .parts import (
    CPU_LANES,
    LARGEST_FAST_WALK,
    Plan,
    Target,
    Tunable,
    floor_power_of_two,
    launch_items,
    numbering,
    options,
)
from .structs import pack

_INDEX_TYPES = {"uint32": "uint", "int32": "int", "int64": "long"}
_MOST_UNROLLED, _MOST_WOVEN = 64, 4  # cells and columns of a block, beyond which compiling is slow
_NO_FAULTS = {"faults": np.zeros(8, np.uint8)}


def plan_unpooling(job: UnpoolJob, target: Target) -> Plan:
    general, maps = _scatter(job, target), job.maps
    placed = _plan_place(job, target, general) if _suits_place(job, target) else None
    # A guessed size relies on a check that `scatter_slabs` lacks: that indices lie in their windows.
    if target.device.is_gpu or job.size_is_guessed:
        return placed or general
    by_slabs = _scatter_slabs(job, target, general)
    if not placed or 1 < maps.inner < CPU_LANES:
        return by_slabs
    fills_vectors = maps.inner > 1 or job.axes[2].length >= 4 * CPU_LANES
    weaves_quickly = fills_vectors and all(axis.taps <= axis.stride <= 2 for axis in job.axes)
    is_placed = weaves_quickly or maps.slabs < target.device.compute_units
    return placed.beside(by_slabs) if is_placed else by_slabs.beside(placed)


def _plan_place(job: UnpoolJob, target: Target, general: Plan) -> Plan:
    maps, x = job.maps, job.axes[2]
    if maps.inner > 1:
        return _place(job, target, target.channel_lanes(maps, maps.inner), general)
    wide = _place(job, target, target.widest_lanes(maps), general)
    if not target.device.is_gpu:
        return wide
    narrow = _place(job, target, 1, general)
    if x.before or x.taps > x.stride:
        return narrow
    assert wide.tunable
    lanes = target.knobs(wide.tunable)["lanes"]
    return wide.beside(narrow) if x.length % lanes == x.outputs % (lanes * x.stride) == 0 else narrow.beside(wide)


def _blocks(axis: Axis) -> int:
    return max(axis.length, ceil_div(axis.outputs + axis.before, axis.stride))


def _suits_place(job: UnpoolJob, target: Target) -> bool:
    maps, axes = job.maps, job.axes[3 - len(job.maps.spatial) :]
    unrolled = math.prod(axis.stride * ceil_div(axis.taps, axis.stride) for axis in axes)
    visited = maps.slabs * maps.inner * math.prod(map(_blocks, axes))
    reached = maps.slabs * maps.inner * math.prod((_blocks(axis) + 1) * axis.stride + axis.taps for axis in axes)
    return (
        unrolled <= _MOST_UNROLLED
        and (target.device.is_gpu or maps.inner > 1 or axes[-1].stride <= _MOST_WOVEN)
        and visited <= 8 * (maps.size + job.unpooled.size)  # huge padding makes blocks that hold nothing
        and reached < LARGEST_FAST_WALK
    )


def _program(job: UnpoolJob, target: Target, walk: str, **defines: int) -> Program:
    dtype = f"int{8 * job.maps.itemsize}"  # values are only moved, so one program serves each width
    index = _INDEX_TYPES[job.index_dtype]
    return target.program(f"scopes indices {walk}", dtype, INDEX=index, SIGNED_INDEX=index != "uint", **defines)


def _place(job: UnpoolJob, target: Target, widest: int, general: Plan) -> Plan:
    maps, along_width = job.maps, job.maps.inner == 1
    window = " ".join(f"{axis.taps}/{axis.stride}" for axis in job.axes)
    woven = job.axes[2].stride if along_width and target.device.is_gpu else 1
    tunable = Tunable(
        f"place{'-rows' if along_width else ''} {maps.itemsize}x{widest} {job.index_dtype} {window}",
        {"lanes": options(floor_power_of_two(widest // woven), 2, 4, 8, most=widest), "group": target.group_sizes(128)},
    )
    knobs = target.knobs(tunable)
    lanes, group = knobs["lanes"], knobs["group"]
    defines: dict[str, int] = {}
    reaches = {}
    for letter, name, axis in zip("DHW", "zyx", job.axes, strict=True):
        defines |= {f"K{letter}": axis.taps, f"S{letter}": axis.stride}
        reaches[name] = axis._asdict() | {"padding": axis.before, "blocks": _blocks(axis)}
    lines = maps.slabs * reaches["z"]["blocks"] * reaches["y"]["blocks"]
    tiles, vectors = ceil_div(reaches["x"]["blocks"], lanes if along_width else 1), ceil_div(maps.inner, lanes)
    rows = ceil_div(lines, 2 * target.saturating_items)
    row = math.gcd(job.axes[2].outputs, job.axes[2].before) if along_width else maps.inner
    geometry = pack(
        "blocks",
        size=maps.size,
        slabs=maps.slabs,
        channels=maps.inner,
        vectors=vectors,
        tiles=tiles,
        rows=rows,
        zero=job.output.zero_point or 0,
        streams=target.streams(job.output.nbytes, row * maps.itemsize),
        **reaches,
    )
    program = _program(job, target, "place", LANES=lanes, GROUP=group, ALONG_WIDTH=along_width, **defines)
    items = lines * tiles * vectors if group > 1 else ceil_div(lines, rows)
    arguments = "input0", "input1", "output", "faults", geometry, numbering(job.unpooled, job.index_scope)
    launch = launch_items(program, "place", items, group, *arguments)
    return Plan((launch,), uploads=_NO_FAULTS, tunable=tunable, otherwise=general)


def _scattering(job: UnpoolJob, run: int) -> bytes:
    return pack(
        "scattering",
        inputs=job.maps.size,
        outputs=job.unpooled.size,
        scope_size=job.unpooled.scope_size(job.index_scope),
        channels=job.maps.inner,
        zero=job.output.zero_point or 0,
        run=run,
        own_windows=job.size_is_guessed,
        **{name: axis._asdict() | {"padding": axis.before} for name, axis in zip("zyx", job.axes, strict=True)},
    )


def _scatter_slabs(job: UnpoolJob, target: Target, general: Plan) -> Plan:
    run = ceil_div(job.maps.slabs, target.saturating_items)
    structs = _scattering(job, run), numbering(job.unpooled, job.index_scope)
    arguments = "input0", "input1", "output", "faults", *structs
    launch = launch_items(general.programs[0], "scatter_slabs", ceil_div(job.maps.slabs, run), 1, *arguments)
    return Plan((launch,), uploads=_NO_FAULTS, otherwise=general)


def _scatter(job: UnpoolJob, target: Target) -> Plan:
    group, run = target.group_sizes(256)[0], 1 if target.device.is_gpu else 1 << 14
    program, geometry = _program(job, target, "scatter", LANES=1, GROUP=group), _scattering(job, run)
    inputs, outputs = ceil_div(job.maps.size, run), ceil_div(job.unpooled.size, run)
    scope = numbering(job.unpooled, job.index_scope)
    launches = (
        launch_items(program, "clear", outputs, group, "winners", geometry),
        launch_items(program, "claim", inputs, group, "input1", "winners", "faults", geometry, scope),
        launch_items(program, "fetch", outputs, group, "input0", "winners", "output", geometry),
    )
    return Plan(launches, scratch={"winners": 4 * job.unpooled.size}, uploads=_NO_FAULTS)
