"""The one path that every operator request takes, whichever protocol it came by."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from starlette.responses import Response

from poolhouse.errors import TooLarge
from poolhouse.memory import Bytes
from poolhouse.schemas import PoolRequest, PutRequest, RegionRequest, Reply, Request, UnpoolRequest

from ..engine import Engine, Task
from ..jobs.specs import Spec
from ..settings import ServerSettings
from .admission import SMALL_BYTES, Admission
from .bodies import Upload
from .exchange import Exchange, Outcome

_QUICK_TO_PARSE = 1 << 14


class Encoding(Protocol):
    def is_text(self, output: str) -> bool:
        """Whether that output goes as JSON numbers."""

    def encode(self, reply: Reply) -> Response: ...


class Dialect(Encoding, Protocol):
    """One request's protocol and format."""

    @property
    def body_limit(self) -> str:
        """The setting that bounds the body."""

    def data_offset(self, head: bytes) -> int | None: ...
    def decode(self, body: Bytes) -> Request: ...


class Pipeline:
    def __init__(self, settings: ServerSettings, engine: Engine, admission: Admission) -> None:
        self._settings, self._engine, self._admission = settings, engine, admission
        # Parsing can take many times a body's size in memory, so few do it at once.
        self._small_parsers = ThreadPoolExecutor(2, thread_name_prefix="poolhouse-parser")
        self._large_parsers = ThreadPoolExecutor(2, thread_name_prefix="poolhouse-parser")
        self._workers = ThreadPoolExecutor(2 * settings.max_requests, thread_name_prefix="poolhouse-worker")

    async def operate(self, exchange: Exchange, dialect: Dialect) -> Response:
        body = await Upload(exchange, self._settings, dialect.body_limit).read(
            self._engine.host_memory, dialect.data_offset
        )
        exchange.connection.listen_for_hang_up()
        task = await self._prepare(exchange, dialect, body)
        request = task.request
        returned = {} if request.dry_run or request.creates_residents else task.outputs
        needed = body.size + (self._reply_bytes(returned, dialect) or task.output_bytes * (not request.dry_run))
        await exchange.timed("queue", exchange.ticket.hold(needed))
        task.is_abandoned, task.seconds = exchange.connection.is_gone, exchange.seconds
        return await self._in_turn(exchange, task.is_large, lambda: dialect.encode(self._engine.run(task)))

    async def download(self, exchange: Exchange, resident_id: str, encoding: Encoding) -> Response:
        stored = self._engine.residents.use(resident_id, exchange.owner)
        size = self._reply_bytes({"tensor": stored.spec}, encoding)
        await exchange.timed("queue", exchange.ticket.hold(size))
        return await self._in_turn(
            exchange, size > SMALL_BYTES, lambda: encoding.encode({"tensor": self._engine.get(stored)})
        )

    async def _prepare(self, exchange: Exchange, dialect: Dialect, body: Bytes) -> Task:
        def parse() -> Task | RegionRequest:
            request = dialect.decode(body)
            exchange.operator = _operator_name(request)
            if isinstance(request, RegionRequest) and request.boxes.id:
                return request  # its boxes are on a device, for which no parser may wait
            return self._engine.prepare(request, exchange.owner)

        if body.size > _QUICK_TO_PARSE:
            parsers = self._large_parsers if body.size > SMALL_BYTES else self._small_parsers
            parsed = await asyncio.get_running_loop().run_in_executor(parsers, parse)
        else:
            parsed = parse()
        if isinstance(parsed, Task):
            return parsed
        return await self._in_turn(exchange, False, lambda: self._engine.prepare(parsed, exchange.owner))

    def _reply_bytes(self, outputs: dict[str, Spec], encoding: Encoding) -> int:
        """The memory that a reply takes. A number in JSON passes through a Python object."""
        as_text = [spec for name, spec in outputs.items() if encoding.is_text(name)]
        if sum([spec.nbytes for spec in as_text]) > (most := self._settings.max_argument_bytes):
            raise TooLarge(
                f"a JSON reply holds at most max_argument_bytes, {most}: ask for binary", code="max_argument_bytes"
            )
        return sum([spec.nbytes for spec in outputs.values()]) + sum([64 * spec.size for spec in as_text])

    async def _in_turn(self, exchange: Exchange, is_large: bool, work: Callable[[], Outcome]) -> Outcome:
        turns = self._admission.turns["large" if is_large else "small"]
        await exchange.timed("queue", turns.take(1))
        try:
            return await asyncio.get_running_loop().run_in_executor(self._workers, work)
        finally:
            turns.give_back(1)


def _operator_name(request: Request) -> str:
    if isinstance(request, PoolRequest):
        return f"{'adaptive_' * (request.kernel_size is None)}{request.mode}_pool"
    return {UnpoolRequest: "max_unpool", PutRequest: "put"}.get(type(request), request.route.removeprefix("/v1/"))
