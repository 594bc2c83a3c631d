"""The OpenCL runtime: contexts, queues, buffers and programs. It knows nothing about pooling."""

import os
import sys

# Drivers read these as they load. Programs are cached by `binaries`, within a limit that the
# drivers' own caches lack, and PoCL must not compile again at launch, where it would stall others.
os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
os.environ.setdefault("POCL_KERNEL_CACHE", "0")
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
# Unpinned, PoCL's threads often wake on one core. It would pin them outside a narrower CPU mask, though.
if sys.platform == "linux" and len(os.sched_getaffinity(0)) == os.cpu_count():
    os.environ.setdefault("POCL_AFFINITY", "1")
