"""Triton, through nvidia-pytriton. Usage: PORT [FOLDER ...], the folders being where to look for torch."""

import sys

import numpy as np


def main() -> None:
    sys.path += sys.argv[2:]  # last, so that this environment keeps its own NumPy
    from pytriton.decorators import sample
    from pytriton.model_config import ModelConfig, Tensor
    from pytriton.triton import Triton, TritonConfig
    from torch_layer import max_pool

    def instance() -> object:
        @sample
        def infer(input: np.ndarray) -> dict[str, np.ndarray]:
            return {"output": max_pool(input)}

        return infer

    config = TritonConfig(http_address="127.0.0.1", http_port=int(sys.argv[1]), allow_grpc=False, allow_metrics=False)
    with Triton(config=config) as triton:
        triton.bind(
            "max_pool",
            [instance(), instance()],  # one computes while the other receives
            inputs=[Tensor(name="input", dtype=np.float32, shape=(-1,) * 4)],
            outputs=[Tensor(name="output", dtype=np.float32, shape=(-1,) * 4)],
            config=ModelConfig(batching=False),
        )
        triton.serve()


if __name__ == "__main__":
    main()
