"""A script that compiles for one device, and proves the device before the service trusts it.

Compilers abort, leak and hold the GIL, so they run here. It imports nothing of the service.
"""

import sys
from array import array
from multiprocessing.connection import Connection

import pyopencl as cl

IDLE_SECONDS = 120
MOST_BUILDS = 200


def computes_known_answer(context: cl.Context, program: cl.Program) -> bool:
    given, answer = array("i", [3, 1, 4, 1, 5, 9, -2, -6]), array("i", [0] * 4)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, flags, hostbuf=data) for data in (given, answer)]
    queue = cl.CommandQueue(context)
    cl.Kernel(program, "self_test")(queue, (4,), (1,), *buffers).wait()
    cl.enqueue_copy(queue, answer, buffers[1])
    return answer.tolist() == [3, 4, 9, -2]


def serve(parent: Connection, device: cl.Device) -> None:
    context = cl.Context([device])
    for _ in range(MOST_BUILDS):
        if not parent.poll(IDLE_SECONDS):
            return
        source, options, is_self_test = parent.recv()
        try:
            program = cl.Program(context, source).build(options)
            if is_self_test and not computes_known_answer(context, program):
                parent.send("it computed a wrong answer")
            else:
                parent.send(bytes(program.binaries[0]))
        except cl.Error as error:
            parent.send(str(error))


if __name__ == "__main__":
    channel, platform, index = map(int, sys.argv[1:])
    serve(Connection(channel), cl.get_platforms()[platform].get_devices()[index])
