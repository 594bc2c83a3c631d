"""An httpx transport that sends straight from arrays, and receives straight into reused memory."""

import http.client
import selectors
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from typing import Any

import httpx
import numpy as np

from . import wire
from .memory import ALIGNMENT, Bytes, caller_memory

_IDLE_SECONDS = 4  # under the 5 after which many servers and proxies close a connection
_CONNECT_SECONDS = 10
_SEND_BYTES = 4 << 20
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Body(httpx.SyncByteStream):
    def __init__(self, parts: wire.Parts) -> None:
        self._parts = parts

    def __iter__(self) -> Iterator[Any]:
        for part in self._parts:
            for start in range(0, len(part), _SEND_BYTES):
                yield part[start : start + _SEND_BYTES]


class Interrupt:
    """Lets another thread end a blocking call, by hanging up on the server."""

    def __init__(self) -> None:
        self._fired = False
        self._socket: socket.socket | None = None

    def watch(self, connection: socket.socket | None) -> None:
        self._socket = connection
        if self._fired:
            raise InterruptedError("the call was cancelled")

    def fire(self) -> None:
        self._fired = True
        if connection := self._socket:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)


interrupt: ContextVar[Interrupt | None] = ContextVar("interrupt", default=None)


class DirectTransport(httpx.BaseTransport):
    """Keep-alive HTTP/1.1 to one server. A reply's body is in its `extensions["body"]`."""

    def __init__(self, url: httpx.URL, timeout: float | None) -> None:
        self._url, self._timeout = url, timeout
        self._tls = httpx.create_ssl_context() if url.scheme == "https" else None
        self._idle: list[tuple[socket.socket, float]] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        connection = self._reuse() or self._connect()
        watcher = interrupt.get() or Interrupt()
        try:
            watcher.watch(connection)
            sent_whole = _send(connection, request)
            with http.client.HTTPResponse(connection) as reply:
                reply.begin()
                body = _receive(reply)
            watcher.watch(None)
        except BaseException as error:
            connection.close()
            if isinstance(error, TimeoutError):
                raise httpx.ReadTimeout(f"no answer in {self._timeout} s") from None
            if isinstance(error, OSError | http.client.HTTPException) and not isinstance(error, InterruptedError):
                raise httpx.ReadError(str(error) or type(error).__name__) from None
            raise
        if sent_whole and not reply.will_close:
            self._idle.append((connection, time.monotonic()))
        else:
            connection.close()
        return httpx.Response(reply.status, headers=reply.getheaders(), stream=Body([]), extensions={"body": body})

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()

    def _reuse(self) -> socket.socket | None:
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                if time.monotonic() - since < _IDLE_SECONDS and not _has_spoken(connection):
                    return connection
                connection.close()
        return None

    def _connect(self) -> socket.socket:
        patience = min(self._timeout or _CONNECT_SECONDS, _CONNECT_SECONDS)
        try:
            with ExitStack() as unless_connected:
                if self._url.scheme == "unix":
                    connection = unless_connected.enter_context(socket.socket(socket.AF_UNIX))
                    connection.settimeout(patience)
                    connection.connect(self._url.path)
                else:
                    address = self._url.host, self._url.port or (443 if self._tls else 80)
                    connection = unless_connected.enter_context(socket.create_connection(address, patience))
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:
                    connection = self._tls.wrap_socket(connection, server_hostname=self._url.host)
                unless_connected.pop_all()
        except OSError as error:
            lasting = isinstance(error, ssl.SSLCertVerificationError)
            raise (httpx.ProtocolError if lasting else httpx.ConnectError)(str(error)) from None
        connection.settimeout(self._timeout)
        return connection


def _has_spoken(connection: socket.socket) -> bool:
    with _Selector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(0))


def _send(connection: socket.socket, request: httpx.Request) -> bool:
    """False if the server answered early, as it does to refuse a body without reading it."""
    assert isinstance(request.stream, httpx.SyncByteStream)
    start = b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)
    head = b"\r\n".join([start, *map(b": ".join, request.headers.raw), b"\r\n"])
    parts = iter(request.stream)
    can_peek = not isinstance(connection, ssl.SSLSocket)  # TLS also speaks to send session tickets
    try:
        connection.sendall(head + next(parts, b""))  # so a small call is one packet
        for part in parts:
            if len(part) == _SEND_BYTES and can_peek and _has_spoken(connection):
                return False
            connection.sendall(part)
    except (ConnectionError, ssl.SSLError):
        return False
    return True


def _receive(reply: http.client.HTTPResponse) -> Bytes:
    if not reply.length:  # a proxy may have chunked it
        return np.frombuffer(bytearray(reply.read()), np.uint8)
    body = wire.landing_place(caller_memory.empty(reply.length + ALIGNMENT), wire.data_offset(reply.peek(1)[:512]))
    if reply.readinto(body.data) != body.size:
        raise http.client.HTTPException("the reply was cut off")
    return body
