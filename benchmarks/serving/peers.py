"""Starts the servers in programs/, each as a process of its own on loopback."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import httpx

from tests.servers import accepts_connections, free_port, wait_until

_PROGRAMS = Path(__file__).parent / "programs"


def raw() -> AbstractContextManager[int]:
    return _running(sys.executable, "raw_server.py", _listens)


def mosec() -> AbstractContextManager[int]:
    return _running(sys.executable, "mosec_server.py", _listens)


def triton(python: str) -> AbstractContextManager[int]:
    def is_ready(port: int) -> bool:
        url = f"http://127.0.0.1:{port}/v2/models/max_pool/ready"
        return _listens(port) and httpx.get(url, trust_env=False).is_success

    ask = "import sysconfig; print(sysconfig.get_config_var('LIBDIR'))"
    libpython_folder = subprocess.check_output([python, "-c", ask], text=True).strip()
    libraries = os.pathsep.join(filter(None, [libpython_folder, os.environ.get("LD_LIBRARY_PATH")]))
    return _running(python, "triton_server.py", is_ready, sys.path, {"LD_LIBRARY_PATH": libraries, "PYTHONPATH": ""})


def _listens(port: int) -> bool:
    return accepts_connections(("127.0.0.1", port))


@contextmanager
def _running(
    python: str,
    program: str,
    is_ready: Callable[[int], bool],
    arguments: Sequence[str] = (),
    variables: Mapping[str, str] | None = None,
) -> Iterator[int]:
    port = free_port()
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            [python, _PROGRAMS / program, str(port), *arguments],
            env={**os.environ, **(variables or {})},
            stdout=log,
            stderr=log,
            start_new_session=True,  # so that its workers end with it
        )
        try:
            wait_until(lambda: process.poll() is not None or is_ready(port), 120)
            if process.poll() is not None:
                raise RuntimeError(f"{program} did not start:\n{Path(log.name).read_text()[-3000:]}")
            yield port
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
