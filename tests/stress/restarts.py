"""Stopping under load: SIGTERM loses no accepted request, and a client outlives `kill -9`."""

import time
from collections import Counter
from contextlib import ExitStack

from tqdm import trange

import poolhouse
from tests.servers import free_port, running_server, wait_until
from tests.service.calls import Caller, read_answer, was_invited
from tests.stress.traffic import callers, judged, pick, questions
from tests.stress.verdict import Verdict

_CALLERS = 16
_CALLS_BEFORE_STOPPING = 200


def sigterm(rounds=10, seed=0):
    verdict, outcomes = Verdict(), Counter()
    for number in trange(rounds, desc="sigterm", disable=None):
        outcomes += _terminate_under_load(verdict, f"{seed} {number}")
    verdict.require_outcomes(outcomes, allowed={"right", "not accepted"}, needed={"right"})
    return verdict


def _terminate_under_load(verdict, seed):
    with running_server() as server:
        caller = Caller(server)
        caller.post(questions()[0].body)
        with callers(_CALLERS, lambda rng: _call_once_accepted(caller, pick(rng)), seed) as tally:
            _await_calls(tally)
            server.process.terminate()
            verdict.require_soon(lambda: server.process.poll() is not None, "the server did not stop")
        verdict.require_clean_log(server)
    return tally.counts


def _call_once_accepted(caller, question):
    """A request is accepted when the server asks for its body. Any error after that is a loss."""
    try:
        connection = caller.start(length=len(question.body), headers={"Expect": "100-continue"})
    except ConnectionError:
        time.sleep(0.05)
        return "not accepted"
    with connection:
        if not was_invited(connection):
            return "not accepted"
        connection.sendall(question.body)
        return judged(read_answer(connection).output, question)


def kill(rounds=10, seed=0):
    verdict, port = Verdict(), free_port()

    def call(rng):
        question = pick(rng)
        return judged(client.max_pool(question.input, 2), question)

    with poolhouse.Client(f"http://127.0.0.1:{port}", retries=30) as client, ExitStack() as servers:
        server = servers.enter_context(running_server(port=port))
        with callers(_CALLERS, call, seed) as tally:
            for _ in trange(rounds, desc="kill", disable=None):
                _await_calls(tally)
                resident = client.put(questions()[0].input)
                server.process.kill()
                server.process.wait()
                server = servers.enter_context(running_server(port=port))
                verdict.require(_is_lost(client, resident), "a tensor outlived its server")
            _await_calls(tally)
        verdict.require_recovery(server)
    verdict.require_outcomes(tally.counts, allowed={"right"}, needed={"right"})
    return verdict


def _await_calls(tally):
    goal = tally.counts.total() + _CALLS_BEFORE_STOPPING
    wait_until(lambda: tally.counts.total() >= goal)


def _is_lost(client, resident):
    try:
        client.get(resident)
    except poolhouse.NotFound:
        return True
    return False
