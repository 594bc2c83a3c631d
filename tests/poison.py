"""Makes a cell that a kernel skips, or reads before writing, show in its result."""

import numpy as np

POISON = 0x7B  # a large finite value in every type, so it also wins a maximum


def poison_outputs(local):
    for member in local.engine.fleet.members:
        member.device.allocate = _poisoning(member.device)


def _poisoning(device):
    allocate = device.allocate

    def poisoned(size):
        buffer = allocate(size)
        if size:
            with device.batch() as batch:
                batch.write(buffer, np.full(size, POISON, np.uint8))
                batch.finish()
        return buffer

    return poisoned
