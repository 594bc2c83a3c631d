"""The package as users get it, run outside the checkout."""

import sys
import zipfile

import pytest

import poolhouse
from tests.deployment.programs import assert_pools, attempt, background, is_ready, run
from tests.servers import free_port


@pytest.fixture(scope="module")
def from_wheel(install, wheel):
    return install(f"{wheel}[server]")


@pytest.fixture(scope="module")
def from_git(install, repository):
    return install(f"poolhouse[server] @ git+file://localhost{repository}")  # pip 23 needs the host


@pytest.fixture(scope="module")
def client_only(install, wheel):
    return install(wheel)


def test_the_wheel_holds_the_two_packages_whole_and_nothing_else(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = {
        f"{package}/{path.relative_to(repository / folder)}"
        for package, folder in {"poolhouse": "clients/poolhouse", "poolhouse_service": "service"}.items()
        for path in (repository / folder).rglob("*")
        if path.is_file()
    }
    assert packed == sources
    assert {"poolhouse/py.typed", "poolhouse_service/py.typed", "poolhouse_service/kernels/windows.cl"} <= packed


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_an_installed_server_answers(request, source, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [request.getfixturevalue(source) / "poolhouse", "serve", f"--port={port}", f"--cache-dir={tmp_path}"]
    with background(*command, cwd=tmp_path, ready=lambda: is_ready(url)), poolhouse.Client(url) as client:
        assert_pools(client)


def test_the_client_works_without_the_servers_dependencies(client_only, server, tmp_path):
    script = f"""
import importlib.util, poolhouse
print([name for name in ("pyopencl", "fastapi") if importlib.util.find_spec(name)])
print(poolhouse.Client({server.url!r}).max_pool([[[[1.0, 4.0], [3.0, 2.0]]]], 2).tolist())
"""
    assert run(client_only / "python", "-c", script, cwd=tmp_path).splitlines() == ["[]", "[[[[4.0]]]]"]


def assert_stops_with(advice, result):
    assert result.returncode == 1
    assert advice in result.stderr
    assert "Traceback" not in result.stderr


def test_the_command_asks_for_the_extra(client_only, tmp_path):
    assert_stops_with("[server]", attempt(client_only / "poolhouse", "serve", cwd=tmp_path))


def test_serving_without_a_device_gives_advice(install, wheel, tmp_path):
    programs = install(f"{wheel}[server]")
    # pyopencl finds the wheel's driver wherever the vendors folder is.
    run(sys.executable, "-m", "pip", f"--python={programs}/python", "uninstall", "--yes", "pocl-binary-distribution")
    result = attempt(programs / "poolhouse", "serve", "--port=0", cwd=tmp_path, env={"OCL_ICD_VENDORS": tmp_path})
    assert_stops_with("apt-get install -y pocl-opencl-icd", result)
