"""Other programs, run to their end or in the background."""

import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.checks import assert_matches, random_tensor
from tests.servers import wait_until

ROOT = Path(__file__).parents[2]


def environment(variables):
    """Without the developer's own settings, which would change what is tested."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("POOLHOUSE_", "PYTHON"))}
    return inherited | {name: str(value) for name, value in (variables or {}).items()}


def attempt(*command, env=None, cwd=ROOT, input=""):
    return subprocess.run(
        command, env=environment(env), cwd=cwd, input=input, capture_output=True, text=True, timeout=900
    )


def run(*command, **options):
    """The output of a command that must succeed."""
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@contextmanager
def background(*command, ready, env=None, cwd=ROOT):
    """Yields the process once `ready()`, and ends it with all its descendants. pytest shows its log on failure."""
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, env=environment(env), cwd=cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until(lambda: process.poll() is not None or ready(), 120)
            assert process.poll() is None, f"{command[0]} stopped"
            yield process
        finally:
            kill(process)
            log.seek(0)
            print(log.read()[-3000:])


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/readyz", trust_env=False).is_success
    return False


def assert_pools(client):
    assert_matches(client, "max_pool", input=random_tensor((1, 3, 8, 8)), kernel_size=2)
