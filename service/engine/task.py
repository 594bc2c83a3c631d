"""A validated request on its way to a device."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from poolhouse.memory import Bytes
from poolhouse.schemas import Request

from ..jobs import Job
from ..jobs.specs import Spec
from ..planning.parts import Plan
from .residents import Stored


class Abandoned(Exception):
    """The caller has gone, so the work is dropped."""


@dataclass(slots=True)
class Task:
    request: Request
    owner: str
    inputs: list[tuple[Spec, Bytes | Stored]]  # holding a Stored keeps it alive through a delete
    job: Job | None  # None only stores its input
    outputs: dict[str, Spec]
    work: int = 0
    is_abandoned: Callable[[], bool] = bool
    plan: Plan | None = None
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def output_bytes(self) -> int:
        return sum([spec.nbytes for spec in self.outputs.values()])

    @property
    def is_large(self) -> bool:
        return self.work >= 10**7

    def stop_if_abandoned(self) -> None:
        if self.is_abandoned():
            raise Abandoned
