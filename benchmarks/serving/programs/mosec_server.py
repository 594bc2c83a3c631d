"""mosec on the cheapest body there is: four int32 lengths, then the floats. Usage: PORT"""

import sys

import mosec
import numpy as np


class MaxPool(mosec.Worker):
    resp_mime_type = "application/octet-stream"

    def __init__(self) -> None:
        super().__init__()
        from torch_layer import max_pool  # only workers need torch

        self._max_pool = max_pool

    def deserialize(self, data: bytes) -> np.ndarray:
        return np.frombuffer(data, np.float32, offset=16).reshape(np.frombuffer(data, np.int32, 4))

    def forward(self, data: np.ndarray) -> np.ndarray:
        return self._max_pool(data)

    def serialize(self, data: np.ndarray) -> bytes:
        return b"".join([np.array(data.shape, np.int32).data, data.data])


if __name__ == "__main__":
    limits = ["--max-request-size", str(1 << 30), "--timeout", "120000"]
    sys.argv[1:] = ["--address", "127.0.0.1", "--port", sys.argv[1], "--log-level", "error", *limits]
    server = mosec.Server()
    server.append_worker(MaxPool, num=2)  # one computes while the other receives
    server.run()
