"""Runs the long stress checks, each against a server of its own on loopback."""

import argparse
import sys
import time

from tests.stress.fuzz import fuzz
from tests.stress.restarts import kill, sigterm
from tests.stress.soak import soak

CHECKS = {
    "fuzz": lambda options: fuzz(options.requests, options.seed),
    "soak": lambda options: soak(options.seconds, options.seed),
    "sigterm": lambda options: sigterm(options.rounds, options.seed),
    "kill": lambda options: kill(options.rounds, options.seed),
}
_FAILURES_SHOWN = 20


def main():
    parser = argparse.ArgumentParser("python -m tests.stress", description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(CHECKS)}; by default all")
    parser.add_argument("--requests", type=int, default=100_000, help="for fuzz")
    parser.add_argument("--seconds", type=int, default=600, help="for soak")
    parser.add_argument("--rounds", type=int, default=10, help="for sigterm and kill")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.checks) - CHECKS.keys():
        parser.error(f"no such check: {', '.join(unknown)}")

    has_failed = False
    for name in options.checks or CHECKS:
        start = time.monotonic()
        verdict = CHECKS[name](options)
        summary = f"{len(verdict.failures)} FAILURES" if verdict.failures else "passed"
        print(f"{name}: {summary} in {time.monotonic() - start:.0f} s")
        for line in [
            *(f"{key}: {value}" for key, value in verdict.figures.items()),
            *verdict.failures[:_FAILURES_SHOWN],
        ]:
            print(f"  {line}", flush=True)
        has_failed |= bool(verdict.failures)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
