"""Moves bodies in and out, within the limits and with as few copies as can be."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable, Mapping

import numpy as np
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from poolhouse import wire
from poolhouse.errors import Busy, Malformed, TooLarge, UnsupportedMedia, quoted
from poolhouse.memory import ALIGNMENT, Bytes, HostMemory

from ..engine.engine import WORTH_ADOPTING
from ..engine.task import Abandoned
from ..runtime.faults import DeviceFault, OutOfMemory
from ..settings import ServerSettings
from .admission import SMALL_BYTES
from .connection import Pace, Stalled
from .exchange import Exchange

WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
_WORTH_A_THREAD = 1 << 18
_INFLATE_STEP = 1 << 20


class Upload:
    """One request's body. `limit` names the setting that bounds it."""

    def __init__(self, exchange: Exchange, settings: ServerSettings, limit: str) -> None:
        self._exchange, self._settings, self._limit = exchange, settings, limit

    async def read(self, memory: HostMemory, data_offset: Callable[[bytes], int | None]) -> Bytes:
        headers = self._exchange.headers
        coding = headers.get("content-encoding", "identity").lower()
        if coding not in ("identity", *WINDOW_BITS):
            raise UnsupportedMedia(f"the encoding {quoted(coding)} is neither gzip nor deflate")
        length = int(headers.get("content-length", "").lstrip("0") or 0)  # int() refuses thousands of zeros
        await self._admit(length)
        try:
            if coding != "identity" or "transfer-encoding" in headers:
                pieces = self._chunks() if coding == "identity" else self._inflated(coding)
                return await self._exchange.timed("receive", _gather(pieces))
            room = await _allocate(memory, length + ALIGNMENT)
            return await self._exchange.timed("receive", self._land(room, data_offset))
        except TimeoutError:
            raise Stalled(f"the upload stalled for stall_seconds, {self._settings.stall_seconds}") from None

    async def _admit(self, size: int) -> None:
        most = min(getattr(self._settings, self._limit), self._settings.max_body_bytes)
        if size > most:
            limit = "max_body_bytes" if most == self._settings.max_body_bytes else self._limit
            raise TooLarge(f"the body is over {limit}, {most}", code=limit)
        holding = self._exchange.ticket.hold(size, expected=2 * size)  # few outputs exceed their input
        await self._exchange.timed("queue", holding)

    async def _next(self, patience: float) -> tuple[bytes, bool]:
        async with asyncio.timeout(patience):
            message = await self._exchange.receive()
        if message["type"] != "http.request":
            raise Abandoned
        return message["body"], message["more_body"]

    async def _land(self, room: Bytes, data_offset: Callable[[bytes], int | None]) -> Bytes:
        pace, connection = Pace(self._settings.stall_seconds), self._exchange.connection
        chunk, more = await self._next(pace.allowance())
        body = wire.landing_place(room, data_offset(chunk))
        rest = body.data
        while True:
            rest[: len(chunk)] = chunk
            rest = rest[len(chunk) :]
            if not more:
                break
            if len(rest) >= _WORTH_A_THREAD and connection.can_read_in_place:
                await connection.read_in_place(rest)
                return body
            chunk, more = await self._next(pace.allowance(len(chunk)))
        if rest:  # what is left there is another request's
            raise Malformed("the body is shorter than its Content-Length")
        return body

    async def _chunks(self) -> AsyncIterator[bytes]:
        chunk, more, received, pace = b"", True, 0, Pace(self._settings.stall_seconds)
        while more:
            chunk, more = await self._next(pace.allowance(len(chunk)))
            received += len(chunk)
            await self._admit(received)
            yield chunk

    async def _inflated(self, coding: str) -> AsyncIterator[bytes]:
        inflater, size = zlib.decompressobj(WINDOW_BITS[coding]), 0
        try:
            async for chunk in self._chunks():
                while piece := await asyncio.to_thread(inflater.decompress, chunk, _INFLATE_STEP):
                    chunk, size = inflater.unconsumed_tail, size + len(piece)
                    await self._admit(size)
                    yield piece
                if inflater.unused_data:
                    raise Malformed(f"the body goes on after its {coding} stream")
        except zlib.error as error:
            raise Malformed(f"the body is not {coding}: {error}") from None
        if not inflater.eof:
            raise Malformed(f"the {coding} body is cut off")


async def _gather(pieces: AsyncIterator[bytes]) -> Bytes:
    body = bytearray()
    async for piece in pieces:
        body += piece
    return np.frombuffer(body, np.uint8)


async def _allocate(memory: HostMemory, size: int) -> Bytes:
    # Few sizes of block, so that a new image size seldom meets fresh memory. Only larger bodies can become resident.
    block = 1 << (size - 1).bit_length() if size < WORTH_ADOPTING else size
    try:
        if block <= SMALL_BYTES or memory.has_idle(block):
            return memory.empty(block)[:size]
        return (await asyncio.to_thread(memory.empty, block))[:size]  # pinning is slow
    except (MemoryError, OutOfMemory, DeviceFault):
        memory.release()
        raise Busy("there is no memory for the body", code="device_memory") from None


class PartsResponse(Response):
    """Sends each part from its own memory, and ends only when the peer has taken nearly all."""

    def __init__(self, parts: wire.Parts, media_type: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(None, 200, {"content-length": str(sum(map(len, parts))), **(headers or {})}, media_type)
        self._parts = parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        for part in self._parts:
            await send({"type": "http.response.body", "body": part, "more_body": True})
        await send({"type": "http.response.body"})
