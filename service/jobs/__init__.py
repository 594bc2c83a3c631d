"""Validation: how a request's fields fit together, and what comes out. It needs no device."""

import threading
from collections.abc import Hashable, Sequence
from typing import TypeAlias

from cachetools import FIFOCache, cached

from poolhouse.memory import Bytes
from poolhouse.schemas import TENSOR_FIELDS, PoolRequest, RegionRequest, Request, UnpoolRequest

from .pooling import PoolJob, pool_job
from .regions import RegionJob, region_job
from .specs import Spec
from .unpooling import UnpoolJob, unpool_job

__all__ = ["Job", "PoolJob", "RegionJob", "UnpoolJob", "job_for"]

Job: TypeAlias = PoolJob | UnpoolJob | RegionJob


def job_for(request: Request, specs: Sequence[Spec], boxes: Bytes | None) -> Job:
    """`specs` describes `request.tensors()`. `boxes` is their data, which a dry run may lack."""
    if isinstance(request, RegionRequest):
        return region_job(request, specs[:-1], specs[-1], boxes)
    return _job_by_shape(request, specs)


def _without_contents(request: Request, specs: Sequence[Spec]) -> Hashable:
    return *specs, *[value for name, value in vars(request).items() if name not in TENSOR_FIELDS]


@cached(FIFOCache(1024), key=_without_contents, lock=threading.Lock())
def _job_by_shape(request: Request, specs: Sequence[Spec]) -> Job:
    if isinstance(request, PoolRequest):
        return pool_job(request, *specs)
    assert isinstance(request, UnpoolRequest)
    return unpool_job(request, *specs)
