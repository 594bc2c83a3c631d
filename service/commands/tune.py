from typing import Any

from tqdm import tqdm

from poolhouse import InvalidRequest
from poolhouse.tensor_schema import DTYPES

from .. import text_arguments, tuning_file, workloads
from ..local import Local
from ..settings import DeviceSettings
from ..tuner import tune
from ..workloads import Workload

_EXAMPLE = "max_pool shape=8,64,112,112 kernel_size=3 stride=2 dtype=float16 layout=NHWC"


class Tune(DeviceSettings):
    """Measure kernel variants on this machine's devices, and store the fastest."""

    workload: str = ""
    """Workloads separated by semicolons, each like "max_pool shape=8,64,112,112 kernel_size=3 layout=NHWC".
    The shape is written with channels first. By default, layers of well-known networks."""

    def cli_cmd(self) -> None:
        given = [_parse(text) for text in self.workload.split(";") if text.strip()]
        settings = self.model_dump(exclude={"workload"})
        with Local(**settings) as pool:
            devices = {member.target.device.identity: member.target.device for member in pool.engine.fleet.members}
        for identity, device in devices.items():
            dtypes = ("float32", "float16") if device.is_gpu else ("float32",)
            chosen = given or workloads.in_each_form(workloads.standard(on_gpu=device.is_gpu), dtypes)
            with Local(**settings | {"device": identity}) as pool:
                winners = {key: dict(knobs) for key, knobs in pool.engine.fleet.members[0].target.tuned.items()}
                for workload in tqdm(chosen, desc=device.name, unit="workload"):
                    if seconds := tune(pool, workload, winners):
                        tuning_file.save(self.tuning_file, device, winners)
                        tqdm.write(f"{workload}: {seconds[0] * 1e6:,.0f} µs, now {seconds[1] * 1e6:,.0f} µs")
                    else:
                        tqdm.write(f"{workload}: nothing to choose")
        print(f"A service reads {self.tuning_file} when it starts.")


def _parse(text: str) -> Workload:
    operator, *pairs = text.split()
    try:
        arguments: dict[str, Any] = {
            name: text_arguments.parse(value) for name, value in (pair.split("=") for pair in pairs)
        }
        shape, layout = tuple(arguments.pop("shape")), str(arguments.pop("layout", "NCHW")).upper()
        dtype, boxes = (arguments.pop("dtype", "float32"), arguments.pop("boxes", 1000 * operator.startswith("roi")))
        parameters = text_arguments.parameters_of(operator)
        needed = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
        sound = len(shape) > 2 and all(isinstance(n, int) and n > 0 for n in shape) and dtype in DTYPES
        if sound and needed - {"input", "indices", "boxes"} <= arguments.keys() <= parameters.keys():
            return Workload(" ".join(text.split()[:2]), operator, shape, arguments, dtype, layout, int(boxes))
    except (KeyError, ValueError, TypeError):
        pass
    raise InvalidRequest(f"expected the like of {_EXAMPLE!r}, not {text.strip()!r}", field="workload")
