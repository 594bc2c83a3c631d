"""At four times capacity, with disconnects and deletes, every 200 is right and nothing leaks."""

import time
from collections import deque
from contextlib import suppress
from statistics import median

import numpy as np
import psutil
from tqdm import trange

import poolhouse
from tests import reference
from tests.checks import random_tensor
from tests.servers import running_server
from tests.service.calls import Caller
from tests.stress.traffic import Question, callers, judged, pick, questions
from tests.stress.verdict import Verdict

MAX_REQUESTS = 4
CALLERS = 4 * 2 * MAX_REQUESTS  # small and large requests each have that many turns
LIMITS = {
    "max_requests": MAX_REQUESTS,
    "max_inflight_bytes": "32MiB",
    "max_resident_bytes": "64MiB",
    "queue_seconds": 0.05,
    "default_ttl": 5,
}
_ALLOWED_GROWTH_MIB = 64  # what the limits let requests and residents hold comes and goes within this
_EXPECTED = {"right", "busy", "hung up", "deleted", "not found", "over quota"}


class Mix:
    def __init__(self, server, client):
        self._caller, self._client = Caller(server), client
        self._shared = deque(maxlen=16)  # those that fall out are left to expire
        inputs = [random_tensor((1, 1, 128, 128), seed=seed) + np.arange(128, dtype=np.float32) for seed in range(3)]
        self._laborious = [Question(x, None, reference.max_pool(x, 40, 2)) for x in inputs]

    def __call__(self, rng):
        acts = {self._call: 50, self._toil: 10, self._cut_off: 4, self._leave: 4}
        acts |= {self._put: 8, self._use: 18, self._delete: 6}
        try:
            return rng.choices(list(acts), list(acts.values()))[0](rng)
        except poolhouse.Busy:
            return "busy"
        except poolhouse.NotFound:
            return "not found"
        except poolhouse.TooLarge as error:
            return "over quota" if error.code == "max_resident_bytes" else error.code

    def _call(self, rng):
        question = pick(rng)
        return judged(self._client.max_pool(question.input, 2), question)

    def _toil(self, rng):
        """Few bytes, but enough work to count as large."""
        question = rng.choice(self._laborious)
        return judged(self._client.max_pool(question.input, 40, 2), question)

    def _cut_off(self, rng):
        body = pick(rng).body
        with suppress(ConnectionError):
            self._caller.start(body[: rng.randrange(len(body))], length=len(body)).close()
        return "hung up"

    def _leave(self, rng):
        with suppress(ConnectionError), self._caller.start(pick(rng).body) as connection:
            connection.recv(rng.choice([0, 200]))
        return "hung up"

    def _put(self, rng):
        question = pick(rng)
        self._shared.append(pair := (self._client.put(question.input), question))
        return self._pool(*pair)

    def _use(self, rng):
        return self._pool(*rng.choice(self._shared)) if self._shared else self._put(rng)

    def _pool(self, resident, question):
        return judged(self._client.max_pool(resident, 2), question)

    def _delete(self, rng):
        if not self._shared:
            return self._put(rng)
        self._client.delete(rng.choice(self._shared)[0])
        return "deleted"


def soak(seconds=600, seed=0):
    verdict, memory, descriptors = Verdict(), [], []
    with running_server(**LIMITS) as server:
        caller, process = Caller(server), psutil.Process(server.process.pid)
        caller.post(questions()[0].body)
        at_rest = process.num_fds()
        with poolhouse.Client(server.url, retries=0) as client, callers(CALLERS, Mix(server, client), seed) as tally:
            for _ in trange(seconds, desc="soak", unit="s", disable=None):
                time.sleep(1)
                # Buffers kept for reuse have a bound of their own, which takes longer than a short run to reach.
                idle = 0 if client.devices()[0]["kind"] == "gpu" else caller.metric("device_memory_bytes", use="idle")
                memory.append((process.memory_info().rss / 2**20, idle / 2**20))
                descriptors.append(process.num_fds())
        verdict.require_recovery(server)
        verdict.require_soon(lambda: process.num_fds() <= at_rest + 1, "descriptors stay open after the load")
        verdict.require_soon(lambda: not caller.metric("resident_tensors"), "resident tensors outlive their ttl")

    resident = _early_and_late([rss for rss, _ in memory])
    early, late = _early_and_late([rss - idle for rss, idle in memory])
    verdict.require(late - early < _ALLOWED_GROWTH_MIB, f"memory in use grew from {early} to {late} MiB")
    verdict.require_outcomes(tally.counts, allowed=_EXPECTED, needed={"right", "busy", "hung up", "deleted"})
    verdict.figures |= {
        "RSS in MiB, second and last quarter": resident,
        "the same without idle buffers": (early, late),
        "descriptors": _early_and_late(descriptors),
    }
    return verdict


def _early_and_late(samples):
    """The first quarter is left out, as the warm-up."""
    quarter = max(len(samples) // 4, 1)
    return round(median(samples[quarter : 2 * quarter])), round(median(samples[-quarter:]))
