"""ONNX's node tests for its pooling operators, as the installed onnx package generates them."""

import importlib

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as node_cases

OPERATORS = ("MaxPool", "AveragePool", "LpPool", "GlobalAveragePool", "GlobalMaxPool", "MaxUnpool", "RoiAlign")
AUTO_PADS = {b"SAME_UPPER": "same", b"SAME_LOWER": "same_lower", b"VALID": "valid"}
SET_ASIDE = {
    "test_maxpool_with_argmax_2d_precomputed_strides": "column-major indices are not offered",
    "test_maxunpool_export_4d": "four spatial axes are not offered",
    "test_roialign_mode_max": "RoiAlign with mode=max is not offered",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "it counts the overhang of ceil_mode in the divisor"
    ),
}


def generate_cases():
    # Importing an operator's module generates its cases. The public collector imports every operator's.
    for operator in OPERATORS:
        importlib.import_module(f"{node_cases.__name__}.{operator.lower()}")
    return {case.name: case for case in node_cases._NodeTestCases}


CASES = generate_cases()


def window_of(attributes):
    kernel = attributes.pop("kernel_shape")
    axes = len(kernel)
    pads = attributes.pop("pads", [0] * 2 * axes)
    pairs = list(zip(pads[:axes], pads[axes:], strict=True))
    padding = AUTO_PADS.get(attributes.pop("auto_pad", None), pairs)
    return {"kernel_size": kernel, "stride": attributes.pop("strides", 1), "padding": padding}


def sliding_window_of(attributes):
    ceil_mode = bool(attributes.pop("ceil_mode", 0))
    return window_of(attributes) | {"dilation": attributes.pop("dilations", 1), "ceil_mode": ceil_mode}


def run_node(pool, node, attributes, x, *others):
    """The node's outputs. Each attribute that is honoured is taken out of `attributes`."""
    match node.op_type:
        case "MaxPool" if len(node.output) == 2:
            y, indices = pool.max_pool(x, **sliding_window_of(attributes), return_indices=True, index_scope="tensor")
            return [y, indices.astype(np.int64)]
        case "MaxPool":
            return [pool.max_pool(x, **sliding_window_of(attributes))]
        case "AveragePool":
            counted = bool(attributes.pop("count_include_pad", 0))
            return [pool.avg_pool(x, **sliding_window_of(attributes), count_include_pad=counted)]
        case "LpPool":
            return [pool.lp_pool(x, attributes.pop("p", 2), **sliding_window_of(attributes))]
        case "GlobalAveragePool":
            return [pool.adaptive_avg_pool(x, [1] * (x.ndim - 2))]
        case "GlobalMaxPool":
            return [pool.adaptive_max_pool(x, [1] * (x.ndim - 2))]
        case "MaxUnpool":
            indices, *shape = others
            size = shape[0].tolist() if shape else None
            return [pool.max_unpool(x, indices, **window_of(attributes), output_size=size, index_scope="tensor")]
        case "RoiAlign":
            corners, images = others
            crops = pool.roi_align(
                x,
                np.column_stack([images, corners]),
                (attributes.pop("output_height", 1), attributes.pop("output_width", 1)),
                attributes.pop("spatial_scale", 1.0),
                sampling_ratio=attributes.pop("sampling_ratio", 0),
                aligned=attributes.pop("coordinate_transformation_mode", b"half_pixel") == b"half_pixel",
            )
            return [crops]


def assert_passes(pool, case):
    (node,) = case.model.graph.node
    ((inputs, expected_outputs),) = case.data_sets
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    outputs = run_node(pool, node, attributes, *inputs)
    assert not attributes, f"no argument stands for {attributes}"
    for actual, expected in zip(outputs, expected_outputs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=case.atol, strict=True)


@pytest.mark.parametrize("name", [name for name in CASES if name not in SET_ASIDE])
def test_node(client, name):
    assert_passes(client, CASES[name])


@pytest.mark.parametrize("name", SET_ASIDE)
def test_a_node_is_set_aside_only_while_it_fails(client, name):
    with pytest.raises((AssertionError, ValueError)):
        assert_passes(client, CASES[name])


def test_every_operator_has_cases():
    assert {case.model.graph.node[0].op_type for case in CASES.values()} == set(OPERATORS)
