"""The asyncio client."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Self

from .client import DEFAULT_RETRIES, DEFAULT_TIMEOUT
from .operators import Call, Operators
from .remote import Remote
from .transport import Interrupt, interrupt

_MOST_CALLS_AT_ONCE = 256


@cache
def _threads(_process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive `fork`."""
    return ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, thread_name_prefix="poolhouse")


class AsyncClient(Operators[Coroutine[Any, Any, Any]]):
    """`Client`, awaited. Tensors move on worker threads, so a large one never holds up the event loop."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        self._backend = Remote(url, api_key, timeout, retries)

    async def _perform(self, prepare: Callable[[], Call]) -> Any:
        call, hang_up = prepare(), Interrupt()

        def interruptibly() -> Any:
            interrupt.set(hang_up)
            return call()

        try:
            return await asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), interruptibly)
        except asyncio.CancelledError:
            hang_up.fire()
            raise

    async def close(self) -> None:
        self._backend.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"AsyncClient({str(self._backend)!r})"
