"""The servers that the parts share. Each starts when it is first needed."""

import os
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import torch

import poolhouse
from poolhouse_service import Local
from tests.servers import Server, running_server

from . import callers, peers

Connect = Callable[[], AbstractContextManager[callers.Caller]]


class Stage(ExitStack):
    def __init__(self, triton_python: str | None) -> None:
        super().__init__()
        self._triton_python = triton_python

    @cached_property
    def server(self) -> Server:
        return self.enter_context(running_server())

    @cached_property
    def unix_server(self) -> Server:
        folder = self.enter_context(tempfile.TemporaryDirectory())
        return self.enter_context(running_server(unix_socket=f"{folder}/socket"))

    @cached_property
    def client(self) -> poolhouse.Client:
        return self.enter_context(poolhouse.Client(self.server.url))

    @cached_property
    def local(self) -> Local:
        return self.enter_context(Local())

    @cached_property
    def raw_port(self) -> int:
        return self.enter_context(peers.raw())

    @cached_property
    def absent(self) -> dict[str, str]:
        """The peers that cannot run, and why."""
        absent = {} if find_spec("mosec") else {"mosec": "it is not installed"}
        if not self._triton_python:
            absent["Triton"] = "no --triton-python was given"
        elif not find_spec("tritonclient"):
            absent["Triton"] = "tritonclient is not installed"
        return absent

    @cached_property
    def peers(self) -> dict[str, Connect]:
        running: dict[str, Connect] = {}
        if "mosec" not in self.absent:
            running["mosec"] = partial(callers.mosec, self.enter_context(peers.mosec()))
        if self._triton_python and "Triton" not in self.absent:
            running["Triton"] = partial(callers.triton, self.enter_context(peers.triton(self._triton_python)))
        return running

    def description(self) -> dict[str, Any]:
        return {
            "device": next(device["name"] for device in self.local.devices() if device["used"]),
            "peer_device": torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU",
            "cores": os.cpu_count(),
            "torch": str(torch.__version__),
            "absent": self.absent,
        }
