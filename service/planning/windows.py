"""Small fixed windows: the GPU's `slide` and the CPU's `sweep`."""

from ..jobs import PoolJob
from ..jobs.geometry import Axis, ceil_div, window_axis
from ..launches import Launch, Program
from .parts import (
    LARGEST_FAST_WALK,
    Knobs,
    Plan,
    Target,
    Tunable,
    counted_range,
    floor_power_of_two,
    launch_items,
    numbering,
    options,
    reduction_program,
    rules,
)
from .structs import pack

_REGISTERS = 96  # for one work-item's partials on a GPU
_STRIP_BYTES = 1 << 15
_WORTH_A_THREAD = 1 << 14  # elements


def plan_windows(job: PoolJob, target: Target) -> Plan | None:
    """None if only the general walk can take the job."""
    slab = max(job.maps.size, job.output.size) // job.maps.slabs
    if not job.has_small_window or slab >= LARGEST_FAST_WALK or job.output.size >= 2 * LARGEST_FAST_WALK:
        return None
    return _plan_slide(job, target) if target.device.is_gpu else _plan_sweep(job, target)


def _reused_rows(y: Axis) -> int:
    return max(y.taps - y.stride, 0) if y.dilation == 1 else 0


def _key(job: PoolJob, walk: str, lanes: int) -> str:
    window = " ".join(f"{axis.taps}/{axis.stride}/{axis.dilation}" for axis in job.axes)
    return f"{walk} {job.maps.dtype}x{lanes} {'argmax' if job.index_scope else job.mode} {window}"


def _program(job: PoolJob, target: Target, walk: str, knobs: Knobs, **defines: int) -> Program:
    for name, axis in zip("DHW", job.axes, strict=True):
        defines |= {f"K{name}": axis.taps, f"S{name}": axis.stride, f"D{name}": axis.dilation}
    return reduction_program(
        job,
        target,
        f"windows {walk}",
        LANES=knobs["lanes"],
        ROWS=knobs["rows"],
        COLUMNS=knobs["columns"],
        GROUP=knobs.get("group", 1),
        ALONG_WIDTH=job.maps.inner == 1,
        COUNT_TAPS=job.mode in ("avg", "l2") and not job.divisor,
        **defines,
    )


def _tiles_and_vectors(job: PoolJob, knobs: Knobs) -> tuple[int, int]:
    step = knobs["lanes"] if job.maps.inner == 1 else 1
    return ceil_div(job.axes[2].outputs, step * knobs["columns"]), ceil_div(job.maps.inner, knobs["lanes"])


def _launch(job: PoolJob, program: Program, knobs: Knobs, items: int, rows: int) -> Launch:
    tiles, vectors = _tiles_and_vectors(job, knobs)
    extents = {
        name: {"length": axis.length, "outputs": axis.outputs, "padding": axis.before} | counted_range(job, i)
        for i, (name, axis) in enumerate(zip("zyx", job.axes, strict=True))
    }
    maps = job.maps
    geometry = pack(
        "windows",
        size=maps.size,
        slabs=maps.slabs,
        channels=maps.inner,
        vectors=vectors,
        tiles=tiles,
        rows=rows,
        divisor=job.divisor,
        **extents,
    )
    arguments = geometry, rules(job.quantization, job.power), numbering(maps, job.index_scope)
    return launch_items(
        program, program.files[-1], items, knobs.get("group", 1), "input0", "output", "indices", *arguments
    )


def _stacked(job: PoolJob) -> PoolJob:
    """Sequences as the rows of one image, so that a work-item can take several."""
    z, y, x = job.axes
    if (z, y) != (Axis(), Axis()) or job.index_scope or max(job.maps.size, job.output.size) >= LARGEST_FAST_WALK:
        return job
    rows = job.maps.slabs
    maps = job.maps._replace(batch=1, channels=job.maps.inner, spatial=(rows, x.length))
    return job._replace(maps=maps, axes=(z, Axis(rows, rows), x))


def _plan_slide(job: PoolJob, target: Target) -> Plan:
    job = _stacked(job)
    x = job.axes[2]
    if job.maps.inner > 1:
        return _slide(job, target, target.channel_lanes(job.maps, job.maps.inner), 0)

    # Aligned vectors along a row suit only some widths. Single columns suit all.
    usual = (
        window_axis(x.stride * x.extent, x.taps, x.stride, x.dilation, job.padding_rule, False)
        if job.padding_rule
        else x
    )
    wide = _slide(job, target, target.widest_lanes(job.maps), usual.before)
    narrow = _slide(job, target, 1, 0)
    assert wide.tunable
    lanes = target.knobs(wide.tunable)["lanes"]
    fits = x.length % lanes == x.outputs % lanes == 0 and x.before == usual.before
    chosen, spare = (wide, narrow) if fits else (narrow, wide)
    return chosen._replace(spares=(spare.launches[0].program,))


def _slide(job: PoolJob, target: Target, widest: int, padding: int) -> Plan:
    z, y, x = job.axes
    along_width, reused = job.maps.inner == 1, _reused_rows(y)
    words = y.taps * (2 if job.index_scope or job.mode == "lp" else 1)
    lanes = min(widest, floor_power_of_two(_REGISTERS // words))
    if along_width:
        lanes = min(lanes, floor_power_of_two(32 // x.stride))
    overlaps = x.dilation == 1 and x.taps > x.stride and not along_width
    loaded_bytes = lanes * job.maps.itemsize * x.stride * (y.taps - reused)
    tunable = Tunable(
        _key(job, "slide-rows" if along_width else "slide", widest),
        {
            "lanes": options(lanes, 2, 4, 8, 16, most=widest),
            "columns": options(2 if overlaps and 2 * lanes * words <= _REGISTERS else 1, 1, 2, 4),
            "rows": options(
                floor_power_of_two(32 // loaded_bytes),
                1,
                2,
                4,
                8,
                most=max(16 // y.taps, 4 if y.taps <= 9 else 1, 8 * (y.taps <= 3)),
            ),
            "band": options(16 if reused else 1, 1, 4, 8, 16, 32, 64),
            "group": target.group_sizes(128),
        },
    )
    knobs = target.knobs(tunable)
    tiles, vectors = _tiles_and_vectors(job, knobs)
    strips = job.maps.slabs * z.outputs * tiles * vectors
    # Long bands reuse more rows, but a small job needs every work-item that it can get.
    bands = max(ceil_div(y.outputs, knobs["band"]), ceil_div(target.saturating_items, strips))
    rows = ceil_div(ceil_div(y.outputs, bands), knobs["rows"]) * knobs["rows"]
    program = _program(job, target, "slide", knobs, LEAD=-padding % knobs["lanes"])
    return Plan((_launch(job, program, knobs, strips * ceil_div(y.outputs, rows), rows),), tunable=tunable)


def _plan_sweep(job: PoolJob, target: Target) -> Plan:
    job = _stacked(job)
    z, y, _ = job.axes
    maps, reused = job.maps, _reused_rows(y)
    widest = target.widest_lanes(maps) if maps.inner == 1 else target.channel_lanes(maps, maps.inner)
    tunable = Tunable(
        _key(job, "sweep-rows" if maps.inner == 1 else "sweep", widest),
        {
            "lanes": options(widest, 8, most=widest),
            "columns": options(1, 2, 4),
            "rows": options(1, 2, 4),
            "strip": options(_STRIP_BYTES, 1 << 14, 1 << 16, 1 << 18),
        },
    )
    knobs = target.knobs(tunable)
    strip = max(knobs["strip"] // (max(reused, 1) * knobs["columns"] * knobs["lanes"] * 4), 1)
    tiles, vectors = _tiles_and_vectors(job, knobs)
    strips, lines = ceil_div(tiles * vectors, strip), maps.slabs * z.outputs * y.outputs
    threads = min(target.saturating_items * 2, ceil_div(job.work, 4 * _WORTH_A_THREAD))
    rows = max(ceil_div(lines * strips, threads), 2 * reused)
    rows = min(rows - rows % y.outputs if rows > y.outputs else rows, lines)
    program = _program(job, target, "sweep", knobs, LEAD=0, STRIP=strip)
    return Plan((_launch(job, program, knobs, strips * ceil_div(lines, rows), rows),), tunable=tunable)
