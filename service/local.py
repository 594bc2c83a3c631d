"""The service in-process."""

from typing import Any

from pydantic import ValidationError

from poolhouse.operators import BlockingOperators
from poolhouse.schemas import Reply, Request, refusal_for
from poolhouse.tensor_schema import Tensor

from .engine import Engine
from .planning.parts import Plan
from .settings import DeviceSettings

_OWNER = ""


class InProcess:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.last_seconds: dict[str, float] = {}
        self.last_plan: Plan | None = None

    def submit(self, request: Request) -> Reply:
        task = self.engine.prepare(request, _OWNER)
        reply = self.engine.run(task)
        self.last_seconds, self.last_plan = task.seconds, task.plan
        return reply

    def get(self, resident_id: str) -> Tensor:
        return self.engine.get(self.engine.residents.use(resident_id, _OWNER))

    def delete(self, resident_id: str) -> None:
        self.engine.residents.delete(resident_id, _OWNER)

    def devices(self) -> list[dict[str, Any]]:
        return self.engine.fleet.describe()

    def close(self) -> None:
        self.engine.close()


class Local(BlockingOperators):
    """`Client`'s methods on this machine's devices, with no HTTP and no limits but theirs.

    Calls return once the device has finished. Keyword arguments override the POOLHOUSE_* settings
    of the same name, such as `device="cpu"`.
    """

    _backend: InProcess

    def __init__(self, **settings: Any) -> None:
        try:
            checked = DeviceSettings(**settings)
        except ValidationError as error:
            raise refusal_for(error) from None
        self._backend = InProcess(Engine(checked))

    @property
    def engine(self) -> Engine:
        return self._backend.engine

    @property
    def last_plan(self) -> Plan | None:
        """The kernels that the latest call ran."""
        return self._backend.last_plan

    @property
    def last_seconds(self) -> dict[str, float]:
        """What the latest call spent on compile, upload, kernel and download."""
        return dict(self._backend.last_seconds)
