"""The conversation with a server: routes, retries, errors and the choice of replica."""

import os
import random
import re
import threading
import time
import weakref
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import httpx
import msgspec

from . import errors, wire
from .errors import InvalidRequest, NotFound, PoolhouseError, ServerError, Unavailable
from .memory import Bytes
from .schemas import PutRequest, Reply, Request
from .tensor_schema import RESIDENT_ID, Tensor
from .transport import Body, DirectTransport

Decoded = TypeVar("Decoded")

_ERRORS: dict[int, type[PoolhouseError]] = {
    **dict.fromkeys((400, 415, 421, 422), InvalidRequest),
    **dict.fromkeys((408, 502, 503, 504), Unavailable),
    **{kind.status: kind for kind in (errors.Unauthorized, NotFound, errors.TooLarge, errors.Busy)},
}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
_url_of = lru_cache(maxsize=64)(httpx.URL)


class _Problem(msgspec.Struct):
    detail: str
    code: str
    field: str | None = None


class Remote:
    def __init__(self, url: str | None, api_key: str | None, timeout: float | None, retries: int) -> None:
        self._url = _parse_url(str(url or os.environ.get("POOLHOUSE_URL") or "http://127.0.0.1:8000"))
        # A server's POOLHOUSE_API_KEY may list several keys, and any of them will do.
        self._api_key = (api_key or os.environ.get("POOLHOUSE_API_KEY", "").split(",")[0]).strip()
        if not re.fullmatch(r"[!-~]*", self._api_key):
            raise InvalidRequest("expected printable ASCII without spaces", field="api_key")
        if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
            raise InvalidRequest("expected a positive number of seconds, or None", field="timeout")
        if not isinstance(retries, int) or retries < 0:
            raise InvalidRequest("expected a whole number, 0 or more", field="retries")
        self._timeout, self._retries = timeout, retries
        self._home: str | None = None  # the replica that holds this client's tensors
        self._open()

    def _open(self) -> None:
        base = httpx.URL("http://localhost") if self._url.scheme == "unix" else self._url
        self._base = str(base).rstrip("/")
        self._headers = {"Host": base.netloc.decode(), "Accept": wire.MSGPACK, "Content-Type": wire.MSGPACK}
        if self._api_key:
            self._headers["Authorization"] = f"Bearer {self._api_key}"
        self._transport = DirectTransport(self._url, self._timeout)
        self._choosing_home = threading.Lock()
        _open_remotes.add(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("_url", "_api_key", "_timeout", "_retries", "_home")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    def __str__(self) -> str:
        return str(self._url)

    def submit(self, request: Request) -> Reply:
        if request.creates_residents and self._home is None:
            with self._choosing_home:  # or concurrent first tensors would land on different replicas
                if self._home is None:
                    return self._post(request)
        return self._post(request)

    def get(self, resident_id: str) -> Tensor:
        return self._exchange("GET", _path(resident_id), wire.decode_tensor, wire.replica_of(resident_id))

    def delete(self, resident_id: str) -> None:
        self._exchange("DELETE", _path(resident_id), len, wire.replica_of(resident_id))

    def devices(self) -> list[dict[str, Any]]:
        return self._exchange("GET", "/v1/devices", lambda body: list(msgspec.json.decode(body.data)), None)

    def close(self) -> None:
        self._transport.close()

    def _post(self, request: Request) -> Reply:
        def decode(body: Bytes) -> Reply:
            return {"tensor": wire.decode_tensor(body)} if isinstance(request, PutRequest) else wire.decode_reply(body)

        creates = request.creates_residents
        named = next((wire.replica_of(tensor.id) for _, tensor in request.tensors() if tensor.id), None)
        replica = named or (self._home if creates else None)
        reply = self._exchange("POST", request.route, decode, replica, wire.encode(request), repeatable=not creates)
        if creates and not (named and self._home):
            self._home = wire.replica_of(next(iter(reply.values())).id or "")
        return reply

    def _exchange(
        self,
        method: str,
        path: str,
        decode: Callable[[Bytes], Decoded],
        replica: str | None,
        parts: wire.Parts | None = None,
        *,
        repeatable: bool = True,
    ) -> Decoded:
        headers = self._headers | {"Content-Length": str(sum(map(len, parts or [])))}
        if replica:
            headers[wire.REPLICA_HEADER] = replica
        request = httpx.Request(method, _url_of(self._base + path), headers=headers, stream=Body(parts or []))
        attempt = 0
        while True:
            pause = min(_FIRST_PAUSE * 2 ** min(attempt, 16), _LONGEST_PAUSE)
            try:
                response = self._transport.handle_request(request)
            except httpx.TransportError as cause:
                error: PoolhouseError = Unavailable(f"no reply from {self}: {cause}", code="unreachable")
                retry = isinstance(cause, httpx.ConnectError) or (repeatable and isinstance(cause, httpx.ReadError))
            else:
                if response.is_success:
                    return self._decoded(decode, response)
                error = _error(response)
                retry = isinstance(error, errors.Busy) or (repeatable and isinstance(error, Unavailable))
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    pause = max(pause, min(int(asked), 60))
            if not retry or attempt >= self._retries:
                raise error
            time.sleep(pause * random.uniform(1, 1.5))
            attempt += 1

    def _decoded(self, decode: Callable[[Bytes], Decoded], response: httpx.Response) -> Decoded:
        try:
            return decode(response.extensions["body"])
        except (msgspec.DecodeError, ValueError, TypeError):
            raise ServerError(f"the reply from {self} is not poolhouse's") from None


def _parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url if "://" in url else f"http://{url}")
        is_web = parsed.scheme in ("http", "https") and parsed.host.encode("idna") and 0 < (parsed.port or 80) < 65536
        if is_web or (parsed.scheme == "unix" and not parsed.host and parsed.path != "/"):
            return parsed.copy_with(username=None, password=None) if parsed.userinfo else parsed
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise InvalidRequest("expected http://host:port, https://host:port or unix:///path", field="url")


def _path(resident_id: str) -> str:
    if not re.fullmatch(RESIDENT_ID, resident_id):
        raise NotFound(f"{errors.quoted(resident_id)} is not the id of a tensor")
    return f"{PutRequest.route}/{resident_id}"


def _error(response: httpx.Response) -> PoolhouseError:
    kind = _ERRORS.get(response.status_code, ServerError)
    try:
        problem = msgspec.json.decode(response.extensions["body"].data, type=_Problem)
    except (msgspec.DecodeError, UnicodeError):
        return kind(f"the server answered {response.status_code} {response.reason_phrase}")
    return kind(problem.detail.removeprefix(f"{problem.field}: "), field=problem.field, code=problem.code)


def _reopen_after_fork() -> None:
    for remote in list(_open_remotes):
        remote.close()  # only this process's copies of the sockets
        remote._open()


_open_remotes: weakref.WeakSet[Remote] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reopen_after_fork)
