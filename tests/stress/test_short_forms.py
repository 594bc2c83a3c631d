import pytest

from tests.stress.fuzz import fuzz
from tests.stress.restarts import kill, sigterm
from tests.stress.soak import soak


@pytest.mark.parametrize(("check", "amount"), [(fuzz, 2000), (soak, 6), (sigterm, 1), (kill, 1)])
def test_stress(check, amount):
    assert check(amount).failures == []
