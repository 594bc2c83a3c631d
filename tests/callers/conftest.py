from contextlib import ExitStack

import pytest

from tests.callers.mock_server import MockServer


@pytest.fixture
def mock():
    """Makes a `MockServer` from the steps of its script."""

    def make(*script, started=True):
        server = servers.enter_context(MockServer(*script))
        if started:
            server.start()
        return server

    with ExitStack() as servers:
        yield make
