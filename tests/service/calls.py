"""Plain HTTP to a test's server, for what the client would never send or would hide."""

import http.client
import json
import socket
from contextlib import suppress
from typing import NamedTuple

import msgpack
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

PATIENCE = 120


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def problem(self):
        assert self.headers["Content-Type"] == "application/problem+json", self
        return self.status, json.loads(self.body)["code"]

    @property
    def output(self):
        assert self.status == 200, self
        tensor = msgpack.unpackb(self.body)["output"]
        return np.frombuffer(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])


def tensor(array):
    return {"dtype": array.dtype.name, "shape": list(array.shape), "data": array.tobytes()}


def pool_body(array, **fields):
    return msgpack.packb({"input": tensor(array), "mode": "max", "kernel_size": 2} | fields)


def head(path="/v1/pool", length=0, headers=None, method="POST"):
    """A header whose value is None is left out."""
    usual = {"Host": "localhost", "Content-Type": "application/msgpack", "Content-Length": length}
    lines = [f"{name}: {value}" for name, value in (usual | (headers or {})).items() if value is not None]
    return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode("latin-1")


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def read_answer(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return Answer(response.status, response.headers, response.read())


def read_to_end(connection):
    pieces = []
    with suppress(ConnectionError):
        while piece := connection.recv(1 << 20):
            pieces.append(piece)
    return b"".join(pieces)


def was_invited(connection):
    """Waits for the answer to `Expect: 100-continue`, which the server gives once it has admitted the body."""
    invitation = b"HTTP/1.1 100 Continue\r\n\r\n"
    with suppress(ConnectionError):
        return connection.recv(len(invitation), socket.MSG_PEEK) == invitation and bool(
            connection.recv(len(invitation))
        )
    return False


class Caller:
    def __init__(self, server, key=None):
        self.server = server
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.server.port), PATIENCE)

    def head(self, path="/v1/pool", length=0, headers=None, method="POST"):
        return head(path, length, self._headers | (headers or {}), method)

    def start(self, body=b"", path="/v1/pool", *, length=None, headers=None, method="POST"):
        """Sends a request, or its beginning if `length` promises more, and returns the open connection."""
        connection = self.connect()
        connection.sendall(self.head(path, len(body) if length is None else length, headers, method) + body)
        return connection

    def post(self, body=b"", path="/v1/pool", **options):
        with self.start(body, path, **options) as connection:
            return read_answer(connection)

    def get(self, path, headers=None):
        return self.post(path=path, headers=headers, method="GET")

    def metric_families(self):
        return list(text_string_to_metric_families(self.get("/metrics").body.decode()))

    def metric(self, name, **labels):
        """The sum of the samples of poolhouse_`name` that have these labels."""
        return sum(
            sample.value
            for family in self.metric_families()
            for sample in family.samples
            if sample.name == f"poolhouse_{name}" and labels.items() <= sample.labels.items()
        )

    def is_idle(self):
        return not any(map(self.metric, ("inflight_bytes", "running_requests", "queue_depth")))
