"""The OpenAPI document. Routes read their own bodies, so FastAPI has to be told what those hold."""

from importlib.metadata import distributions
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from poolhouse import schemas, wire
from poolhouse.tensor_schema import Tensor

from .front import PROBLEM_JSON
from .parsing import JSON

VERSION = next((found.version for found in distributions(name="poolhouse")), "unknown")  # unknown if not installed

_MAP = {"dtype": "float32", "shape": [1, 1, 4, 4], "data": list(range(1, 17))}
_POOLED = {"dtype": "float32", "shape": [1, 1, 2, 2], "data": [6, 8, 14, 16]}
_REGIONS = {"boxes": [[0, 0, 0, 3, 3]], "output_size": 2}

EXAMPLES: dict[type[schemas.Request], dict[str, Any]] = {
    schemas.PoolRequest: {"input": _MAP, "mode": "max", "kernel_size": 2, "return_indices": True},
    schemas.UnpoolRequest: {
        "input": _POOLED,
        "indices": _POOLED | {"dtype": "uint32", "data": [5, 7, 13, 15]},
        "kernel_size": 2,
    },
    schemas.RoiPoolRequest: {"input": _MAP, **_REGIONS},
    schemas.RoiAlignRequest: {"input": _MAP, **_REGIONS, "sampling_ratio": 2},
    schemas.MultiscaleRoiAlignRequest: {"inputs": [_MAP, _POOLED], **_REGIONS, "spatial_scales": [1, 0.5]},
    schemas.PutRequest: {"tensor": _MAP, "ttl": 60},
}


class Results(BaseModel):
    output: Tensor
    indices: Tensor | None = None


class Problem(BaseModel):
    """An error, as RFC 9457 describes it."""

    title: str
    status: int
    detail: str
    code: str
    field: str | None = None


def _content(model: type[BaseModel], *media_types: str, **more: Any) -> dict[str, Any]:
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    return {"content": {media_type: {"schema": schema, **more} for media_type in media_types}}


def replies(model: type[BaseModel]) -> dict[str, Any]:
    problem = {"description": "An error", **_content(Problem, PROBLEM_JSON)}
    return {"responses": {"200": _content(model, JSON, wire.MSGPACK), "4XX": problem, "503": problem}}


def operation(schema: type[schemas.Request]) -> dict[str, Any]:
    body = {"required": True, **_content(schema, JSON, wire.MSGPACK, example=EXAMPLES[schema])}
    return {"requestBody": body, **replies(Tensor if schema is schemas.PutRequest else Results)}


def add_components(app: FastAPI) -> None:
    generate = app.openapi

    def with_components() -> dict[str, Any]:
        models: list[type[BaseModel]] = [*EXAMPLES, Results, Problem]
        _, found = models_json_schema(
            [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
        )
        document = generate()
        components = document.setdefault("components", {})
        components.setdefault("schemas", {}).update(found["$defs"])
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{"key": []}, {}]}

    app.openapi = with_components  # type: ignore[method-assign]
