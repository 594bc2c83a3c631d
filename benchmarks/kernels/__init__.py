"""Kernels against their peers: the same inputs, results checked, warm, rounds interleaved, medians."""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from tqdm import tqdm

from poolhouse_service import Local
from poolhouse_service.workloads import Workload

from . import torch_peers
from .suites import suite

Timer = Callable[[], tuple[float, float]]  # seconds on the device, and on the wall

_ROUNDS, _CALLS = 3, 5
_WARM_UP_SECONDS = 0.1
_TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-4, "float64": 1e-9, "uint8": 0.501, "int8": 0.501}


def run(suites: Sequence[str], *, seed: int, only: str = "", with_compile: bool = True) -> dict[str, Any]:
    with Local() as pool:
        info = pool.engine.fleet.members[0].target.device
        if info.is_gpu and not torch.cuda.is_available():
            raise SystemExit("PyTorch cannot use this GPU, so it has no peers: set POOLHOUSE_DEVICE=cpu")
        device = "cuda" if info.is_gpu else "cpu"
        bandwidth = torch_peers.copy_bandwidth(device)
        chosen = [
            (name, each) for name in suites for each in suite(name, on_gpu=info.is_gpu, seed=seed) if only in str(each)
        ]
        rows = [
            {"suite": name} | _measure(pool, workload, device, bandwidth, name, with_compile)
            for name, workload in tqdm(chosen, desc=info.name, unit="row", mininterval=2)
        ]
    return {"device": info._asdict(), "torch": torch.__version__, "bandwidth": bandwidth, "seed": seed, "rows": rows}


def _measure(
    pool: Local, workload: Workload, device: str, bandwidth: float, suite: str, with_compile: bool
) -> dict[str, Any]:
    tensors = workload.tensors(pool)
    inputs = torch_peers.inputs_for(workload, tensors, device)
    with ExitStack() as held:
        residents = {
            name: array if name == "boxes" else held.enter_context(pool.put(array)) for name, array in tensors.items()
        }
        ours = partial(getattr(pool, workload.operator), **residents, **workload.arguments, layout=workload.layout)
        results = _as_tuple(ours())
        _check(workload, [torch_peers.as_torch(result, workload, device) for result in results], inputs)

        timers = {"poolhouse": partial(_time_ours, pool, ours, afresh=True)}
        if workload.boxes and workload.layout == "NCHW":
            timers["later queries"] = partial(_time_ours, pool, ours, afresh=False)
        peers = {"eager": lambda: partial(torch_peers.eager(workload), *inputs)}
        if device == "cuda" and with_compile and suite == "standard":
            peers["compile"] = lambda: partial(torch_peers.compiled(workload), *inputs)
        if device == "cpu" and suite in ("standard", "classic"):
            peers |= _onnx_peers(workload, tensors, results[0])
        absent = {}
        for name, build in peers.items():
            try:
                call = build()
                call()
                timers[name] = partial(torch_peers.timed, call, device)
            except Exception as error:  # each library has its own way to say that it lacks an operator or a type
                absent[name] = str(error).strip().splitlines()[0][:200]
        times = _race(timers, settle=0.1 if device == "cpu" else 0)

    moved = sum(array.nbytes for array in (*tensors.values(), *results))
    row = {"name": workload.name, "dtype": workload.dtype, "layout": workload.layout, "region": bool(workload.boxes)}
    return row | {"floor": moved / bandwidth, "absent": absent} | times


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _check(workload: Workload, results: list[torch.Tensor], inputs: list[torch.Tensor]) -> None:
    """Against PyTorch in at least float32, since it rounds boxes and sums in a narrower type."""
    wide = torch.float64 if workload.dtype == "float64" else torch.float32
    expected = _as_tuple(torch_peers.eager(workload)(inputs[0].to(wide), *inputs[1:]))
    is_exact = "max" in workload.operator or workload.operator == "roi_pool"
    tolerance = 0 if is_exact else _TOLERANCES[workload.dtype]
    for result, wanted in zip(results, expected, strict=True):
        relative = tolerance if result.is_floating_point() else 0
        torch.testing.assert_close(
            result.to(wanted.dtype), wanted, atol=tolerance, rtol=relative, msg=lambda m: f"{workload}: {m}"
        )


def _onnx_peers(workload: Workload, tensors: dict[str, Any], expected: Any) -> dict[str, Callable[[], Any]]:
    from . import onnx_peers

    def checked(build: Callable[..., Any]) -> Any:
        call = build(workload, tensors)
        if abs(call() - expected).max() > _TOLERANCES["float32"]:
            raise ValueError("its results differ from PyTorch's")
        return call

    return {"onnxruntime": partial(checked, onnx_peers.onnx_runtime), "openvino": partial(checked, onnx_peers.openvino)}


def _time_ours(pool: Local, call: Callable[..., Any], *, afresh: bool) -> tuple[float, float]:
    if afresh:
        pool.engine.residents.drop_turned()
    start = time.perf_counter()
    kept = call(keep=True)
    seconds = time.perf_counter() - start
    for resident in _as_tuple(kept):
        pool.delete(resident)
    return pool.last_seconds["kernel"], seconds


def _race(timers: dict[str, Timer], settle: float) -> dict[str, dict[str, float]]:
    """`settle` lets one library's spinning threads go to sleep before the next is timed."""
    laps: dict[str, list[tuple[float, float]]] = {name: [] for name in timers}
    warm = time.perf_counter() + _WARM_UP_SECONDS
    while time.perf_counter() < warm:  # an idle device has slowed its clock
        for timer in timers.values():
            timer()
    for _ in range(_ROUNDS):
        for name, timer in timers.items():
            time.sleep(settle)
            is_slow = timer()[1] > 0.1
            laps[name] += [timer() for _ in range(1 if is_slow else _CALLS)]
    return {
        clock: {name: statistics.median(lap[index] for lap in times) for name, times in laps.items()}
        for index, clock in enumerate(("device", "wall"))
    }
