"""Two PoCL devices, and what the service does when they fail."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pyopencl as cl
import pytest

import poolhouse
from poolhouse_service import Local
from poolhouse_service.engine.task import Abandoned
from poolhouse_service.runtime.faults import DeviceFault
from tests import reference
from tests.checks import assert_identical
from tests.servers import wait_until
from tests.service.calls import Caller, read_answer
from tests.service.faults import faulty_server
from tests.service.samples import BOXES, FEATURES, MEDIUM, MEDIUM_BODY, MIB, SMALL, SMALL_BODY, assert_pooled


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    env = {"POCL_DEVICES": "pthread pthread", "POCL_MEMORY_LIMIT": "1"}
    with faulty_server(tmp_path_factory.mktemp("faults"), env, device="cpu", deadline_seconds=3) as server:
        yield server


@pytest.fixture
def caller(pair):
    caller = Caller(pair)
    wait_until(lambda: caller.metric("device_up") == 2 and health(caller) == (200, 200))
    return caller


@pytest.fixture
def client(pair, caller):
    with poolhouse.Client(pair.url, retries=0) as client:
        yield client


def health(caller):
    return caller.get("/healthz").status, caller.get("/readyz").status


def put_on_each(pair, client, arrays):
    """While one device is busy, a new tensor goes to the other."""
    residents = []
    with ThreadPoolExecutor() as threads:
        for array in arrays:
            with pair.faults.inject("launch", "hold") as reached:
                threads.submit(client.max_pool, residents[0] if residents else SMALL, 2)
                reached()
                residents.append(client.put(array))
            wait_until(Caller(pair).is_idle)
    assert all(Caller(pair).metric("device_memory_bytes", device=index, use="resident") for index in "01")
    return residents


def test_work_goes_to_the_least_loaded(pair, caller):
    def launches():
        return [pair.faults.count(f"launch{index}") for index in range(2)]

    before = launches()
    with pair.faults.inject("launch", "hold") as reached, caller.start(MEDIUM_BODY):
        reached()
        for _ in range(4):
            assert_pooled(caller.post(SMALL_BODY))
    assert sorted(now - then for now, then in zip(launches(), before, strict=True)) == [1, 4]
    wait_until(caller.is_idle)


def test_inputs_on_different_devices_are_brought_together(pair, client):
    pooled = reference.max_pool(SMALL, 2, return_indices=True)
    values, indices = put_on_each(pair, client, pooled)
    with values, indices:
        assert_identical(client.max_unpool(values, indices, 2), reference.max_unpool(*pooled, 2))


def test_out_of_memory_releases_buffers_and_retries_once(pair, caller):
    assert_pooled(caller.post(MEDIUM_BODY), MEDIUM)
    wait_until(lambda: caller.metric("device_memory_bytes", use="idle") > MIB)
    idle, faults = caller.metric("device_memory_bytes", use="idle"), caller.metric("device_faults_total")
    with pair.faults.inject("launch", "no memory"):
        assert_pooled(caller.post(SMALL_BODY))
    with pair.faults.inject("launch", "no memory", "no memory"):
        assert caller.post(SMALL_BODY).problem == (429, "device_memory")
    assert caller.metric("device_memory_bytes", use="idle") < idle
    assert caller.metric("device_faults_total") == faults


def test_what_can_never_fit_is_413(client):
    with pytest.raises(poolhouse.TooLarge) as refusal:
        client.adaptive_max_pool(SMALL, 12_000)
    assert refusal.value.code == "device_memory"


@pytest.mark.parametrize("action", ["error", "silent failure", "hang"])
def test_work_moves_off_a_failed_device_which_is_tested_before_it_returns(pair, caller, action):
    faults = caller.metric("device_faults_total")
    with pair.faults.inject("launch", action):
        assert_pooled(caller.post(SMALL_BODY))
    assert caller.metric("device_faults_total") == faults + 1
    wait_until(lambda: caller.metric("device_up") == 2)


@pytest.mark.parametrize("action", ["error", "silent failure"])
def test_a_failure_everywhere_is_503(pair, caller, action):
    with pair.faults.inject("launch", then=action):
        assert caller.post(SMALL_BODY).problem == (503, "device_fault")


@pytest.mark.parametrize("action", ["silent failure", "hang"])
def test_commands_that_fail_while_a_failed_batch_drains(pair, client, action):
    with pair.faults.inject("launch", action, "no memory") as reached:  # turning the map, then pooling it
        assert_identical(client.roi_pool(FEATURES, BOXES, 2), reference.roi_pool(FEATURES, BOXES, 2))
        reached(4)
    for _ in range(4):
        assert_identical(client.max_pool(SMALL, 2), reference.max_pool(SMALL, 2))


def test_only_the_failed_devices_tensors_are_lost(pair, client):
    doomed, safe = put_on_each(pair, client, [SMALL, SMALL])
    with pair.faults.inject("launch", "error"), pytest.raises(poolhouse.NotFound):
        client.max_pool(doomed, 2)
    with pytest.raises(poolhouse.NotFound):
        client.get(doomed)
    with safe:
        assert_identical(client.get(safe), SMALL)


def test_a_result_is_not_kept_on_a_device_that_failed_meanwhile(pair, caller, client):
    with client.put(SMALL) as resident, ThreadPoolExecutor() as threads:
        with pair.faults.inject("launch", "hold", "error") as reached:
            keeping = threads.submit(client.max_pool, resident, 2, keep=True)
            reached()
            with pytest.raises(poolhouse.NotFound):
                client.max_pool(resident, 2)
        assert isinstance(keeping.exception(), poolhouse.NotFound)
    assert not caller.metric("resident_tensors")


def test_a_probe_that_hangs_takes_its_device_out(pair, caller):
    with pair.faults.inject("self_test0", then="hold"):
        wait_until(lambda: not caller.metric("device_up", device="0"))
        assert sum(device["used"] for device in json.loads(caller.get("/v1/devices").body)) == 1
        assert_pooled(caller.post(SMALL_BODY))
        assert health(caller) == (200, 200)


def test_readiness_follows_real_kernels_and_health_fails_only_without_hope(pair, caller):
    with pair.faults.inject("self_test", then="wrong answer"):
        wait_until(lambda: not caller.metric("device_up"))
        assert caller.post(SMALL_BODY).problem == (503, "no_device")
        wait_until(lambda: health(caller) == (503, 503))
    wait_until(lambda: health(caller) == (200, 200))
    assert_pooled(caller.post(SMALL_BODY))


def test_health_holds_while_devices_are_rebuilt(pair, caller):
    with pair.faults.inject("self_test", then="hold"), pair.faults.inject("launch", then="error"):
        with caller.start(SMALL_BODY) as connection:
            assert read_answer(connection).status == 503
        assert health(caller) == (200, 503)


def test_a_driver_that_is_registered_twice_is_used_once(pool, monkeypatch):
    platforms = cl.get_platforms()
    monkeypatch.setattr(cl, "get_platforms", lambda: platforms * 2)
    with Local() as again:
        assert again.devices() == pool.devices()


def test_a_failed_command_is_reported_though_its_caller_left_early(pool):
    def leave_early():
        with pool.engine.fleet.members[0].device.batch(deadline=1) as batch:
            batch._note("kernel", SimpleNamespace(command_execution_status=-5))
            raise Abandoned

    with pytest.raises(DeviceFault, match="status -5"):
        leave_early()
