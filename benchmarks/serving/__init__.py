"""What a call costs beyond its kernel: the wire, the server and the client, beside other model servers."""

from collections.abc import Callable, Sequence
from typing import Any

from tqdm import tqdm

from . import load, memory, operators, resident, round_trips
from .stage import Stage
from .tables import report

__all__ = ["PARTS", "report", "run"]

PARTS: dict[str, Callable[[Stage], Any]] = {
    "round_trips": round_trips.by_size,
    "one_http_client": round_trips.with_one_http_client,
    "new_sizes": round_trips.on_new_sizes,
    "load": load.measure,
    "resident_boxes": resident.boxes,
    "host_time": resident.host_time,
    "operators": operators.measure,
    "memory": memory.measure,
}


def run(*, triton_python: str | None, only: Sequence[str] | None = None) -> dict[str, Any]:
    """Times are in seconds. `triton_python` is an interpreter that has nvidia-pytriton."""
    results: dict[str, Any] = {}
    with Stage(triton_python) as stage:
        for part in (progress := tqdm(only or PARTS, unit="part")):
            progress.set_description(f"serving: {part}")
            results[part] = PARTS[part](stage)
        return {"setting": stage.description(), **results}
