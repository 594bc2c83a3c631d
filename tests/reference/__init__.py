"""A slow, plain NumPy statement of docs/operators.md that shares no arithmetic with the product.

Each function has the name and arguments of a client method, and raises ValueError for what the page
refuses. `function.exact(...)` gives the answer before it is rounded to the output type.
"""

from .pooling import adaptive_avg_pool, adaptive_max_pool, avg_pool, l2_pool, lp_pool, max_pool
from .regions import multiscale_roi_align, roi_align, roi_pool
from .unpooling import max_unpool

__all__ = [
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "avg_pool",
    "l2_pool",
    "lp_pool",
    "max_pool",
    "max_unpool",
    "multiscale_roi_align",
    "roi_align",
    "roi_pool",
]
