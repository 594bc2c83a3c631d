"""Runs either kind of device's walks, and any of their variants, on the device at hand."""

import random
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from poolhouse_service import Local
from poolhouse_service.planning.parts import Target
from poolhouse_service.runtime import discovery
from tests.poison import poison_outputs


@contextmanager
def posing_as(kind, name=None):
    """A `Local` that plans for a "cpu" or a "gpu". A CPU or a simulator can pose as either."""
    describe = discovery._describe

    def pose(device):
        info = describe(device)
        return info._replace(kind=kind) if info.kind == "cpu" or "Oclgrind" in info.name else info

    with mock.patch.object(discovery, "_describe", pose):
        local = Local(device=name or kind)
    with local:
        local.engine.fleet.members[1:] = []
        poison_outputs(local)
        yield local


@dataclass(frozen=True, eq=False)
class _Drawn(Target):
    seed: int = 0

    def knobs(self, tunable):
        draw = random.Random(f"{self.seed} {tunable.key}")
        return {name: draw.choice(options) if self.seed else options[0] for name, options in tunable.options.items()}

    def streams(self, output_bytes, row_bytes):
        return bool(self.seed) or super().streams(output_bytes, row_bytes)

    def repays_turning(self, maps, outputs):
        """By a CPU's rule, which small cases can meet."""
        return Target(self.device._replace(kind="cpu")).repays_turning(maps, outputs)


def force_variant(pool, seed):
    """Seed 0 is the defaults. Any other draws every knob, as tuning might, and streams as a large output does."""
    for member in pool.engine.fleet.members:
        member.target = _Drawn(member.target.device, seed=seed)


def kernels_run(pool):
    return [launch.kernel for launch in pool.last_plan.launches]
