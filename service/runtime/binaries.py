"""Compiled programs on disk, so that they survive a restart. The least recently used go first."""

import hashlib
import logging
import tempfile
from contextlib import suppress
from pathlib import Path

log = logging.getLogger("poolhouse")
_CHECKSUM_BYTES = 32


class Binaries:
    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder, self._most_bytes = folder, most_bytes

    def get(self, key: str) -> bytes | None:
        with suppress(OSError):
            stored = (self._folder / key).read_bytes()
            binary = stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(binary).digest() == stored[:_CHECKSUM_BYTES]:  # drivers crash on a damaged one
                (self._folder / key).touch()
                return binary
        return None

    def put(self, key: str, binary: bytes) -> None:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(hashlib.sha256(binary).digest() + binary)
            Path(file.name).replace(self._folder / key)
            with suppress(FileNotFoundError):  # another process is pruning too
                self._prune()
        except OSError as error:
            log.warning("cannot keep a compiled program: %s", error)

    def _prune(self) -> None:
        files = sorted(((file.stat(), file) for file in self._folder.iterdir()), key=lambda entry: entry[0].st_mtime)
        excess = sum(status.st_size for status, _ in files) - self._most_bytes
        for status, file in files:
            if excess <= 0:
                return
            file.unlink()
            excess -= status.st_size
