"""PyTorch's own operator samples, translated into calls of a pool or of the reference."""

import re

import numpy as np
import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db

from tests.checks import SUM_TOLERANCE, assert_rounds_from

POSITIONAL_ARGUMENTS = {
    "max_pool": ("kernel_size", "stride", "padding", "dilation", "ceil_mode", "return_indices"),
    "avg_pool": ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad", "divisor_override"),
    "adaptive_max_pool": ("output_size", "return_indices"),
    "adaptive_avg_pool": ("output_size",),
    "max_unpool": ("indices", "kernel_size", "stride", "padding", "output_size"),
}
NOT_OFFERED = {
    "nn.functional.fractional_max_pool2d": "its windows are drawn at random",
    "nn.functional.fractional_max_pool3d": "its windows are drawn at random",
    "max_pool2d_with_indices_backward": "there are no gradients",
}
POOLING_OPERATORS = [operator for operator in op_db if "pool" in operator.name]
OFFERED = [pytest.param(op, id=op.full_name) for op in POOLING_OPERATORS if op.name not in NOT_OFFERED]


def translate(operator, sample):
    method, axes = re.fullmatch(r"nn\.functional\.(\w+)(\d)d", operator.name).groups()
    arguments = dict(zip(POSITIONAL_ARGUMENTS[method], sample.args, strict=False)) | sample.kwargs
    arguments["input"] = sample.input
    if arguments.get("stride") == ():
        del arguments["stride"]
    # PyTorch knows the number of axes from the function's name, and repeats a lone entry over them.
    for name in arguments.keys() & {"kernel_size", "stride", "padding", "dilation", "output_size"}:
        value = arguments[name]
        if value is not None:
            entries = [value] if isinstance(value, int) else list(value)
            arguments[name] = entries * int(axes) if len(entries) == 1 else entries
    return method, {name: v.numpy() if torch.is_tensor(v) else v for name, v in arguments.items()}


def assert_sample_agrees(pool, operator, sample):
    method, arguments = translate(operator, sample)
    if (arguments.get("divisor_override") or 0) < 0:  # PyTorch allows it; here it is a documented error
        with pytest.raises(ValueError, match=r"divisor_override|-2"):
            getattr(pool, method)(**arguments)
        return

    actual = getattr(pool, method)(**arguments)
    expected = operator(sample.input, *sample.args, **sample.kwargs)
    if arguments.get("return_indices"):
        (actual, indices), (expected, expected_indices) = actual, expected
        np.testing.assert_array_equal(indices, expected_indices.numpy().astype(np.uint32), strict=True)
    if "avg" in method:
        exact = operator(sample.input.double(), *sample.args, **sample.kwargs).numpy()
        magnitude = operator(sample.input.double().abs(), *sample.args, **sample.kwargs).numpy()
        assert_rounds_from(actual, exact, SUM_TOLERANCE * magnitude, np.dtype(np.float32))
    else:
        np.testing.assert_array_equal(actual, expected.numpy(), strict=True)


def assert_samples_agree(pool, operator):
    torch.manual_seed(0)
    samples = list(operator.sample_inputs("cpu", torch.float32))
    assert samples
    for sample in samples:
        try:
            assert_sample_agrees(pool, operator, sample)
        except (AssertionError, ValueError) as error:
            error.add_note(sample.summary())
            raise
