import asyncio
import pickle
import threading

import numpy as np
import pytest

import poolhouse
from tests.callers.mock_server import stay_silent, succeed
from tests.callers.samples import INDICES, POOLED, X
from tests.checks import assert_identical
from tests.servers import wait_until


def run(server, scenario):
    async def main():
        async with poolhouse.AsyncClient(server.url) as pool:
            return await scenario(pool)

    return asyncio.run(main())


@pytest.mark.parametrize(
    "call",
    [
        lambda pool: pool.max_pool(X, 2),
        lambda pool: pool.max_unpool(POOLED, INDICES, 2),
        lambda pool: pool.roi_align(X, [[0, 0, 0, 3, 3]], 2, sampling_ratio=2),
        lambda pool: pickle.loads(pickle.dumps(pool)).max_pool(X, 2),
    ],
    ids=["max_pool", "max_unpool", "roi_align", "pickled"],
)
def test_it_answers_as_client_does(server, client, call):
    assert_identical(run(server, call), call(client))


@pytest.mark.parametrize("kernel_size", [0, 9], ids=["by the client", "by the server"])
def test_a_refusal_comes_when_awaited(server, kernel_size):
    pending = poolhouse.AsyncClient(server.url).max_pool(X, kernel_size)
    with pytest.raises(poolhouse.InvalidRequest):
        asyncio.run(pending)


def test_each_task_gets_its_own_answer(server):
    results = run(server, lambda pool: asyncio.gather(*(pool.max_pool(X + n, 2) for n in range(100))))
    assert_identical(np.stack(results), np.stack([POOLED + n for n in range(100)]))


def test_calls_are_in_flight_together(mock):
    everyone = threading.Barrier(20, timeout=20)

    def once_all_have_come(handler):
        everyone.wait()
        succeed(handler)

    results = run(mock(once_all_have_come), lambda pool: asyncio.gather(*(pool.max_pool(X, 2) for _ in range(20))))
    assert_identical(np.stack(results), np.stack([POOLED] * 20))


def test_cancelling_hangs_up_and_sends_nothing_more(mock):
    server = mock(stay_silent, succeed)

    async def scenario(pool):
        pending = asyncio.create_task(pool.max_pool(X, 2))
        await asyncio.to_thread(wait_until, lambda: server.requests)
        pending.cancel()
        with pytest.raises(asyncio.CancelledError):
            await pending
        assert server.caller_left.wait(10)
        await asyncio.sleep(0.4)  # past the first retry
        return await pool.max_pool(X, 2)

    assert_identical(run(server, scenario), POOLED)
    assert len(server.requests) == 2


def test_leaving_async_with_deletes_a_resident(server):
    async def scenario(pool):
        async with await pool.put(X) as resident:
            with pytest.raises(poolhouse.InvalidRequest, match="async with"), resident:
                pass
            assert_identical(await pool.max_pool(resident, 2), POOLED)
        await pool.delete(resident)
        return await asyncio.gather(pool.get(resident), return_exceptions=True)

    assert [type(outcome) for outcome in run(server, scenario)] == [poolhouse.NotFound]
