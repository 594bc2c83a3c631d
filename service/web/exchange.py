"""What the service knows about one HTTP request while it answers it."""

import re
import secrets
import time
from collections import defaultdict
from collections.abc import Awaitable
from typing import TypeVar

from starlette.types import Receive, Scope

from . import connection
from .admission import Ticket

Outcome = TypeVar("Outcome")

SCOPE_KEY = "poolhouse.exchange"
_SAFE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, ticket: Ticket) -> None:
        self.receive, self.ticket = receive, ticket
        self.connection: connection.Connection = scope[connection.SCOPE_KEY]
        self.headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        offered = self.headers.get("x-request-id", "")
        self.id = offered if _SAFE_ID.fullmatch(offered) else secrets.token_hex(8)
        self.owner = ""
        self.operator = "other"
        self.seconds: dict[str, float] = defaultdict(float)

    async def timed(self, phase: str, step: Awaitable[Outcome]) -> Outcome:
        start = time.perf_counter()
        try:
            return await step
        finally:
            self.seconds[phase] += time.perf_counter() - start
