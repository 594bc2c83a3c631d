"""The middleware around every route: access, request ids, errors, timings and the log."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus
from typing import TypeAlias

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from poolhouse.errors import PoolhouseError, ServerError, Unavailable

from ..engine.task import Abandoned
from .access import Access
from .admission import Admission, Ticket
from .exchange import SCOPE_KEY, Exchange
from .metrics import Metrics

log = logging.getLogger("poolhouse")

Handler: TypeAlias = Callable[[Request], Awaitable[Response]]

PROBLEM_JSON = "application/problem+json"
_OPEN_PATHS = ("/healthz", "/readyz", "/openapi.json", "/docs")
_CALLER_LEFT = 499
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 429: {"Retry-After": "1"}}


def error_response(error: PoolhouseError, path: str) -> Response:
    headers = _ERROR_HEADERS.get(error.status)
    if path.startswith("/v2"):
        status = 400 if error.status == 422 else error.status
        return Response(msgspec.json.encode({"error": str(error)}), status, headers, "application/json")
    problem = {
        "title": HTTPStatus(error.status).phrase,
        "status": error.status,
        "detail": str(error),
        "code": error.code,
    }
    if error.field:
        problem["field"] = error.field
    return Response(msgspec.json.encode(problem), error.status, headers, PROBLEM_JSON)


def _as_told(cause: BaseException, request_id: str) -> PoolhouseError:
    if isinstance(cause, PoolhouseError):
        return cause
    if isinstance(cause, asyncio.CancelledError):
        return Unavailable("the server is stopping, and drain_seconds have passed", code="stopping")
    log.error("request %s failed", request_id, exc_info=cause)
    return ServerError(f"this is a bug; the server's log has it under {request_id}")


class Front:
    """`direct_posts` are routes that need nothing of the router, which takes longer than a small kernel."""

    def __init__(
        self, app: ASGIApp, access: Access, admission: Admission, metrics: Metrics, direct_posts: Mapping[str, Handler]
    ) -> None:
        self._app, self._access, self._admission, self._metrics = app, access, admission, metrics
        self._direct_posts = direct_posts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        exchange = scope[SCOPE_KEY] = Exchange(scope, receive, Ticket(self._admission))
        path, start, status, problem = scope["path"], time.perf_counter(), _CALLER_LEFT, None

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                phases = exchange.seconds | {"total": time.perf_counter() - start}
                timing = ", ".join([f"{phase};dur={seconds * 1e3:.3f}" for phase, seconds in phases.items()])
                added = [(b"x-request-id", exchange.id.encode()), (b"server-timing", timing.encode())]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            self._access.check_host(exchange.headers.get("host", "localhost"))
            if path not in _OPEN_PATHS and not path.startswith("/docs/"):
                exchange.owner = self._access.owner(exchange.headers.get("authorization", ""))
            handler = self._direct_posts.get(path) if scope["method"] == "POST" else None
            app = await handler(Request(scope)) if handler else self._app
            await app(scope, receive, send_with_headers)
        except Abandoned:
            exchange.connection.transport.abort()
            await receive()  # uvicorn must hear of the hang-up before the request ends
        except (Exception, asyncio.CancelledError) as cause:
            error = _as_told(cause, exchange.id)
            problem, response = error.code, error_response(error, path)
            del error  # its traceback holds this frame, so the body would outlive its ticket
            if status == _CALLER_LEFT:
                await response(scope, receive, send_with_headers)
            else:
                exchange.connection.transport.abort()
        finally:
            exchange.ticket.release()
        self._metrics.record(exchange.operator, status, exchange.seconds)
        if log.isEnabledFor(level := logging.INFO if status >= 400 else logging.DEBUG):
            # Never the path or the detail: they hold the caller's text, and tensors' ids.
            milliseconds = round((time.perf_counter() - start) * 1e3, 1)
            facts = {
                "request_id": exchange.id,
                "operator": exchange.operator,
                "status": status,
                "code": problem,
                "ms": milliseconds,
            }
            log.log(
                level, " ".join(f"{name}={value}" for name, value in facts.items() if value is not None), extra=facts
            )
