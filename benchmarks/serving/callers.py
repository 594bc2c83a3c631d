"""One connection to each kind of server, as a function from a tensor to its max pool."""

import http.client
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

import msgpack
import numpy as np

import poolhouse

from .layer import WINDOW

Caller = Callable[[np.ndarray], np.ndarray]


@contextmanager
def poolhouse_client(url: str) -> Iterator[Caller]:
    with poolhouse.Client(url) as client:
        yield partial(client.max_pool, **WINDOW)


@contextmanager
def poolhouse_plain(port: int) -> Iterator[Caller]:
    """http.client and the msgpack library, with the keys in the opposite order to `Client`'s."""

    def call(x: np.ndarray) -> np.ndarray:
        tensor = {"data": x.data, "shape": x.shape, "dtype": x.dtype.name}
        body = msgpack.packb({**WINDOW, "mode": "max", "input": tensor})
        output = msgpack.unpackb(_post(connection, "/v1/pool", "application/msgpack", body))["output"]
        return np.frombuffer(output["data"], output["dtype"]).reshape(output["shape"])

    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        yield call


@contextmanager
def mosec(port: int) -> Iterator[Caller]:
    def call(x: np.ndarray) -> np.ndarray:
        parts = struct.pack("4i", *x.shape), x.data.cast("B")
        reply = _post(connection, "/inference", "application/octet-stream", *parts)
        return np.frombuffer(reply, np.float32, offset=16).reshape(struct.unpack_from("4i", reply))

    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        yield call


@contextmanager
def triton(port: int) -> Iterator[Caller]:
    from tritonclient.http import InferenceServerClient, InferInput  # needed only beside Triton

    def call(x: np.ndarray) -> np.ndarray:
        given = InferInput("input", x.shape, "FP32").set_data_from_numpy(x)
        return client.infer("max_pool", [given]).as_numpy("output")

    with InferenceServerClient(f"127.0.0.1:{port}") as client:
        yield call


@contextmanager
def raw_socket(port: int, reply_bytes: int) -> Iterator[Callable[[np.ndarray], None]]:
    """Moves the bytes of a call, and computes nothing."""
    reply = bytearray(reply_bytes)

    def call(x: np.ndarray) -> None:
        connection.sendall(struct.pack("qq", x.nbytes, reply_bytes))
        connection.sendall(x.data)
        if connection.recv_into(reply, reply_bytes, socket.MSG_WAITALL) != reply_bytes:
            raise ConnectionError("the raw socket's reply was cut off")

    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield call


def _post(connection: http.client.HTTPConnection, path: str, media_type: str, *parts: bytes | memoryview) -> bytes:
    length = sum(map(len, parts))
    body = b"".join(parts) if length < 1 << 16 else parts  # one packet if it is small, and no copy if it is large
    connection.request("POST", path, body, {"Content-Type": media_type, "Content-Length": str(length)})
    reply = connection.getresponse()
    content = reply.read()
    if reply.status != 200:
        raise ConnectionError(f"{path} answered {reply.status}: {content[:200]!r}")
    return content
