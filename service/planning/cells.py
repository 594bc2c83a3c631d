"""The general walk. How it shares out a window decides a sum's order, so it is not tuned."""

import math
from typing import NamedTuple

from poolhouse.tensor_schema import FLOATS

from ..jobs import PoolJob
from ..jobs.geometry import Axis, ceil_div
from ..jobs.specs import Maps
from ..launches import Launch, Program
from .parts import (
    CPU_LANES,
    Plan,
    Target,
    counted_range,
    floor_power_of_two,
    launch_items,
    reduction_program,
    reduction_structs,
)
from .structs import pack
from .transposing import turn

_PLAIN_RUN = 64  # as in cells.cl
_SMALL_CELL = 64  # taps
_LARGEST_PARTIAL = 16  # bytes in a lane


class _Sharing(NamedTuple):
    """How the work is divided: see `cells` in cells.cl."""

    mates: int = 1
    team_x: int = 1
    team_y: int = 1
    parts: int = 1


def plan_cells(job: PoolJob, target: Target) -> Plan:
    maps, direct = job.maps, _plan_direct(job, target)
    is_adaptive = not any(axis.taps for axis in job.axes[3 - len(maps.spatial) :])
    if target.device.is_gpu or maps.channels_last or maps.channels < CPU_LANES or job.index_scope or not is_adaptive:
        return direct
    pooled = maps.resized([axis.outputs for axis in job.axes])
    if pooled.plane == 1:
        return direct
    turned = _plan_turned(job, target, pooled)
    return turned.beside(direct) if maps.plane <= _SMALL_CELL * pooled.plane else direct.beside(turned)


def _plan_turned(job: PoolJob, target: Target, pooled: Maps) -> Plan:
    """With channels last, one set-up serves a whole vector of small cells. That repays two transposes."""
    maps = job.maps
    middle = _plan_direct(job._replace(maps=maps._replace(channels_last=True)), target, "turned", "pooled")
    back = pooled._replace(channels=pooled.plane, spatial=(maps.channels,))  # turning this undoes a turn
    launches = turn(maps, target, "input0", "turned"), *middle.launches, turn(back, target, "pooled", "output")
    scratch = {"turned": maps.size * maps.itemsize, "pooled": job.output.nbytes, **middle.scratch}
    return Plan(launches, middle.spares, scratch)


def _plan_direct(job: PoolJob, target: Target, source: str = "input0", destination: str = "output") -> Plan:
    maps, on_gpu = job.maps, target.device.is_gpu
    if job.is_global:
        job = job._replace(axes=(Axis(), Axis(), Axis(maps.plane, 1, 0)))
    x, group = job.axes[2], target.group_sizes(256)[0]
    lanes = min(target.channel_lanes(maps, maps.inner), 4 if on_gpu else CPU_LANES)
    shapes = [(lanes, False)] + ([(CPU_LANES, True)] if maps.inner == 1 and not on_gpu and x.dilation == 1 else [])
    sums = [False, True] if job.mode == "avg" and maps.dtype not in FLOATS else [False]
    programs = {
        (along, long): reduction_program(
            job, target, "cells", LANES=n, GROUP=group, ALONG_WIDTH=along, LONG_SUMS=long, IN_FLIGHT=4
        )
        for n, along in shapes
        for long in sums
    }
    spares = tuple(programs.values())
    counted = max(job.divisor, math.prod(axis.taps or axis.most_taps for axis in job.axes))
    long_sums = sums[-1] and counted >= 1 << (29 - 8 * maps.itemsize)

    along = len(shapes) > 1 and x.most_taps >= 3
    lanes = CPU_LANES if along else lanes
    vectors = ceil_div(maps.inner, lanes)
    cells = job.output.size // maps.inner * vectors
    sharing = (
        _share_on_gpu(job, target, cells, vectors, group) if on_gpu else _share_on_cpu(job, target, cells, vectors)
    )
    program = programs[along, long_sums]
    launches = [_launch(job, program, "pool_cells", sharing, vectors, group, source, destination)]
    if sharing.parts == 1:
        return Plan(tuple(launches), spares)
    joining = sharing._replace(team_x=min(floor_power_of_two(sharing.parts), group), team_y=1)
    launches.append(_launch(job, program, "join", joining, vectors, group, destination))
    return Plan(tuple(launches), spares, {"parts": cells * sharing.parts * lanes * _LARGEST_PARTIAL})


def _share_on_gpu(job: PoolJob, target: Target, cells: int, vectors: int, group: int) -> _Sharing:
    _, y, x = job.axes
    wanted = ceil_div(target.saturating_items, cells)
    if job.maps.inner == 1:
        wanted = max(wanted, 32)  # so that neighbouring work-items read neighbouring taps
    team = min(floor_power_of_two(wanted), max(group // min(floor_power_of_two(vectors), 8), 1))
    team_x = min(team, floor_power_of_two(x.most_taps // 4))
    team_y = min(team // team_x, floor_power_of_two(y.most_taps // 2))
    parts = min(wanted // (team_x * team_y), x.most_taps // (team_x * 32), _PLAIN_RUN * group)
    return _Sharing(1, team_x, team_y, max(parts, 1))


def _share_on_cpu(job: PoolJob, target: Target, cells: int, vectors: int) -> _Sharing:
    windows = job.output.size // (job.maps.slabs * job.maps.inner)
    # Planes that share a window also share a cache, unless each is visited only once.
    planes = 16 if windows > 1 else ceil_div(job.maps.slabs, target.saturating_items)
    mates = vectors if job.maps.inner > 1 else planes
    items = ceil_div(cells, mates)
    parts = min(ceil_div(target.saturating_items, items), job.axes[2].most_taps * min(mates, cells) >> 14, _PLAIN_RUN)
    return _Sharing(min(mates, 1 << 20), parts=max(parts, 1))


def _launch(
    job: PoolJob, program: Program, kernel: str, sharing: _Sharing, vectors: int, group: int, *buffers: str
) -> Launch:
    maps, team = job.maps, sharing.team_x * sharing.team_y
    axes = {
        name: axis._asdict() | {"padding": axis.before} | counted_range(job, i)
        for i, (name, axis) in enumerate(zip("zyx", job.axes, strict=True))
    }
    geometry = pack(
        "cells",
        size=maps.size,
        slabs=maps.slabs,
        divisor=job.divisor,
        channels=maps.inner,
        vectors=vectors,
        gap=1 if maps.inner == 1 else group // team,
        **axes,
        **sharing._asdict(),
    )
    batches = ceil_div(maps.slabs, sharing.mates) if maps.inner == 1 else maps.slabs * ceil_div(vectors, sharing.mates)
    items = batches * math.prod(axis.outputs for axis in job.axes) * team
    items *= 1 if kernel == "join" else sharing.parts
    structs = geometry, *reduction_structs(job)
    return launch_items(program, kernel, items, group, *buffers, "indices", "parts", *structs)
