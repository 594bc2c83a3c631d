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
    options,
    reduction_program,
    reduction_structs,
)
from .structs import pack

_REGISTERS = 96  # for one work-item's partials on a GPU
_STRIP_BYTES = 1 << 15
_WORTH_A_THREAD = 1 << 14  # elements


def plan_windows(job: PoolJob, target: Target) -> Plan | None:
    """None if only the general walk can take the job."""
    if not job.has_small_window or max(job.maps.size, job.output.size) >= LARGEST_FAST_WALK:
        return None
    return _plan_slide(job, target) if target.device.is_gpu else _plan_sweep(job, target)


def _reused_rows(y: Axis) -> int:
    return max(y.taps - y.stride, 0) if y.dilation == 1 else 0


def _key(job: PoolJob, walk: str, lanes: int) -> str:
    window = " ".join(f"{axis.taps}/{axis.stride}/{axis.dilation}" for axis in job.axes)
    return f"{walk} {job.maps.dtype}x{lanes} {job.reduction} {window}"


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
        DIVISOR=job.divisor if job.mode in ("avg", "l2") else 1,
        **defines,
    )


def _tiles_and_vectors(job: PoolJob, knobs: Knobs) -> tuple[int, int]:
    step = knobs["lanes"] if job.maps.inner == 1 else 1
    return ceil_div(job.axes[2].outputs, step * knobs["columns"]), ceil_div(job.maps.inner, knobs["lanes"])


def _launch(job: PoolJob, target: Target, program: Program, knobs: Knobs, items: int, rows: int) -> Launch:
    tiles, vectors = _tiles_and_vectors(job, knobs)
    extents = {
        name: {"length": axis.length, "outputs": axis.outputs, "padding": axis.before} | counted_range(job, i)
        for i, (name, axis) in enumerate(zip("zyx", job.axes, strict=True))
    }
    maps, row = job.maps, job.maps.inner if job.maps.inner > 1 else job.axes[2].outputs
    geometry = pack(
        "windows",
        size=maps.size,
        slabs=maps.slabs,
        channels=maps.inner,
        vectors=vectors,
        tiles=tiles,
        rows=rows,
        bands=ceil_div(job.axes[1].outputs, rows),
        depths=job.axes[0].outputs,
        streams=target.streams(job.output.nbytes, row * maps.itemsize),
        **extents,
    )
    arguments = geometry, *reduction_structs(job)
    return launch_items(
        program, program.files[-1], items, knobs.get("group", 1), "input0", "output", "indices", *arguments
    )


def _stacked(job: PoolJob) -> PoolJob:
    """Sequences as the rows of one image, so that a work-item can take several."""
    z, y, x = job.axes
    if (z, y) != (Axis(), Axis()) or job.index_scope:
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
    return wide.beside(narrow) if fits else narrow.beside(wide)


def _slide_choices(job: PoolJob, target: Target, widest: int) -> Tunable:
    """The defaults are what measured best on NVIDIA's Hopper."""
    _, y, x = job.axes
    along_width, reused, itemsize = job.maps.inner == 1, _reused_rows(y), job.maps.itemsize
    words = y.taps * (2 if job.index_scope or job.mode == "lp" else 1)  # in each lane
    lanes = min(widest, max(8 // itemsize, 4) if reused else widest, floor_power_of_two(_REGISTERS // words))
    if along_width:
        lanes = min(lanes, floor_power_of_two(32 // x.stride))
    shares_columns = x.dilation == 1 and x.taps > x.stride and not along_width and 2 * lanes * words <= _REGISTERS
    if reused:
        rows, band = (4, 32 // itemsize * (1 if along_width else 2)) if y.stride == 1 else (2, 16 // itemsize)
        rows = 2 if lanes == 1 else rows
    else:  # enough rows for 32 bytes in flight
        rows, band = floor_power_of_two(32 // (lanes * itemsize * x.stride * y.taps)), 1
    choices = {
        "lanes": options(lanes, 2, 4, 8, 16, most=widest),
        "columns": options(2 if shares_columns else 1, 1, 2, 4),
        "rows": options(rows, 1, 2, 4, 8, most=8 if y.taps <= 3 else 4 if y.taps <= 7 else 2),
        "band": options(max(band, 2 * reused), 1, 4, 8, 16, 32, 64),
        "group": target.group_sizes(128),
    }
    return Tunable(_key(job, "slide-rows" if along_width else "slide", widest), choices)


def _slide(job: PoolJob, target: Target, widest: int, padding: int) -> Plan:
    z, y, _ = job.axes
    tunable = _slide_choices(job, target, widest)
    knobs = target.knobs(tunable)
    tiles, vectors = _tiles_and_vectors(job, knobs)
    strips = job.maps.slabs * z.outputs * tiles * vectors
    # Long bands reuse more rows, but a small job needs every work-item that it can get.
    bands = max(ceil_div(y.outputs, knobs["band"]), ceil_div(target.saturating_items, strips))
    rows = ceil_div(ceil_div(y.outputs, bands), knobs["rows"]) * knobs["rows"]
    program = _program(job, target, "slide", knobs, LEAD=-padding % knobs["lanes"])
    return Plan((_launch(job, target, program, knobs, strips * ceil_div(y.outputs, rows), rows),), tunable=tunable)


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
            "rows": options(4 if reused and y.stride == 1 and y.taps <= 5 else 1, 1, 2, 4),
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
    return Plan((_launch(job, target, program, knobs, strips * ceil_div(lines, rows), rows),), tunable=tunable)
