import pytest
from hypothesis import HealthCheck, settings

import poolhouse
from poolhouse_service import Local
from tests.poison import poison_outputs
from tests.servers import running_server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def pool():
    with Local() as local:
        poison_outputs(local)
        yield local


@pytest.fixture(scope="session")
def server():
    with running_server() as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with poolhouse.Client(server.url) as connected:
        yield connected
