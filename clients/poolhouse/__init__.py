"""The client of poolhouse, a pooling service for any OpenCL device."""

from .async_client import AsyncClient
from .client import Client
from .errors import Busy, InvalidRequest, NotFound, PoolhouseError, ServerError, TooLarge, Unauthorized, Unavailable
from .tensors import Quantized, Resident

__all__ = [
    "AsyncClient",
    "Busy",
    "Client",
    "InvalidRequest",
    "NotFound",
    "PoolhouseError",
    "Quantized",
    "Resident",
    "ServerError",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
]
