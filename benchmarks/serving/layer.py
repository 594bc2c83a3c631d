"""The layer that round trips use: ResNet's max pool."""

import numpy as np
import torch

from poolhouse_service.workloads import standard

WINDOW = dict(next(row for row in standard(on_gpu=False) if row.name == "resnet").arguments)
SHAPES = {"4 KB": (1, 1, 32, 32), "3.2 MB": (1, 64, 112, 112), "51 MB": (16, 64, 112, 112)}


def random_input(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32)


def in_pytorch(x: np.ndarray) -> np.ndarray:
    return torch.nn.functional.max_pool2d(torch.from_numpy(x), **WINDOW).numpy()
