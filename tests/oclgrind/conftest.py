"""Makes Oclgrind, a simulator that checks every access, the only OpenCL driver of this process."""

import os
from pathlib import Path

import pyopencl as cl
import pytest

from poolhouse_service.runtime.device import Buffer
from tests.kernels.forcing import posing_as

DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


@pytest.fixture(scope="session", autouse=True)
def driver(tmp_path_factory):
    assert DRIVER.exists(), "install Oclgrind: sudo apt-get install -y oclgrind"
    folder = tmp_path_factory.mktemp("oclgrind")
    (folder / "oclgrind.icd").write_text(str(DRIVER))
    os.environ |= {"OCL_ICD_VENDORS": str(folder), "OCLGRIND_DATA_RACES": "1", "POOLHOUSE_CACHE_DIR": str(folder)}


@pytest.fixture(scope="session", params=["cpu", "gpu"])
def simulator(request):
    with posing_as(request.param, name="Oclgrind") as local:
        device = local.engine.fleet.members[0].device
        # Reused buffers are rounded up, which would hide a small overrun.
        device.allocate = lambda size: Buffer(cl.Buffer(device._context, cl.mem_flags.READ_WRITE, max(size, 1)), size)
        yield local
