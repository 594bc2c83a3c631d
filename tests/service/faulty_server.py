"""The `poolhouse` command, with the faults that `Faults` asks for injected where it meets the driver."""

import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pyopencl as cl

from poolhouse_service.__main__ import main
from poolhouse_service.engine import fleet
from poolhouse_service.runtime import compiler, device
from tests.service.faults import Faults

faults, lock = Faults(Path(os.environ["FAULT_FOLDER"])), threading.Lock()
launch, build, self_test = device.Batch.launch, compiler.Compiler.build, device.computes_known_answer
STATUSES = {"error": cl.status_code.OUT_OF_RESOURCES, "no memory": cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE}


def meet(point, handle=None):
    """Carries out the actions that are the same everywhere. Returns any other, and a wait for its rule's end."""
    exact = point if handle is None else f"{point}{handle.platform.get_devices().index(handle)}"
    with lock:
        name = exact if faults.rule(exact) else point
        rule, action = faults.rule(name), None
        if rule:
            action = dict(enumerate(rule["first"])).get(faults.count(name) - rule["start"], rule["then"])
        faults.note(exact)

    def wait():
        while faults.rule(name) == rule:
            time.sleep(0.01)

    if action == "hold":
        wait()
    if action in STATUSES:
        raise cl.RuntimeError(cl._cl._ErrorRecord(msg="injected", code=STATUSES[action], routine=point))
    return action, wait


def faulty_launch(batch, *arguments):
    queue = batch._queue
    action, wait = meet("launch", queue.device)
    if action == "silent failure":  # nothing runs, and later commands succeed
        return batch._note("kernel", SimpleNamespace(command_execution_status=STATUSES["error"]))
    if action == "hang":
        gate = cl.UserEvent(queue.context)
        cl.enqueue_barrier(queue, wait_for=[gate])

        def open_gate():
            wait()
            gate.set_status(cl.command_execution_status.COMPLETE)

        threading.Thread(target=open_gate, daemon=True).start()
    return launch(batch, *arguments)


def faulty_build(self, program):
    if program != compiler.SELF_TEST:
        meet("compile")
    return build(self, program)


def faulty_self_test(context, program):
    action, _ = meet("self_test", context.devices[0])
    return action != "wrong answer" and self_test(context, program)


device.Batch.launch, compiler.Compiler.build = faulty_launch, faulty_build
device.computes_known_answer = faulty_self_test
fleet._PROBE_SECONDS, fleet._HOPELESS_AFTER = 1, 2  # the same course of events, sooner
main()
