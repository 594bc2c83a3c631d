"""The poolhouse service. `Local` runs it in-process, with no HTTP."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .local import Local

__all__ = ["Local"]


def __getattr__(name: str) -> Any:
    # Imported late, so that the command can explain itself where only the client is installed.
    if name != "Local":
        raise AttributeError(name)
    from .local import Local

    return Local
