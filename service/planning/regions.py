"""Region operators. A map whose channels come first is turned, if enough boxes will repay that."""

import math
from collections.abc import Collection
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from poolhouse.memory import Bytes

from ..jobs import RegionJob
from ..jobs.geometry import ceil_div
from ..jobs.regions import Binning, Boxes, Level
from ..jobs.specs import Maps
from ..launches import Launch, LocalMemory, Program
from .parts import Knobs, Plan, Target, Tunable, floor_power_of_two, options, rules, turned_copy
from .structs import layout, pack
from .transposing import turn

_MOST_COMPILED_SAMPLES = 3
_WORTH_TURNING = 8  # channels
_WORTH_SORTING = 256  # boxes


class _Walk(NamedTuple):
    program: Program
    tunable: Tunable
    knobs: Knobs
    groups_per_box: int
    arguments: tuple[LocalMemory, bytes, bytes]


def plan_regions(job: RegionJob, target: Target, turned: Collection[int], revisited: Collection[int]) -> Plan:
    launches, scratch, spares, tunable = [], {}, [], None
    uploads = {}
    for index, level in enumerate(job.levels):
        maps, source, boxes = level.maps, f"input{index}", f"boxes{index}"
        rows = np.flatnonzero(job.boxes.levels == index)
        streams = maps.channels_last and target.streams(job.output.nbytes, maps.channels * maps.itemsize)
        walk_for = partial(_walk, level, job.binning, target, boxes=floor_power_of_two(len(rows)))
        walk = walk_for(planar=maps.inner != maps.channels, streams=streams)
        spares.append(walk.program)
        if not maps.channels_last and maps.channels >= _WORTH_TURNING:
            turning = turn(maps, target, source, turned_copy(index))
            by_pixel = walk_for(planar=False)
            spares += [turning.program, by_pixel.program]
            outputs = len(rows) * math.prod(job.binning.bins) * maps.channels
            if outputs and (index in turned or index in revisited or target.repays_turning(maps, outputs)):
                walk, source = by_pixel, turned_copy(index)
                if index not in turned:
                    launches.append(turning)
                    scratch[source] = maps.size * maps.itemsize
        if len(rows):
            uploads[boxes], tunable = _box_records(job.boxes, rows, level), walk.tunable
            arguments = (source, boxes, "output", *walk.arguments)
            launches.append(
                Launch(walk.program, "pool_regions", len(rows) * walk.groups_per_box, walk.knobs["group"], arguments)
            )
    return Plan(tuple(launches), tuple(spares), scratch, uploads, tunable)


def _real(maps: Maps) -> str:
    return "float64" if maps.dtype == "float64" else "float32"


def _box_records(boxes: Boxes, rows: np.ndarray[tuple[int, ...], np.dtype[np.intp]], level: Level) -> Bytes:
    if len(rows) >= _WORTH_SORTING:  # top to bottom in each image, so that neighbours share the cache
        middles = (boxes.corners[1] + boxes.corners[3]) * (level.scale / 2 / level.maps.spatial[0])
        rows = rows[np.argsort((boxes.images + middles)[rows])]
    records = np.empty(len(rows), layout("box", _real(level.maps)))
    records["x1"], records["y1"], records["x2"], records["y2"] = boxes.corners.take(rows, axis=1)
    records["image"], records["row"] = boxes.images[rows], rows
    return records.view(np.uint8)


def _choices(target: Target, form: str, aligns: bool, vectors: int) -> dict[str, tuple[int, ...]]:
    if not target.device.is_gpu:
        at_once = options(4 if form == "planar" else 16, 1, 2, 4, 8, most=vectors)
        return {"vectors": at_once, "across": (8, 2, 4), "in_flight": (1,), "bins": (64,), "group": (1,)}
    # Small groups of bins even out the load. All of a box's bins together give the longest writes.
    whole_box = form == "planar" or (form == "turned" and aligns)
    return {
        "vectors": options((4 if aligns else 2) if form == "planar" else 1, 1, 2, 4, most=vectors),
        "across": options(4 if form == "planar" and not aligns else 16 if whole_box else 32, 4, 8, 16, 32),
        "in_flight": (1,) if aligns else options(8 if form == "turned" else 4, 2, 4, 8),
        "bins": options(64 if whole_box else 8, 8, 16, 64),
        "group": target.group_sizes(256 if aligns == whole_box else 128),
    }


@lru_cache(maxsize=256)
def _walk(level: Level, binning: Binning, target: Target, *, boxes: int, planar: bool, streams: bool = False) -> _Walk:
    """`boxes` is a rough count, so that similar requests share a cache entry."""
    maps, aligns = level.maps, binning.convention == "align"
    operator = "roi_align" if aligns else "roi_pool"
    lanes = 1 if planar else target.channel_lanes(maps, maps.channels)
    vectors = ceil_div(maps.channels, lanes)
    turns_output = not planar and not maps.channels_last and maps.channels > 1
    form = "planar" if planar else "turned" if turns_output else "plain"
    tunable = Tunable(f"{operator}-{form} {maps.dtype}x{lanes}", _choices(target, form, aligns, vectors))
    knobs = target.knobs(tunable)
    bins = binning.bins[0] * binning.bins[1]
    chunk = ceil_div(bins, ceil_div(bins, knobs["bins"]))
    tile_row = chunk * knobs["vectors"] * lanes * maps.itemsize
    in_bin = ceil_div(vectors, knobs["vectors"])
    across = min(knobs["across"], in_bin, max(target.device.local_memory // 2 // tile_row, 1))
    if target.device.is_gpu and boxes * bins * in_bin <= target.saturating_items:
        across = min(across, max(knobs["group"] // chunk, 1))  # there is room for every task to run at once
    program = target.program(
        f"reductions boxes {operator} regions",
        maps.dtype,
        "REDUCE_avg" if aligns else "REDUCE_max",
        LANES=lanes,
        GROUP=knobs["group"],
        VECTORS=knobs["vectors"],
        IN_FLIGHT=knobs["in_flight"],
        PLANAR=planar,
        TURN_OUTPUT=turns_output,
        REQUANTIZE=binning.quantization.changes,
        ACL_BINS=binning.convention == "acl",
        SAMPLES=binning.samples if binning.samples <= _MOST_COMPILED_SAMPLES else 0,
    )
    slices, chunks = ceil_div(maps.channels, across * knobs["vectors"] * lanes), ceil_div(bins, chunk)
    geometry = pack(
        "regions",
        _real(maps),
        scale=level.scale,
        offset=binning.aligned / 2,
        height=maps.spatial[0],
        width=maps.spatial[1],
        channels=maps.channels,
        bins_y=binning.bins[0],
        bins_x=binning.bins[1],
        samples=binning.samples,
        streams=streams,
        across=across,
        chunk=chunk,
        slices=slices,
        chunks=chunks,
    )
    tile = LocalMemory(across * tile_row if turns_output else 16)
    return _Walk(program, tunable, knobs, slices * chunks, (tile, geometry, rules(binning.quantization)))
