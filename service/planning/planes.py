"""Global pooling of many tiny planes."""

from ..jobs import PoolJob
from ..jobs.geometry import ceil_div
from ..launches import Launch, LocalMemory
from .parts import CPU_LANES, Plan, Target, Tunable, options, reduction_program, reduction_structs
from .structs import pack

_MOST_TAPS = 200  # that may be summed one after another


def suits_planes(job: PoolJob, target: Target) -> bool:
    maps = job.maps
    if maps.plane > _MOST_TAPS:
        return False
    if not target.device.is_gpu:
        return True
    if maps.inner > 1:  # with few channels in all, the general walk's teams are quicker
        return maps.plane <= 64 or maps.size // maps.plane >= target.saturating_items
    # Neighbouring work-items read a plane apart, so some sizes would queue on a few memory banks.
    size = maps.plane * maps.itemsize
    return size % 32 > 0 and size * 128 <= target.device.local_memory


def plan_planes(job: PoolJob, target: Target) -> Plan:
    maps, on_gpu, along_width = job.maps, target.device.is_gpu, job.maps.inner == 1
    widest = (1 if on_gpu else CPU_LANES) if along_width else target.channel_lanes(maps, maps.inner)
    tunable = Tunable(
        f"planes{'-rows' if along_width else ''} {maps.dtype}x{widest} {job.reduction}",
        {
            "lanes": (widest,) if along_width else options(min(widest, 4) if on_gpu else widest, 4, 8, most=widest),
            "vectors": (1,) if on_gpu or along_width else options(16, 2, 4, 8, most=ceil_div(maps.inner, widest)),
            "in_flight": options(8 if along_width else 4, 4, 8, 16) if on_gpu else (1,),
            "group": options(32 if along_width else 64, 32, 64, 128, most=target.device.largest_group)
            if on_gpu
            else (1,),
        },
    )
    knobs = target.knobs(tunable)
    group, blocks = knobs["group"], ceil_div(maps.inner, knobs["lanes"] * knobs["vectors"])
    run = ceil_div(maps.slabs, target.saturating_items) if along_width and not on_gpu else 1
    defines = {name.upper(): value for name, value in knobs.items()}
    program = reduction_program(job, target, "planes", ALONG_WIDTH=along_width, **defines)
    divisor = job.divisor or maps.plane
    geometry = pack(
        "planes", slabs=maps.slabs, channels=maps.inner, taps=maps.plane, divisor=divisor, run=run, blocks=blocks
    )
    staged = LocalMemory(min(maps.plane, _MOST_TAPS) * maps.itemsize * group if along_width and on_gpu else 16)
    structs = geometry, *reduction_structs(job)
    groups = ceil_div(ceil_div(maps.slabs, run) * blocks, group)
    launch = Launch(program, "pool_planes", groups, group, ("input0", "output", "indices", staged, *structs))
    return Plan((launch,), tunable=tunable)
