"""What a stress check found, and what every one of them asks of its server afterwards."""

import re
from dataclasses import dataclass, field

from tests.servers import wait_until
from tests.service.calls import Caller


@dataclass
class Verdict:
    figures: dict = field(default_factory=dict)
    failures: list = field(default_factory=list)

    def require(self, holds, failure):
        if not holds:
            self.failures.append(failure)

    def require_soon(self, condition, failure):
        try:
            wait_until(condition)
        except AssertionError:
            self.failures.append(failure)

    def require_outcomes(self, counts, *, allowed, needed):
        self.figures["outcomes"] = dict(counts.most_common(10))
        self.failures += [f"{counts[outcome]} calls ended in: {outcome}" for outcome in counts.keys() - allowed]
        self.failures += [f"no call ended in: {outcome}" for outcome in needed - counts.keys()]

    def require_clean_log(self, server):
        errors = re.findall(r"^\S+ \S+ ERROR .*?(?=^\d{4}-|\Z)", server.log, re.MULTILINE | re.DOTALL)
        self.failures += [f"the server logged: {error[-1500:]}" for error in errors]

    def require_recovery(self, server):
        self.require_clean_log(server)
        if server.process.poll() is not None:
            self.failures.append(f"the server died with status {server.process.returncode}: {server.log[-1500:]}")
            return
        self.require_soon(Caller(server).is_idle, "memory or turns are still held, with no request running")
