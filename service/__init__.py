"""The poolhouse service. `Local` runs it in-process, with no HTTP."""

from .local import Local

__all__ = ["Local"]
