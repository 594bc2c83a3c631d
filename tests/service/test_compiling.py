import select
from contextlib import ExitStack

from tests import reference
from tests.checks import assert_identical
from tests.servers import wait_until
from tests.service.calls import Caller, pool_body, read_answer
from tests.service.faults import faulty_server
from tests.service.samples import SMALL, SMALL_BODY, assert_pooled


def caching_server(folder, **settings):
    # The driver's folder is named too, or one that this process uses would be inherited.
    return faulty_server(folder, {"POCL_CACHE_DIR": str(folder / "driver")}, cache_dir=folder / "cache", **settings)


def sizes(folder):
    return [file.stat().st_size for file in folder.rglob("*") if file.is_file()]


def lookups(caller, source):
    return caller.metric("program_lookups_total", source=source)


def test_a_program_is_compiled_once_beside_other_work_and_kept(tmp_path):
    new, expected = pool_body(SMALL, kernel_size=3), reference.max_pool(SMALL, 3)
    with caching_server(tmp_path, max_requests=6) as server, ExitStack() as stack:
        caller, faults = Caller(server), server.faults
        assert_pooled(caller.post(SMALL_BODY))
        for_one_window = faults.count("compile")
        with faults.inject("compile", then="hold") as reached:
            waiting = [stack.enter_context(caller.start(new)) for _ in range(3)]
            reached()
            wait_until(lambda: caller.metric("running_requests") == 3)
            assert_pooled(caller.post(SMALL_BODY))
            waiting.append(stack.enter_context(caller.start(new)))
            refused = select.select(waiting, [], [], 60)[0][0]  # half of the turns may wait for the compiler
            assert read_answer(refused).problem == (429, "compiling")
            waiting.remove(refused)
        for connection in waiting:
            assert_identical(read_answer(connection).output, expected)
        assert faults.count("compile") == 2 * for_one_window

    with caching_server(tmp_path) as server:
        caller = Caller(server)
        assert_pooled(caller.post(SMALL_BODY))
        assert faults.count("compile") == 2 * for_one_window
        assert lookups(caller, "disk") >= for_one_window

        for file in (tmp_path / "cache" / "programs").iterdir():
            file.write_bytes(file.read_bytes()[:-100] + bytes(range(100)))
        assert_identical(caller.post(new).output, expected)
        assert faults.count("compile") == 3 * for_one_window


def test_the_caches_are_bounded(tmp_path):
    with caching_server(tmp_path, max_programs=2, max_cache_bytes=1) as server:
        caller, files = Caller(server), []
        for taps in (1, 2, 3, 4, 1):
            compiles = server.faults.count("compile")
            assert_identical(caller.post(pool_body(SMALL, kernel_size=taps)).output, reference.max_pool(SMALL, taps))
            assert server.faults.count("compile") > compiles
            assert not sizes(tmp_path / "cache" / "programs")
            files.append(len([size for size in sizes(tmp_path / "driver") if size]))
        assert files[-1] <= max(files[1:3])
