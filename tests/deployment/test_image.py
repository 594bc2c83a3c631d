"""Builds the Dockerfile and runs the result, with buildah in a chroot."""

import json
import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

import poolhouse
from tests.deployment.programs import ROOT, assert_pools, attempt, background, is_ready, run
from tests.servers import free_port


@dataclass
class Container:
    buildah: list
    name: str
    config: dict

    def command(self, *words, **settings):
        variables = [f"--env=POOLHOUSE_{name.upper()}={value}" for name, value in settings.items()]
        return [*self.buildah, "run", "--isolation=chroot", *variables, self.name, "--", *words]

    def serve(self, **settings):
        return self.command(*self.config["Entrypoint"], *self.config["Cmd"], **settings)

    def is_healthy(self, port):
        return attempt(*self.command(*self.config["Healthcheck"]["Test"][1:], port=port)).returncode == 0


@pytest.fixture(scope="module")
def container(tmp_path_factory):
    store = tmp_path_factory.mktemp("buildah")
    buildah = ["buildah", "--storage-driver=vfs", f"--root={store}/root", f"--runroot={store}/run"]
    bundle = os.environ.get("PIP_CERT") or os.environ.get("SSL_CERT_FILE")
    try:
        base = run(*buildah, "from", "scratch").strip()
        run(*buildah, "add", base, os.environ["DEPLOYMENT_BASE_TAR"], "/")
        run(*buildah, "commit", "--rm", base, "localhost/base")
        run(
            *(*buildah, "build", "--isolation=chroot", "--pull-never"),
            "--format=docker",  # the OCI format has no health check
            *([f"--secret=id=ca-bundle,src={bundle}"] if bundle else []),
            *("--build-arg=BASE=localhost/base", "--tag=localhost/poolhouse", ROOT),
        )
        config = json.loads(run(*buildah, "inspect", "--type=image", "localhost/poolhouse"))["Docker"]["config"]
        yield Container(buildah, run(*buildah, "from", "--pull-never", "localhost/poolhouse").strip(), config)
    finally:
        shutil.rmtree(store)  # gigabytes, which pytest would keep


def test_it_serves_as_an_ordinary_user_until_told_to_stop(container):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    # A chroot shares this machine's network, so stay on loopback.
    command = container.serve(host="127.0.0.1", port=port, api_key="key")
    with background(*command, ready=lambda: is_ready(url)) as process, poolhouse.Client(url, "key") as client:
        assert_pools(client)
        assert [device["kind"] for device in client.devices() if device["used"]] == ["cpu"]
        assert container.is_healthy(port)

        (server,) = [child for child in process.children(recursive=True) if child.name() == "poolhouse"]
        assert server.uids().effective == 10001
        assert any(path.is_file() for path in Path(f"/proc/{server.pid}/root/var/lib/poolhouse/cache").rglob("*"))
        server.send_signal(signal.SIGTERM)
        process.wait(60)
    assert not container.is_healthy(port)


def test_it_refuses_to_serve_without_a_key(container):
    result = attempt(*container.serve())
    assert result.returncode != 0
    assert "0.0.0.0 is not loopback" in result.stderr


def test_it_announces_nvidias_driver(container):
    assert run(*container.command("cat", "/etc/OpenCL/vendors/nvidia.icd")).strip() == "libnvidia-opencl.so.1"
    assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility" in container.config["Env"]
