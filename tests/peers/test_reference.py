"""The NumPy reference, which the other tests trust, against PyTorch and torchvision."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests import reference
from tests.checks import random_tensor
from tests.peers import torchvision_comparisons
from tests.peers.torch_samples import OFFERED, assert_samples_agree


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual, expected.numpy())


def assert_same_in_float64(actual, expected):
    np.testing.assert_allclose(actual, expected.numpy(), rtol=1e-12, atol=1e-12, strict=True)


@pytest.mark.parametrize("operator", OFFERED)
def test_pytorchs_operator_samples(operator):
    assert_samples_agree(reference, operator)


def test_roi_pool():
    torchvision_comparisons.assert_roi_pool_agrees(reference)


@pytest.mark.parametrize("sampling", torchvision_comparisons.SAMPLINGS, ids=str)
def test_roi_align(sampling):
    torchvision_comparisons.assert_roi_align_agrees(reference, **sampling)


@pytest.mark.parametrize("options", torchvision_comparisons.PYRAMID_OPTIONS, ids=str)
def test_multiscale_roi_align(options):
    torchvision_comparisons.assert_multiscale_agrees(reference, **options)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_ties_nans_and_infinities(layout):
    x = random_tensor((2, 5, 17, 19), specials=True)
    order = (0, 2, 3, 1) if layout == "NHWC" else (0, 1, 2, 3)
    results = reference.max_pool(x.transpose(order), 3, 2, 1, return_indices=True, layout=layout)
    expected = functional.max_pool2d(torch.from_numpy(x), 3, 2, 1, return_indices=True)
    for ours, theirs in zip(results, expected, strict=True):
        assert_equal(ours, theirs.permute(order))


@pytest.mark.parametrize("p", [0.5, 1, 2, 3.5])
def test_lp_of_positive_values_in_whole_windows(p):
    x = np.abs(random_tensor((2, 3, 9, 11), "float64"))
    assert_same_in_float64(reference.lp_pool(x, p, 3, 2), functional.lp_pool2d(torch.from_numpy(x), p, 3, 2))


@pytest.mark.parametrize("count_include_pad", [False, True])
def test_l2_is_the_root_of_the_average_square(count_include_pad):
    x = random_tensor((2, 3, 8, 11), "float64")
    options = {"ceil_mode": True, "count_include_pad": count_include_pad}
    expected = functional.avg_pool2d(torch.from_numpy(x) ** 2, 3, 2, 1, **options).sqrt()
    assert_same_in_float64(reference.l2_pool(x, 3, 2, 1, **options), expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_round_as_pytorch_does(dtype):
    x = random_tensor((2, 3, 30, 30), "uint8").astype(np.float32)  # float32 sums these exactly
    expected = functional.avg_pool2d(torch.from_numpy(x).to(getattr(torch, dtype)), 4)
    assert_equal(reference.avg_pool(x.astype(dtype), 4).astype(np.float32), expected.float())
