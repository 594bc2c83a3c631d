"""Validation: how a request's fields fit together, and what comes out. It needs no device."""

from collections.abc import Sequence
from typing import TypeAlias

from poolhouse.memory import Bytes
from poolhouse.schemas import PoolRequest, RegionRequest, Request, UnpoolRequest

from .pooling import PoolJob, pool_job
from .regions import RegionJob, region_job
from .specs import Spec
from .unpooling import UnpoolJob, unpool_job

__all__ = ["Job", "PoolJob", "RegionJob", "UnpoolJob", "job_for"]

Job: TypeAlias = PoolJob | UnpoolJob | RegionJob


def job_for(request: Request, specs: Sequence[Spec], boxes: Bytes | None) -> Job:
    """`specs` describes `request.tensors()`. `boxes` is their data, which a dry run may lack."""
    if isinstance(request, PoolRequest):
        return pool_job(request, *specs)
    if isinstance(request, UnpoolRequest):
        return unpool_job(request, *specs)
    assert isinstance(request, RegionRequest)
    return region_job(request, specs[:-1], specs[-1], boxes)
