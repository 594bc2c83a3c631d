"""What planning hands to the runtime. Planning knows no OpenCL, and the runtime no pooling."""

import hashlib
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple


class DeviceInfo(NamedTuple):
    name: str
    platform: str
    driver: str
    kind: Literal["gpu", "cpu"]
    compute_units: int
    memory: int
    largest_buffer: int
    local_memory: int
    largest_group: int
    has_double: bool

    @property
    def is_gpu(self) -> bool:
        return self.kind == "gpu"

    @property
    def identity(self) -> str:
        return f"{self.name} | {self.platform} | {self.driver}"


@cache
def kernel_sources() -> dict[str, str]:
    folder = files(__package__) / "kernels"
    found = sorted((file for file in folder.iterdir() if file.name.endswith(".cl")), key=lambda file: file.name)
    return {file.name.removesuffix(".cl"): file.read_text("utf-8") for file in found}


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


class Program(NamedTuple):
    files: tuple[str, ...]
    options: str = ""

    @property
    def source(self) -> str:
        return "\n".join(f'#line 1 "{name}.cl"\n{kernel_sources()[name]}' for name in self.files)


class LocalMemory(NamedTuple):
    size: int


class Launch(NamedTuple):
    """An argument is the name of a buffer (null if there is none), a packed struct, or local memory."""

    program: Program
    kernel: str
    groups: int
    group_size: int
    arguments: tuple[str | bytes | LocalMemory, ...]
