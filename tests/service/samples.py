"""The keys, limits and tensors that the service's tests share."""

import numpy as np

from tests import reference
from tests.checks import assert_identical, random_boxes, random_tensor
from tests.service.calls import pool_body

MIB = 1 << 20
KEY, OTHER_KEY = "first-secret", "second-secret"
LIMITS = {
    "max_body_bytes": 32 * MIB,
    "max_argument_bytes": MIB // 16,
    "max_nesting": 4,
    "max_boxes": 100,
    "max_output_bytes": 16 * MIB,
    "max_work": 10**9,
    "max_resident_bytes": MIB,
    "max_requests": 4,
}

SMALL = random_tensor((1, 2, 6, 6))
FEATURES = random_tensor((1, 8, 6, 6))  # enough channels that region operators turn it
SMALL_BODY = pool_body(SMALL)
BOXES = random_boxes(3, 1, 6, 6)
MEDIUM = random_tensor((1, 8, 256, 256))  # large by its bytes alone
MEDIUM_BODY = pool_body(MEDIUM)


def assert_pooled(answer, array=SMALL):
    assert_identical(answer.output, reference.max_pool(array, 2))


def blank(size):
    return np.zeros((1, 1, size // 4096, 1024), np.float32)
