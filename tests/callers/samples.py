"""One small call and its answer, so that these tests compile few kernels."""

import numpy as np

X = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
POOLED = np.array([[[[5, 7], [13, 15]]]], np.float32)
INDICES = POOLED.astype(np.uint32)


def on_the_wire(array):
    return {"dtype": array.dtype.name, "shape": list(array.shape), "data": array.tobytes()}


def in_json(array):
    return on_the_wire(array) | {"data": array.ravel().tolist()}
