import pytest

from tests.kernels.forcing import force_variant, posing_as


@pytest.fixture(scope="session", params=["cpu", "gpu"])
def posing(request):
    with posing_as(request.param) as local:
        yield local


@pytest.fixture
def device(posing):
    """A `Local` for each kind of device, on its default variants."""
    force_variant(posing, 0)
    return posing
