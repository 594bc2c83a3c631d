import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pytest

import poolhouse
from tests import reference
from tests.checks import assert_identical
from tests.servers import wait_until
from tests.service.samples import BOXES, FEATURES, LIMITS, SMALL, blank

QUOTA = LIMITS["max_resident_bytes"]
POOLED, INDICES = reference.max_pool(SMALL, 2, return_indices=True)


@pytest.fixture(autouse=True)
def _leaves_no_tensors(caller):
    yield
    wait_until(lambda: not caller.metric("resident_tensors"))


def test_use_renews_the_expiry(team, caller):
    resident, end = team.put(SMALL, ttl=2), time.monotonic() + 2.5
    while time.monotonic() < end:
        assert_identical(team.max_pool(resident, 2), POOLED)
        time.sleep(0.05)
    wait_until(lambda: not caller.metric("resident_tensors"))
    with pytest.raises(poolhouse.NotFound):
        team.get(resident)


def test_a_full_quota_refuses_and_evicts_nothing(team, other_team):
    with ExitStack() as stack:
        held = [stack.enter_context(team.put(blank(QUOTA // 4) + i)) for i in range(4)]
        for create in (lambda: team.put(SMALL), lambda: team.max_pool(SMALL, 2, keep=True)):
            with pytest.raises(poolhouse.TooLarge, match="max_resident_bytes"):
                create()
        assert [team.get(resident).max() for resident in held] == [0, 1, 2, 3]
        stack.enter_context(other_team.put(blank(QUOTA)))
        team.delete(held[0])
        stack.enter_context(team.put(SMALL))


def test_concurrent_puts_fill_the_quota_exactly(team):
    def put(_):
        with suppress(poolhouse.TooLarge):
            return team.put(blank(QUOTA // 16))

    with ThreadPoolExecutor(8) as threads:
        held = list(filter(None, threads.map(put, range(24))))
        list(threads.map(team.delete, held))
    assert len(held) == 16


def test_the_channels_last_copy_is_made_once_counted_and_given_up(guarded, team, caller):
    def align():
        launches = guarded.faults.count("launch")
        assert_identical(team.roi_align(resident, BOXES, 2), expected)
        return guarded.faults.count("launch") - launches, caller.metric("device_memory_bytes", use="resident")

    expected, block = team.roi_align(FEATURES, BOXES, 2), 4096
    on_gpu = team.devices()[0]["kind"] == "gpu"  # where so few boxes repay no copy on a first query
    with team.put(FEATURES) as resident:
        if on_gpu:
            assert align() == (1, block)
        assert [align(), align()] == [(2, 2 * block), (1, 2 * block)]
        with team.put(blank(QUOTA - 8 * block)), ExitStack() as stack:
            for _ in range(7):
                stack.enter_context(team.put(SMALL))
            assert align() == (1 if on_gpu else 2, QUOTA)


def test_a_running_request_outlasts_the_deletion_of_its_input(guarded, team):
    resident = team.put(SMALL)
    with ThreadPoolExecutor() as threads, ExitStack() as stack:
        with guarded.faults.inject("launch", "hold") as reached:
            running = threads.submit(team.max_pool, resident, 2)
            reached()
            team.delete(resident)
            for _ in range(4):  # these would take over its memory, were that free
                stack.enter_context(team.put(np.full_like(SMALL, 99)))
        assert_identical(running.result(), POOLED)
    team.delete(resident)
    with pytest.raises(poolhouse.NotFound):
        team.max_pool(resident, 2)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        *[(f"{kind}_pool", [2]) for kind in ("max", "avg", "l2", "adaptive_max", "adaptive_avg")],
        ("lp_pool", [3, 2]),
        ("roi_pool", [BOXES, 2]),
        ("roi_align", [BOXES, 2]),
        ("multiscale_roi_align", [BOXES, 2, [1]]),
    ],
)
def test_every_operator_can_keep_its_result(team, method, arguments):
    def call(source, **options):
        return getattr(team, method)([source] if "multiscale" in method else source, *arguments, **options)

    with team.put(SMALL) as resident, call(resident, keep=True) as kept:
        assert_identical(team.get(kept), call(SMALL))


def test_pooling_and_unpooling_chain_on_the_device(team):
    values, indices = team.max_pool(SMALL, 2, return_indices=True, keep=True)
    with values, indices, team.max_unpool(values, indices, 2, keep=True) as unpooled:
        assert_identical(team.get(unpooled), reference.max_unpool(POOLED, INDICES, 2))


def test_boxes_can_be_resident(team):
    with team.put(BOXES) as boxes:
        assert_identical(team.roi_pool(SMALL, boxes, 2), reference.roi_pool(SMALL, BOXES, 2))


def test_a_tensor_belongs_to_its_key(team, other_team):
    with team.put(SMALL) as resident:
        for use in (other_team.get, lambda source: other_team.max_pool(source, 2)):
            with pytest.raises(poolhouse.NotFound):
                use(resident)
        other_team.delete(resident)
        assert_identical(team.get(resident), SMALL)
