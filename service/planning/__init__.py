"""Planning: a pure function from a job and a device's description to kernel launches."""

from collections.abc import Collection
from functools import lru_cache

from poolhouse.errors import InvalidRequest

from ..jobs import Job, PoolJob, RegionJob, UnpoolJob
from .cells import plan_cells
from .parts import Plan, Target
from .regions import plan_regions
from .unpooling import plan_unpooling
from .windows import plan_windows


def plan(job: Job, target: Target, *, turned: Collection[int] = (), lasting: Collection[int] = ()) -> Plan:
    """`turned` are the inputs that have a channels-last copy, and `lasting` those that may keep one."""
    if job.output.dtype == "float64" and not target.device.has_double:
        raise InvalidRequest(f"{target.device.name} has no float64: convert to float32", field="input")
    if not job.output.size:
        return Plan(())
    if isinstance(job, RegionJob):
        return plan_regions(job, target, turned, lasting)
    return _plan_by_shape(job, target)


@lru_cache(maxsize=1024)
def _plan_by_shape(job: PoolJob | UnpoolJob, target: Target) -> Plan:
    if isinstance(job, UnpoolJob):
        return plan_unpooling(job, target)
    return plan_windows(job, target) or plan_cells(job, target)
