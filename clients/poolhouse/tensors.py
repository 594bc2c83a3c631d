"""The tensors that callers hold, besides their own arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import isawaitable, iscoroutine
from typing import Any, Self

from .errors import InvalidRequest


@dataclass(frozen=True, eq=False)
class Quantized:
    """An 8- or 16-bit integer tensor that stands for `scale * (values - zero_point)`."""

    values: Any
    scale: float
    zero_point: int


@dataclass(frozen=True)
class Resident:
    """A tensor that stays on the device. Leaving its `with` block deletes it."""

    id: str
    shape: tuple[int, ...]
    dtype: str
    scale: float | None = None
    zero_point: int | None = None
    _delete: Callable[["Resident"], Any] | None = field(default=None, repr=False, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        # The client stays behind, since it holds the API key.
        return Resident, (self.id, self.shape, self.dtype, self.scale, self.zero_point)

    def __enter__(self) -> Self:
        if self._delete is None:
            raise InvalidRequest("a copied Resident has no client to delete it: call pool.delete(resident)")
        return self

    def __exit__(self, *_: object) -> None:
        if self._delete and iscoroutine(pending := self._delete(self)):
            pending.close()
            raise InvalidRequest("this Resident came from an AsyncClient: use `async with`")

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        if self._delete and isawaitable(pending := self._delete(self)):
            await pending
