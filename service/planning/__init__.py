"""Planning: a pure function from a job and a device's description to kernel launches."""

from collections.abc import Collection
from functools import lru_cache

from poolhouse.errors import InvalidRequest

from ..jobs import Job, PoolJob, RegionJob, UnpoolJob
from ..jobs.pooling import LONGEST_SHORT_SUM
from .cells import plan_cells
from .parts import LARGEST_FAST_WALK, Plan, Target
from .planes import plan_planes, suits_planes
from .regions import plan_regions
from .unpooling import plan_unpooling
from .windows import plan_windows


def plan(job: Job, target: Target, *, turned: Collection[int] = (), revisited: Collection[int] = ()) -> Plan:
    """`turned` are the inputs that have a channels-last copy, and `revisited` those that would keep and reuse one."""
    if job.output.dtype == "float64" and not target.device.has_double:
        raise InvalidRequest(f"{target.device.name} has no float64: convert to float32", field="input")
    if not job.output.size:
        return Plan(())
    if isinstance(job, RegionJob):
        return plan_regions(job, target, turned, revisited)
    return _plan_by_shape(job, target)


@lru_cache(maxsize=1024)
def _plan_by_shape(job: PoolJob | UnpoolJob, target: Target) -> Plan:
    if isinstance(job, UnpoolJob):
        return plan_unpooling(job, target)
    if fixed := plan_windows(job, target):
        return fixed
    general = plan_cells(job, target)
    if not job.is_global or job.maps.size >= LARGEST_FAST_WALK or job.divisor > max(job.maps.plane, LONGEST_SHORT_SUM):
        return general
    tiny = plan_planes(job, target)
    return tiny.beside(general) if suits_planes(job, target) else general.beside(tiny)
