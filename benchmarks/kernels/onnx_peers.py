"""ONNX Runtime and OpenVINO on the CPU, running one ONNX node."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper

from poolhouse_service.workloads import Workload

_NODES = {
    "max_pool": "MaxPool",
    "avg_pool": "AveragePool",
    "max_unpool": "MaxUnpool",
    "adaptive_avg_pool": "GlobalAveragePool",
    "adaptive_max_pool": "GlobalMaxPool",
    "roi_pool": "MaxRoiPool",
    "roi_align": "RoiAlign",
}


def _attributes(workload: Workload) -> dict[str, Any]:
    given = workload.arguments
    if workload.operator == "roi_pool":
        return {"pooled_shape": [given["output_size"]] * 2, "spatial_scale": given["spatial_scale"]}
    if workload.operator == "roi_align":
        sizes = dict.fromkeys(("output_height", "output_width"), given["output_size"])
        sampling = {name: given[name] for name in ("spatial_scale", "sampling_ratio")}
        return sizes | sampling | {"coordinate_transformation_mode": "output_half_pixel"}
    if "kernel_size" not in given:
        return {}
    taps = given["kernel_size"]
    window = {
        "kernel_shape": [taps] * 2,
        "strides": [given.get("stride", taps)] * 2,
        "pads": [given.get("padding", 0)] * 4,
    }
    flags = {"count_include_pad": workload.operator == "avg_pool", "ceil_mode": given.get("ceil_mode")}
    return window | {name: 1 for name, is_set in flags.items() if is_set}


def _feeds(workload: Workload, tensors: dict[str, Any]) -> dict[str, Any]:
    if workload.operator == "roi_align":
        boxes = tensors["boxes"]
        return tensors | {"boxes": boxes[:, 1:].copy(), "images": boxes[:, 0].astype(np.int64)}
    if workload.operator == "max_unpool":  # ONNX counts over the whole tensor
        batch, channels, height, width = workload.shape
        indices = np.moveaxis(tensors["indices"], -1, 1) if workload.layout == "NHWC" else tensors["indices"]
        planes = np.arange(batch * channels).reshape(batch, channels, 1, 1) * height * width
        return tensors | {"indices": np.ascontiguousarray(indices + planes)}
    return tensors


def _model(workload: Workload, feeds: dict[str, Any]) -> bytes:
    """ONNX has only NCHW. For NHWC the node stands between transposes, which a runtime may fuse away."""
    turns, with_indices = workload.layout == "NHWC", workload.arguments.get("return_indices")
    inputs = ["turned" if turns else "input", *list(feeds)[1:]]
    outputs = ["pooled" if turns else "output", *(["positions"] if with_indices else [])]
    nodes = [helper.make_node(_NODES[workload.operator], inputs, outputs, **_attributes(workload))]
    if turns:
        nodes.insert(0, helper.make_node("Transpose", ["input"], ["turned"], perm=[0, 3, 1, 2]))
        nodes.append(helper.make_node("Transpose", ["pooled"], ["output"], perm=[0, 2, 3, 1]))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feeds.items()
    ]
    results = [helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, None)]
    results += [helper.make_tensor_value_info("positions", onnx.TensorProto.INT64, None)] * bool(with_indices)
    graph = helper.make_graph(nodes, workload.name, declared, results)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def onnx_runtime(workload: Workload, tensors: dict[str, Any]) -> Callable[[], Any]:
    import onnxruntime

    feeds = _feeds(workload, tensors)
    session = onnxruntime.InferenceSession(_model(workload, feeds), providers=["CPUExecutionProvider"])
    return lambda: session.run(None, feeds)[0]


def openvino(workload: Workload, tensors: dict[str, Any]) -> Callable[[], Any]:
    from openvino import Core

    feeds, core = _feeds(workload, tensors), Core()
    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(core.read_model(_model(workload, feeds)), "CPU", settings).create_infer_request()
    return lambda: request.infer(feeds, share_inputs=True, share_outputs=True)[0]
