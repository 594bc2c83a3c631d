"""Each operator as a model of the Open Inference Protocol, described by its Python method."""

from typing import Any

from poolhouse import schemas
from poolhouse.errors import NotFound, quoted
from poolhouse.operators import OPERATORS

from ..text_arguments import parameters_of

_SCHEMAS: dict[str, type[schemas.Request]] = {
    "max_unpool": schemas.UnpoolRequest,
    "roi_pool": schemas.RoiPoolRequest,
    "roi_align": schemas.RoiAlignRequest,
    "multiscale_roi_align": schemas.MultiscaleRoiAlignRequest,
}
_DECLARED_TYPES = {"indices": "UINT32"}


class Model:
    VERSION = "1"

    def __init__(self, name: str) -> None:
        method = parameters_of(name)
        self.name, self.schema = name, _SCHEMAS.get(name, schemas.PoolRequest)
        self.fixed = {} if name in _SCHEMAS else {"mode": name.split("_")[-2]}
        self.outputs = ["output", "indices"] if "return_indices" in method else ["output"]
        # For each parameter, whether it is required.
        self.parameters = {
            key: given.default is given.empty for key, given in method.items() if key not in schemas.TENSOR_FIELDS
        }
        if "input" in method:
            self.parameters |= {"scale": False, "zero_point": False}

    def metadata(self) -> dict[str, Any]:
        """The protocol wants one type and rank for each tensor, so these are the usual ones."""

        def declared(name: str) -> dict[str, Any]:
            return {
                "name": name,
                "datatype": _DECLARED_TYPES.get(name, "FP32"),
                "shape": [-1, 5] if name == "boxes" else [-1] * 4,
            }

        return {
            "name": self.name,
            "versions": [self.VERSION],
            "platform": "poolhouse",
            "inputs": [declared("input" if name == "inputs" else name) for name in self.schema.tensor_fields()],
            "outputs": [declared(name) for name in self.outputs],
        }


MODELS = {name: Model(name) for name in OPERATORS}


def find_model(name: str, version: str) -> Model:
    if name not in MODELS or version != Model.VERSION:
        raise NotFound(f"there is no model {quoted(name)} of version {quoted(version)}")
    return MODELS[name]
