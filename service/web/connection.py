"""uvicorn's HTTP connection, with what ASGI lacks: timeouts on silent peers, and reading in place."""

import asyncio
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from poolhouse.errors import Malformed

from ..engine.task import Abandoned

SCOPE_KEY = "poolhouse.connection"

_UPGRADE_OFFER = re.compile(rb"((?:[^\r\n]++\r\n)+?)upgrade:", re.IGNORECASE)  # Java's client offers HTTP/2 by default
_LONGEST_HEAD = 1 << 16
_LONGEST_PIPELINE = 256
_SLOWEST_RATE = 1 << 14  # bytes a second, below which a trickle counts as a stall
_MOST_READERS = 32
_readers = ThreadPoolExecutor(_MOST_READERS, thread_name_prefix="poolhouse-reader")


class Stalled(Malformed):
    status, code = 408, "stalled"


class Pace:
    """How much longer a transfer may take over its next bytes."""

    def __init__(self, stall_seconds: float) -> None:
        self._stall_seconds = self._credit = stall_seconds
        self._since = time.monotonic()

    def allowance(self, new_bytes: int = 0) -> float:
        now = time.monotonic()
        self._credit = min(self._credit - (now - self._since) + new_bytes / _SLOWEST_RATE, self._stall_seconds)
        self._since = now
        if self._credit <= 0:
            raise TimeoutError
        return self._credit


class Connection(HttpToolsProtocol):
    stall_seconds: float
    _busy_readers = 0
    _between_requests = True

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0  # since the parser last delivered anything, so trailers count too
        self._answering: RequestResponseCycle | None = None  # `cycle` is the last to arrive
        self._timer: asyncio.TimerHandle | None = None
        self._expect_progress()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        if self._answering and not self._answering.response_complete:
            self._answering.disconnected = True
            self._answering.message_event.set()
        self._answering = None
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._between_requests and (offer := _UPGRADE_OFFER.match(data)):
            data = b"".join([offer[1], b"Declined-", data[offer.end(1) :]])  # or the parser would skip the body
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _LONGEST_HEAD and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def send_400_response(self, msg: str) -> None:
        if self._answering and self._answering.response_started and not self._answering.response_complete:
            self.transport.abort()  # the message would be read as part of that reply
        else:
            super().send_400_response(msg)

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= _LONGEST_PIPELINE:
            raise httptools.HttpParserError("too many pipelined requests")
        self._between_requests = False
        super().on_message_begin()
        scope: Any = self.scope
        scope[SCOPE_KEY] = self

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if not self.flow.write_paused:
            self._stop_timer()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._between_requests = True
        super().on_message_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        super()._start_asgi_task(cycle, app)

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._expect_progress()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._expect_progress()

    def resume_writing(self) -> None:
        super().resume_writing()
        if not self.cycle.response_complete:
            self._stop_timer()

    def is_gone(self) -> bool:
        return self.parser is None

    def listen_for_hang_up(self) -> None:
        if not (self.pipeline or self.transport.is_closing()):
            self.flow.resume_reading()

    @property
    def can_read_in_place(self) -> bool:
        return self.scheme == "http" and Connection._busy_readers < _MOST_READERS and not self.transport.is_closing()

    async def read_in_place(self, rest: memoryview) -> None:
        """Takes the rest of the body from the socket, on a thread. Through ASGI each byte is copied five times."""
        self.flow.pause_reading()
        shared = self.transport.get_extra_info("socket")
        Connection._busy_readers += 1
        try:
            await self.loop.run_in_executor(
                _readers, self._fill, socket.fromfd(shared.fileno(), shared.family, shared.type), rest
            )
        except BaseException:
            self.cycle.keep_alive = False
            raise
        finally:
            Connection._busy_readers -= 1
        if self.is_gone():
            raise Abandoned
        self.parser = httptools.HttpRequestParser(self)  # the old one still waits for the body
        self.on_message_complete()

    def _fill(self, source: socket.socket, rest: memoryview) -> None:
        pace, received = Pace(self.stall_seconds), 0
        with source:
            while rest:
                source.settimeout(pace.allowance(received))
                try:
                    received = source.recv_into(rest)
                except TimeoutError:
                    raise
                except OSError:
                    received = 0
                if not received:
                    raise Abandoned
                rest = rest[received:]

    def _expect_progress(self, unsent: int | None = None) -> None:
        """Drops a peer that neither takes its reply nor starts a request."""
        self._stop_timer()
        left = self.transport.get_write_buffer_size()
        if unsent is not None and unsent - left < _SLOWEST_RATE * self.stall_seconds:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(self.stall_seconds, self._expect_progress, left)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()


def connection_class(stall_seconds: float) -> type[Connection]:
    return type("Connection", (Connection,), {"stall_seconds": stall_seconds})
