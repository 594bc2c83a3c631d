"""Compiles programs to binaries in child processes, which start when needed and leave when idle."""

import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path

from ..launches import Program

SELF_TEST = Program(("self_test",))
_SCRIPT = Path(__file__).with_name("compiler_process.py")
_PATIENCE = 120  # seconds


class CompileError(Exception):
    """The compiler refused, crashed or hung."""


class _Child:
    def __init__(self, address: tuple[int, int], scratch: Path) -> None:
        self._folder = tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True)
        self._channel, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", _SCRIPT, str(theirs.fileno()), *map(str, address)],
                env=os.environ | {"POCL_CACHE_DIR": self._folder.name, "PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C must not end a compile that a draining request waits for
            )

    def build(self, program: Program) -> bytes | str:
        """The binary, or the compiler's complaint."""
        with suppress(EOFError, OSError):
            self._channel.send((program.source, program.options, program == SELF_TEST))
            if self._channel.poll(_PATIENCE):
                return self._channel.recv()  # type: ignore[no-any-return]
        self.close()
        raise CompileError(f"the driver crashed or hung (exit status {self._process.returncode})")

    def close(self) -> None:
        self._channel.close()
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()


class Compiler:
    def __init__(self, address: tuple[int, int], scratch: Path) -> None:
        self._address, self._scratch = address, scratch
        self._idle: list[_Child] = []
        self._cores = threading.Semaphore(min(max((os.cpu_count() or 1) // 4, 1), 4))

    def build(self, program: Program) -> bytes:
        with self._cores:
            with suppress(IndexError, CompileError):  # there may be no child, or it may have left
                outcome = self._build_on(self._idle.pop(), program)
                if isinstance(outcome, bytes):
                    return outcome
                self.close()  # its context may be what is broken
            outcome = self._build_on(_Child(self._address, self._scratch), program)
        if isinstance(outcome, str):
            raise CompileError(outcome)
        return outcome

    def _build_on(self, child: _Child, program: Program) -> bytes | str:
        outcome = child.build(program)
        self._idle.append(child)
        return outcome

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
