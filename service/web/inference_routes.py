"""The routes of the Open Inference Protocol, version 2."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from ..settings import ServerSettings
from .description import VERSION
from .exchange import SCOPE_KEY
from .inference import InferenceDialect
from .models import MODELS, Model, find_model
from .pipeline import Pipeline


def inference_routes(
    settings: ServerSettings, pipeline: Pipeline, is_live: Callable[[], bool], is_ready: Callable[[], bool]
) -> APIRouter:
    router = APIRouter(prefix="/v2", include_in_schema=False)
    about = {
        "name": "poolhouse",
        "version": VERSION,
        "extensions": ["binary_tensor_data", "model_repository", "parameters"],
    }

    def model_of(request: Request) -> Model:
        return find_model(request.path_params["name"], request.path_params.get("version", Model.VERSION))

    def verdict(holds: bool, **facts: object) -> Response:
        return JSONResponse(facts, 200 if holds else 503)

    @router.get("")
    async def server_metadata() -> Response:
        return JSONResponse(about)

    @router.get("/health/live")
    async def server_live() -> Response:
        return verdict(live := is_live(), live=live)

    @router.get("/health/ready")
    async def server_ready() -> Response:
        return verdict(ready := is_ready(), ready=ready)

    @router.post("/repository/index")
    async def repository_index() -> Response:
        state = "READY" if is_ready() else "UNAVAILABLE"
        return JSONResponse([{"name": name, "version": Model.VERSION, "state": state} for name in MODELS])

    async def model_metadata(request: Request) -> Response:
        return JSONResponse(model_of(request).metadata())

    async def model_ready(request: Request) -> Response:
        return verdict(ready := is_ready(), name=model_of(request).name, ready=ready)

    async def infer(request: Request) -> Response:
        exchange, model = request.scope[SCOPE_KEY], model_of(request)
        exchange.operator = model.name
        return await pipeline.operate(exchange, InferenceDialect(model, exchange.headers, settings))

    for path in ("/models/{name}", "/models/{name}/versions/{version}"):
        router.get(path)(model_metadata)
        router.get(f"{path}/ready")(model_ready)
        router.post(f"{path}/infer")(infer)
    return router
