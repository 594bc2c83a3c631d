"""The tuning file: the fastest knobs found, by device, driver and kernel source."""

import logging
import tempfile
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import BaseModel, ValidationError

from .launches import DeviceInfo, digest, kernel_sources

log = logging.getLogger("poolhouse")

Winners: TypeAlias = dict[str, dict[str, int]]


class _Entry(BaseModel):
    kernels: str
    winners: Winners


class _Contents(BaseModel):
    version: Literal[1]
    devices: dict[str, _Entry]


def _kernels_digest() -> str:
    return digest(*kernel_sources().values())


def _read(path: Path) -> _Contents | None:
    """None if the file is there but cannot be used."""
    try:
        return _Contents.model_validate_json(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return _Contents(version=1, devices={})
    except (OSError, UnicodeError, ValidationError) as error:
        reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        log.warning("ignoring the tuning file %s, which is damaged or of another version: %s", path, reason)
        return None


def load(path: Path, device: DeviceInfo) -> Winners:
    contents = _read(path)
    if not (contents and contents.devices):
        return {}
    entry = contents.devices.get(device.identity)
    if entry and entry.kernels == _kernels_digest():
        return entry.winners
    log.warning("ignoring the tuning file %s for %s: it is for another device, driver or release", path, device.name)
    return {}


def save(path: Path, device: DeviceInfo, winners: Winners) -> None:
    """Keeps other devices' entries. A file that cannot be read is set aside, not overwritten."""
    contents = _read(path)
    if contents is None:
        path.replace(path.with_name(f"{path.name}.unreadable"))
        contents = _Contents(version=1, devices={})
    contents.devices[device.identity] = _Entry(kernels=_kernels_digest(), winners=winners)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(contents.model_dump_json(indent=1))
    Path(file.name).chmod(0o644)  # the service often runs as another user
    Path(file.name).replace(path)
