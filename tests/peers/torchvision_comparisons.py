"""Random region requests, answered by torchvision and by a pool or the reference."""

import numpy as np
import torch
from torchvision import ops

from tests.checks import ALIGN_TOLERANCE, random_boxes, random_tensor

SEEDS = range(25)
SAMPLINGS = [{"sampling_ratio": ratio, "aligned": aligned} for ratio in (-1, 1, 2) for aligned in (False, True)]
PYRAMID_OPTIONS = [{"sampling_ratio": 2}, {"sampling_ratio": -1, "canonical_scale": 100, "canonical_level": 3}]


def random_request(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 40, 2).tolist()
    scale = float(rng.choice([1, 0.5, 1 / 16, 0.3, 1.7]))
    output_size = [(7, 7), (3, 5), (1, 1)][seed % 3]
    x = random_tensor((2, 3, height, width), seed=seed)
    return x, random_boxes(40, 2, height, width, scale, seed), output_size, scale


def without_inside_out(boxes):
    return boxes[(boxes[:, -2:] >= boxes[:, -4:-2]).all(axis=1)]


def assert_crops_agree(actual, expected, maps):
    peak = max(np.abs(each).max() for each in maps)
    np.testing.assert_allclose(actual, expected.numpy(), rtol=0, atol=ALIGN_TOLERANCE * peak, strict=True)


def assert_roi_pool_agrees(pool):
    for seed in SEEDS:
        x, boxes, *rest = random_request(seed)
        expected = ops.roi_pool(torch.from_numpy(x), torch.from_numpy(boxes), *rest)
        np.testing.assert_array_equal(pool.roi_pool(x, boxes, *rest), expected.numpy(), strict=True)


def assert_roi_align_agrees(pool, **sampling):
    for seed in SEEDS:
        x, boxes, *rest = random_request(seed)
        if sampling["aligned"] and sampling["sampling_ratio"] <= 0:
            boxes = without_inside_out(boxes)  # torchvision fails to allocate their negative number of samples
        expected = ops.roi_align(torch.from_numpy(x), torch.from_numpy(boxes), *rest, **sampling)
        assert_crops_agree(pool.roi_align(x, boxes, *rest, **sampling), expected, [x])


def assert_multiscale_agrees(pool, **options):
    height, width = 640, 768
    strides = (4, 8, 16, 32)
    maps = [random_tensor((2, 3, height // stride, width // stride), seed=stride) for stride in strides]
    boxes = [random_boxes(150, 1, height, width, seed=image)[:, 1:] for image in range(2)]
    # torchvision's level for a box of negative area is the integer cast of a NaN.
    boxes = [without_inside_out(each) for each in boxes]

    features = {str(level): torch.from_numpy(each) for level, each in enumerate(maps)}
    peer = ops.MultiScaleRoIAlign(list(features), 7, **options)
    expected = peer(features, [torch.from_numpy(each) for each in boxes], [(height, width)] * 2)
    actual = pool.multiscale_roi_align(maps, boxes, 7, [1 / stride for stride in strides], **options)
    assert_crops_agree(actual, expected, maps)
