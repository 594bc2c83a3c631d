"""A folder for each process's driver files, removed at exit or, after a crash, by the next process."""

import atexit
import fcntl
import os
import shutil
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def scratch_folder(cache_dir: Path) -> Path:
    parent = cache_dir / "scratch"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for other in parent.iterdir():
        with suppress(OSError):
            _remove_if_abandoned(other)
    folder, creator = Path(tempfile.mkdtemp(dir=parent)), os.getpid()
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)  # held until this process ends

    @atexit.register
    def remove() -> None:
        if os.getpid() == creator:
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def _remove_if_abandoned(folder: Path) -> None:
    if time.time() - folder.stat().st_mtime < 5:  # its owner may be about to lock it
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
    finally:
        os.close(descriptor)
