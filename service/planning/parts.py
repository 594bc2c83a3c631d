"""What the planners share: the plan, tuning knobs, and the arguments that several kernels take."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from poolhouse.memory import Bytes

from ..jobs import PoolJob
from ..jobs.geometry import ceil_div
from ..jobs.specs import Maps, Quantization
from ..launches import DeviceInfo, Launch, Program
from .structs import pack

CPU_LANES = 16
GPU_VECTOR_BYTES = 16
LARGEST_FAST_WALK = 2**31 - 2**26  # fast walks count in 32 bits, with room for tiles that overhang
_CACHE_LINE, _WORTH_STREAMING = 64, 8 << 20  # bytes

Knobs: TypeAlias = Mapping[str, int]


class Tunable(NamedTuple):
    """Choices that change a walk's speed but never its bits. The first option of each is its default."""

    key: str
    options: Mapping[str, tuple[int, ...]]

    def among(self, wanted: Knobs) -> Knobs:
        return {name: wanted[name] if wanted.get(name) in some else some[0] for name, some in self.options.items()}


@dataclass(frozen=True, eq=False)
class Target:
    """A device, and what tuning has found to be fastest on it."""

    device: DeviceInfo
    tuned: Mapping[str, Knobs] = field(default_factory=dict)

    def knobs(self, tunable: Tunable) -> Knobs:
        return tunable.among(self.tuned.get(tunable.key, {}))

    def group_sizes(self, default: int) -> tuple[int, ...]:
        if not self.device.is_gpu:
            return (1,)
        return options(
            min(default, floor_power_of_two(self.device.largest_group)), 64, 128, 256, most=self.device.largest_group
        )

    @property
    def saturating_items(self) -> int:
        """How many work-items keep the whole device busy."""
        return self.device.compute_units * (1024 if self.device.is_gpu else 8)

    def widest_lanes(self, maps: Maps) -> int:
        return GPU_VECTOR_BYTES // maps.itemsize if self.device.is_gpu else CPU_LANES

    def channel_lanes(self, maps: Maps, channels: int) -> int:
        """A GPU's vectors must be aligned. A CPU's only have to fit."""
        return min(
            self.widest_lanes(maps), channels & -channels if self.device.is_gpu else floor_power_of_two(channels)
        )

    def streams(self, output_bytes: int, row_bytes: int) -> bool:
        """Whether to write past a CPU's caches. That is far slower unless it fills whole lines."""
        return not self.device.is_gpu and output_bytes >= _WORTH_STREAMING and row_bytes % _CACHE_LINE == 0

    def repays_turning(self, maps: Maps, outputs: int) -> bool:
        """For one region query. A GPU gains less, and could turn millions of elements while a kernel starts."""
        return 6 * outputs > maps.size + (4 << 20) if self.device.is_gpu else 64 * outputs > maps.size

    def program(self, files: str, dtype: str, *flags: str, **defines: int | str) -> Program:
        """Every define is a number or a name of ours, so no text from a request reaches the compiler."""
        values = {"ALIGNED": self.device.is_gpu} | defines
        words = [
            f"TYPE_{dtype}",
            *flags,
            *(f"{name}={int(v) if isinstance(v, int) else v}" for name, v in values.items()),
        ]
        return Program(("vectors", "elements", *files.split()), " ".join(f"-D{word}" for word in words))


class Plan(NamedTuple):
    """Launches name buffers: "input0" and so on, the job's outputs, `scratch` and `uploads`."""

    launches: tuple[Launch, ...]
    spares: tuple[Program, ...] = ()  # for other image sizes: compiled now, so that those never wait
    scratch: Mapping[str, int] = {}
    uploads: Mapping[str, Bytes] = {}
    tunable: Tunable | None = None
    otherwise: "Plan | None" = None  # to run if the "faults" buffer comes back non-zero

    @property
    def programs(self) -> list[Program]:
        return [*(launch.program for launch in self.launches), *self.spares]

    def beside(self, other: "Plan") -> "Plan":
        """This plan, for an image size that does not suit the other."""
        return self._replace(spares=(*self.spares, *other.programs))


def turned_copy(index: int) -> str:
    return f"input{index} channels-last"


def floor_power_of_two(number: int) -> int:
    return 1 << max(number.bit_length() - 1, 0)


def options(default: int, *others: int, most: int = 2**31) -> tuple[int, ...]:
    return tuple(dict.fromkeys([min(default, most), *(other for other in others if other <= most)]))


def launch_items(program: Program, kernel: str, items: int, group: int, *arguments: str | bytes) -> Launch:
    return Launch(program, kernel, ceil_div(items, group), group, arguments)


def reduction_program(job: PoolJob, target: Target, walk: str, **defines: int) -> Program:
    flags = [f"REDUCE_{job.reduction}"]
    if job.mode == "lp":
        defines["POWER"] = job.whole_power
        if job.power < 1 and target.device.has_double:  # the root magnifies the sum's error by 1 / p
            flags.append("DOUBLE_ARITHMETIC")
    defines |= {"REQUANTIZE": job.quantization.changes, "ACL_ROUNDING": job.acl_rounding}
    return target.program(f"reductions scopes results {walk}", job.maps.dtype, *flags, **defines)


def rules(quantization: Quantization, power: float = 0) -> bytes:
    # Past these bounds results no longer change, and float32 would overflow.
    multiplier, power = min(quantization.multiplier, 1e20), min(max(power, 1e-30), 1e30)
    fields = quantization._asdict() | {"multiplier": multiplier}
    return pack("rules", **fields, power=power, power_rest=power - float(np.float32(power)))


def numbering(maps: Maps, scope: str | None) -> bytes:
    if scope in (None, "plane"):
        return pack("scope", position_step=1, channel_step=0, slab_step=0, slabs=1)
    slabs = maps.slabs if scope == "tensor" else maps.slabs // maps.batch
    step = maps.plane * maps.inner if slabs > 1 else 0
    return pack("scope", position_step=maps.inner, channel_step=maps.channels_last, slab_step=step, slabs=slabs)


def reduction_structs(job: PoolJob) -> tuple[bytes, bytes]:
    """The last two arguments of every pooling kernel."""
    return rules(job.quantization, job.power), numbering(job.maps, job.index_scope)


def counted_range(job: PoolJob, index: int) -> dict[str, int]:
    axis = job.axes[index]
    before, after = (axis.before, axis.after) if job.counts_padding else (0, 0)
    return {"counted_from": -before, "counted_to": axis.length + after}
