"""Finds the fastest knobs for a workload by measuring them, one knob at a time."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from poolhouse.errors import ServerError

from .local import Local
from .planning.parts import Knobs, Target, Tunable
from .tuning_file import Winners
from .workloads import Workload

_ROUNDS, _RUNS = 3, 7
_WORTH_SWITCHING = 0.98  # any smaller gain is noise


def use_knobs(pool: Local, winners: Winners) -> None:
    for member in pool.engine.fleet.members:
        member.target = Target(member.target.device, winners)


def tune(pool: Local, workload: Workload, winners: Winners) -> tuple[float, float] | None:
    """Adds to `winners`, and returns the seconds before and after. None if there is nothing to choose."""
    with ExitStack() as held:
        tensors: dict[str, Any] = workload.tensors(pool)
        tensors |= {name: held.enter_context(pool.put(tensors[name])) for name in tensors.keys() - {"boxes"}}

        def run(trial: Winners) -> float:
            use_knobs(pool, winners | trial)
            try:
                kept = getattr(pool, workload.operator)(
                    **tensors, **workload.arguments, layout=workload.layout, keep=True
                )
            except ServerError:  # a tile too large for this compiler
                return float("inf")
            for resident in kept if isinstance(kept, tuple) else [kept]:
                pool.delete(resident)
            return pool.last_seconds.get("kernel", 0)

        for _ in range(2):  # a resident map's first query may take another walk than the rest
            run({})
        if not (pool.last_plan and (tunable := pool.last_plan.tunable)):
            return None

        def race(entrants: list[Knobs]) -> list[float]:
            laps = [[run({tunable.key: dict(knobs)}) for knobs in entrants] for _ in range(_RUNS)]
            return [statistics.median(times) for times in zip(*laps, strict=True)]

        best = start = tunable.among(winners.get(tunable.key, {}))
        for _ in range(_ROUNDS):
            before = best
            for name in tunable.options:
                entrants = [best, *_neighbours(tunable, best, name)]
                times = race(entrants)
                if min(times) < times[0] * _WORTH_SWITCHING:
                    best = entrants[times.index(min(times))]
            if best == before:
                break
        winners[tunable.key] = dict(best)
        first, last = race([start, best])
        return first, last


def _neighbours(tunable: Tunable, knobs: Knobs, name: str) -> Iterator[Knobs]:
    return ({**knobs, name: option} for option in tunable.options[name] if option != knobs[name])
