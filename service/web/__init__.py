"""The HTTP service: the only layer that imports FastAPI."""

from .server import serve

__all__ = ["serve"]
