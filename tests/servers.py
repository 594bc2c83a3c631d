"""Real server processes on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Server:
    url: str
    port: int
    process: subprocess.Popen
    log_file: Path

    @property
    def log(self):
        return self.log_file.read_text()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def accepts_connections(address):
    family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
    with suppress(OSError), socket.socket(family) as probe:
        probe.connect(address)
        return True
    return False


@contextmanager
def running_server(*, port=None, module="poolhouse_service", env=None, **settings):
    """`settings` become POOLHOUSE_* variables. `module` may wrap the command, to inject faults."""
    port = port or free_port()
    variables = {f"POOLHOUSE_{name.upper()}": str(value) for name, value in (settings | {"port": port}).items()}
    unix_socket = settings.get("unix_socket")
    url = f"unix://{unix_socket}" if unix_socket else f"http{'s' * ('tls_cert' in settings)}://127.0.0.1:{port}"
    with tempfile.NamedTemporaryFile("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", module, "serve"],
            env=os.environ | variables | (env or {}),
            cwd=Path(__file__).parent.parent,
            stdout=log,
            stderr=log,
        )
        server = Server(url, port, process, Path(log.name))
        try:
            address = str(unix_socket) if unix_socket else ("127.0.0.1", port)
            wait_until(lambda: process.poll() is not None or accepts_connections(address))
            assert process.poll() is None, server.log
            yield server
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()
