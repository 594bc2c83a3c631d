"""The blocking client."""

from .operators import BlockingOperators
from .remote import Remote

DEFAULT_TIMEOUT = 300.0
DEFAULT_RETRIES = 6


class Client(BlockingOperators):
    """Calls a poolhouse server. One instance serves many threads, can be pickled, and survives `fork`.

    `url` and `api_key` default to POOLHOUSE_URL and POOLHOUSE_API_KEY. `timeout` is the longest silence
    to wait out, in seconds. A refused connection or a busy server is tried `retries` more times.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        self._backend = Remote(url, api_key, timeout, retries)

    def __repr__(self) -> str:
        return f"Client({str(self._backend)!r})"
