"""The two ways in which a device can let a request down."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyopencl as cl

_OUT_OF_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)


class OutOfMemory(Exception):
    """The device works, but has no room."""


class DeviceFault(Exception):
    """The device cannot be trusted until its context is rebuilt."""


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise (OutOfMemory if error.code in _OUT_OF_MEMORY else DeviceFault)(str(error)) from None
    except MemoryError as error:
        raise OutOfMemory(str(error)) from None
