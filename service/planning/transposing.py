"""Moves channels last, for walks that are quicker when they read whole vectors of them."""

import math
from functools import lru_cache

from ..jobs.geometry import ceil_div
from ..jobs.specs import Maps
from ..launches import Launch
from .parts import CPU_LANES, Target, launch_items
from .structs import pack


@lru_cache(maxsize=256)
def turn(maps: Maps, target: Target, source: str, destination: str) -> Launch:
    on_gpu = target.device.is_gpu
    lanes, group = (
        min(target.channel_lanes(maps, maps.channels), 8 if on_gpu else CPU_LANES),
        target.group_sizes(256)[0],
    )
    run, patch = (1, 8) if on_gpu else (16, 1)
    vectors = ceil_div(maps.channels, lanes)
    geometry = pack(
        "transposing",
        size=maps.size,
        images=maps.batch,
        channels=maps.channels,
        pixels=maps.plane,
        vectors=vectors,
        run=run,
        streams=target.streams(maps.size * maps.itemsize, math.gcd(lanes, maps.channels) * maps.itemsize),
    )
    program = target.program("transpose", f"int{8 * maps.itemsize}", LANES=lanes, GROUP=group)
    items = maps.batch * ceil_div(maps.plane, lanes * run * patch) * patch * vectors
    return launch_items(program, "transpose", items, group, source, destination, geometry)
