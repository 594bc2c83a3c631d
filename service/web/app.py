"""The FastAPI application and its own routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from poolhouse import schemas
from poolhouse.errors import PoolhouseError, Unavailable
from poolhouse.tensor_schema import Tensor

from ..engine import Engine
from ..settings import ServerSettings
from . import description
from .access import Access
from .admission import Admission
from .exchange import SCOPE_KEY
from .front import Front, Handler, error_response
from .inference_routes import inference_routes
from .metrics import Metrics
from .native import NativeDialect, NativeEncoding
from .pipeline import Pipeline


def create_app(settings: ServerSettings, engine: Engine, access: Access) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        engine.close()

    admission = Admission(settings)
    pipeline, metrics = Pipeline(settings, engine, admission), Metrics(engine, admission)
    app = FastAPIOffline(
        title="poolhouse",
        version=description.VERSION,
        summary="Pooling, unpooling and region-of-interest pooling on any OpenCL device.",
        static_url="/docs/static",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        lifespan=lifespan,
        exception_handlers={HTTPException: _no_such_route},
    )
    operators = {schema.route: _add_operator(app, schema, settings, pipeline) for schema in description.EXAMPLES}
    app.add_middleware(Front, access=access, admission=admission, metrics=metrics, direct_posts=operators)
    _add_resident_routes(app, engine, pipeline)

    def is_live() -> bool:
        return not engine.fleet.is_hopeless(settings.deadline_seconds)

    is_ready = partial(engine.fleet.is_ready, settings.deadline_seconds)

    @app.get("/v1/devices", tags=["service"])
    async def devices() -> list[dict[str, Any]]:
        """The devices that were found, which are in use, and why the others are not."""
        return engine.fleet.describe()

    @app.get("/healthz", tags=["service"])
    async def health() -> dict[str, str]:
        """Fails only when nothing but a restart can help."""
        if not is_live():
            raise Unavailable("no device can be brought back", code="no_device")
        return {"status": "ok"}

    @app.get("/readyz", tags=["service"])
    async def readiness() -> dict[str, str]:
        """Passes if a device has lately run a kernel."""
        if not is_ready():
            raise Unavailable("no device has run a kernel lately", code="no_device")
        return {"status": "ok"}

    @app.get("/metrics", tags=["service"], response_class=Response)
    async def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.include_router(inference_routes(settings, pipeline, is_live, is_ready))
    description.add_components(app)
    return app


def _add_operator(app: FastAPI, schema: type[schemas.Request], settings: ServerSettings, pipeline: Pipeline) -> Handler:
    name = "put" if schema is schemas.PutRequest else schema.route.removeprefix("/v1/")

    async def operate(request: Request) -> Response:
        exchange = request.scope[SCOPE_KEY]
        exchange.operator = name
        return await pipeline.operate(exchange, NativeDialect(schema, exchange.headers, settings))

    tag = "resident tensors" if name == "put" else "operators"
    app.post(
        schema.route, name=name, description=schema.__doc__, tags=[tag], openapi_extra=description.operation(schema)
    )(operate)
    return operate


def _add_resident_routes(app: FastAPI, engine: Engine, pipeline: Pipeline) -> None:
    path = schemas.PutRequest.route + "/{id}"

    @app.get(path, tags=["resident tensors"], openapi_extra=description.replies(Tensor))
    async def get(id: str, request: Request) -> Response:
        """Downloads a resident tensor."""
        exchange = request.scope[SCOPE_KEY]
        exchange.operator = "get"
        return await pipeline.download(exchange, id, NativeEncoding(exchange.headers))

    @app.delete(path, tags=["resident tensors"], status_code=204)
    async def delete(id: str, request: Request) -> None:
        """Frees a resident tensor. Deleting twice is fine."""
        exchange = request.scope[SCOPE_KEY]
        exchange.operator = "delete"
        engine.residents.delete(id, exchange.owner)


async def _no_such_route(request: Request, problem: Any) -> Response:
    error = PoolhouseError("there is no such route, or it takes another method", code="no_route")
    error.status = problem.status_code
    response = error_response(error, request.scope["path"])
    response.headers.update(problem.headers or {})
    return response
