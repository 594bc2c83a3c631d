"""Three servers behind HAProxy."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import poolhouse
from poolhouse.wire import replica_of
from tests.checks import assert_identical, random_tensor
from tests.deployment.cluster import Cluster
from tests.deployment.programs import assert_pools
from tests.servers import wait_until

NAMES = ["poolhouse-0", "poolhouse-1", "poolhouse-2"]
TENSOR = random_tensor((1, 3, 8, 8))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        running.start_proxy()
        running.start_replicas(*NAMES)
        yield running


def put_on_each(cluster):
    residents = {}

    def put_another():
        with cluster.client() as client:
            resident = client.put(TENSOR)
        residents[replica_of(resident.id)] = resident
        return len(residents) == len(cluster.replicas)

    wait_until(put_another)
    return residents


def assert_reachable(client, residents):
    for resident in residents:
        for _ in range(4):  # more often than chance would find its replica
            assert_identical(client.get(resident), TENSOR)


def test_stateless_calls_spread_over_the_replicas(cluster):
    before = [cluster.answered(name, "max_pool") for name in NAMES]
    with cluster.client() as client:
        for _ in range(30):
            assert_pools(client)
    shares = np.subtract([cluster.answered(name, "max_pool") for name in NAMES], before)
    assert shares.sum() == 30
    assert shares.min() >= 5


def test_a_resident_works_from_another_client(cluster):
    residents = put_on_each(cluster).values()
    with cluster.client(retries=0) as other:
        assert_reachable(other, residents)
        for resident in residents:
            assert_identical(other.max_pool(resident, 2), other.max_pool(TENSOR, 2))
            other.delete(resident)
            with pytest.raises(poolhouse.NotFound):
                other.get(resident)


def test_one_client_keeps_its_tensors_together(cluster):
    with cluster.client() as client, ThreadPoolExecutor(8) as threads:
        residents = list(threads.map(client.put, [TENSOR] * 16))
    assert len({replica_of(resident.id) for resident in residents}) == 1


def test_a_wrong_key_is_refused_through_the_proxy(cluster):
    with cluster.client("wrong") as client, pytest.raises(poolhouse.Unauthorized):
        client.max_pool(TENSOR, 2)


def test_a_tensor_larger_than_any_buffer_passes_through(cluster):
    large = random_tensor((1, 16, 512, 512))
    with cluster.client() as client, client.put(large) as resident:
        assert_identical(client.get(resident), large)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda ending: ending.name)
def test_losing_a_replica_under_load_loses_only_its_tensors(cluster, ending):
    survivors, stop = put_on_each(cluster), threading.Event()
    with cluster.client() as client, ThreadPoolExecutor(4) as threads:
        lost = client.put(TENSOR)
        victim = replica_of(lost.id)
        del survivors[victim]

        def load():
            for _ in range(20_000):
                assert_pools(client)
                if stop.is_set():
                    return

        def wait_for_calls(name):
            target = cluster.answered(name, "max_pool") + 30
            wait_until(lambda: cluster.answered(name, "max_pool") >= target or any(job.done() for job in jobs))

        jobs = [threads.submit(load) for _ in range(4)]
        try:
            wait_for_calls(victim)
            cluster.replicas[victim].send_signal(ending)
            cluster.replicas[victim].wait(60)
            wait_for_calls(next(iter(survivors)))
            was_loaded = not any(job.done() for job in jobs)
        finally:
            stop.set()
        assert [job.exception() for job in jobs] == [None] * 4
        assert was_loaded

        with pytest.raises(poolhouse.NotFound):
            client.max_pool(lost, 2)
        assert replica_of(client.put(TENSOR).id) in survivors

        cluster.start_replicas(victim)
        assert_reachable(client, survivors.values())
        with pytest.raises(poolhouse.NotFound):
            client.get(lost)


def test_a_new_replica_takes_calls_and_moves_no_tensor(cluster):
    residents = put_on_each(cluster).values()
    cluster.start_replicas("poolhouse-7")
    with cluster.client(retries=0) as client:
        assert_reachable(client, residents)
        for _ in range(8):
            assert_pools(client)
    assert cluster.answered("poolhouse-7", "max_pool") > 0
