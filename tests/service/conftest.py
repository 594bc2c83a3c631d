import pytest

import poolhouse
from tests.servers import wait_until
from tests.service.calls import Caller
from tests.service.faults import faulty_server
from tests.service.samples import KEY, LIMITS, OTHER_KEY, SMALL_BODY


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """Has keys and low limits, and is so patient that nothing times out."""
    key_file = tmp_path_factory.mktemp("keys") / "keys"
    key_file.write_text(f"# the other team\n{OTHER_KEY}\n")
    settings = {"api_key": f"spare,{KEY}", "api_key_file": key_file, "log_format": "json", "log_level": "debug"}
    with faulty_server(tmp_path_factory.mktemp("faults"), queue_seconds=100, **settings, **LIMITS) as server:
        Caller(server, KEY).post(SMALL_BODY)
        yield server


@pytest.fixture
def caller(guarded):
    caller = Caller(guarded, KEY)
    yield caller
    wait_until(caller.is_idle)


@pytest.fixture
def team(guarded):
    with poolhouse.Client(guarded.url, KEY, retries=0) as client:
        yield client


@pytest.fixture
def other_team(guarded):
    with poolhouse.Client(guarded.url, OTHER_KEY, retries=0) as client:
        yield client


@pytest.fixture(scope="session")
def impatient(tmp_path_factory):
    """A caller of a server that has no keys, little room, and short timeouts."""
    settings = {"max_requests": 1, "max_inflight_bytes": "40MiB", "queue_seconds": 0.1, "stall_seconds": 1.5}
    with faulty_server(tmp_path_factory.mktemp("faults"), allowed_hosts="pool.example", **settings) as server:
        yield Caller(server)
