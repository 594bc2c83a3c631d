"""Tells a server that runs under `faulty_server` what should go wrong, through files in a folder."""

import json
from contextlib import contextmanager

from tests.servers import running_server, wait_until


class Faults:
    """Points are "compile", "launch", "self_test", and the last two with a device's number after them."""

    def __init__(self, folder):
        self._folder = folder
        (folder / "passed").touch()

    def rule(self, point):
        try:
            return json.loads((self._folder / point).read_text())
        except FileNotFoundError:
            return None

    def note(self, point):
        with (self._folder / "passed").open("a") as passed:
            passed.write(f"{point}\n")

    def count(self, point):
        """How often the server has come to that point."""
        return sum(line.startswith(point) for line in (self._folder / "passed").read_text().splitlines())

    @contextmanager
    def inject(self, point, *first, then=None):
        """Within the block, the first passes meet the `first` actions, and the rest meet `then`.

        It gives a function that waits for a number of passes.
        """
        start, draft = self.count(point), self._folder / "draft"
        draft.write_text(json.dumps({"start": start, "first": first, "then": then}))
        draft.replace(self._folder / point)
        try:
            yield lambda passes=1: wait_until(lambda: self.count(point) >= start + passes)
        finally:
            (self._folder / point).unlink()


@contextmanager
def faulty_server(folder, env=None, **settings):
    faults = Faults(folder)
    variables = {"FAULT_FOLDER": str(folder)} | (env or {})
    with running_server(module="tests.service.faulty_server", env=variables, **settings) as server:
        server.faults = faults
        yield server
