"""The layer that both peers serve."""

import warnings

import numpy as np
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # copying it would slow the peer


@torch.inference_mode()
def max_pool(x: np.ndarray) -> np.ndarray:
    return torch.nn.functional.max_pool2d(torch.from_numpy(x).to(DEVICE), 3, 2, 1).cpu().numpy()
