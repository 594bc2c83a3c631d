"""`poolhouse devices`, `poolhouse run` and the help."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from poolhouse.operators import OPERATORS
from poolhouse_service.commands import dispatch
from tests.callers.samples import INDICES, POOLED, X
from tests.checks import assert_identical


@pytest.fixture(autouse=True)
def _folder_with_a_tensor(server, tmp_path, monkeypatch):
    monkeypatch.setenv("POOLHOUSE_URL", server.url)
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def command(line):
    dispatch(line.split())


def test_devices_lists_what_the_server_found(client, capsys):
    command("devices")
    printed, devices = capsys.readouterr().out, client.devices()
    assert all(device["name"] in printed for device in devices)
    assert printed.count("\n  used\n") == sum(device["used"] for device in devices) > 0


def test_run_needs_no_server(monkeypatch):
    monkeypatch.delenv("POOLHOUSE_URL")
    words = ["run", "max_pool", "x.npy", "--kernel-size", "2", "-o", "y.npy"]
    printed = subprocess.check_output([sys.executable, "-m", "poolhouse_service", *words], text=True)
    assert printed == "y.npy: float32 [1, 1, 2, 2]\n"
    assert_identical(np.load("y.npy"), POOLED)


@pytest.mark.parametrize("saved", [np.asfortranarray(X), X.astype(">f4")], ids=["Fortran", "big-endian"])
def test_run_reads_any_order(saved):
    np.save("saved.npy", saved)
    command("run max_pool saved.npy --kernel-size 2,2 --padding valid -o y.npy")
    assert_identical(np.load("y.npy"), POOLED)


def test_run_saves_indices_that_unpooling_reads():
    command("run max_pool --return-indices x.npy --kernel-size 2 --no-ceil-mode -o y.npy")
    command("run max_unpool y.npy y.indices.npy --kernel-size 2 --output-size 1,1,4,4 -o z.npy")
    assert_identical(np.load("y.indices.npy"), INDICES)
    assert_identical(np.load("z.npy"), X * np.isin(X, INDICES))


def test_run_takes_a_pyramid(client):
    boxes = [[0, 0, 0, 3, 3]]
    np.save("boxes.npy", boxes)
    np.save("coarse.npy", POOLED)
    command("run multiscale_roi_align x.npy coarse.npy boxes.npy --output-size 2 --spatial-scales 1,0.5 -o y.npy")
    assert_identical(np.load("y.npy"), client.multiscale_roi_align([X, POOLED], boxes, 2, [1, 0.5]))


def test_run_prints_the_quantization(capsys):
    np.save("q.npy", X.astype(np.uint8))
    command("run max_pool q.npy --kernel-size 2 --scale 0.5 --zero-point 3 -o y.npy")
    assert capsys.readouterr().out == "y.npy: uint8 [1, 1, 2, 2], scale 0.5, zero point 3\n"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        *[(name, "not a .npy file") for name in ("archive.npz", "text.npy", "empty.npy", "cut.npy", "objects.npy")],
        ("missing.npy", "missing.npy"),
        ("words.npy", "input: expected an array of integers or floats"),
        ("x.npy --stride wide", "stride: "),
        ("x.npy --url ftp://a", "url: "),
    ],
)
def test_run_explains_a_mistake(words, complaint):
    np.savez("archive.npz", X)
    np.savetxt("text.npy", X[0, 0])
    np.save("objects.npy", np.array([{}]))
    np.save("words.npy", ["one"])
    Path("empty.npy").touch()
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-5])
    with pytest.raises(SystemExit, match=f"^poolhouse: .*{complaint}"):
        command(f"run max_pool {words} --kernel-size 2 -o y.npy")
    assert not Path("y.npy").exists()


@pytest.mark.parametrize(
    ("words", "mentioned"),
    [
        ("", "devices"),
        ("serve", "--max-body-bytes"),
        ("devices", "--device"),
        ("tune", "--tuning-file"),
        ("run", "multiscale_roi_align"),
        *[(f"run {operator}", "--layout") for operator in OPERATORS],
    ],
)
def test_help(capsys, words, mentioned):
    with pytest.raises(SystemExit, match=r"^0$"):
        command(f"{words} --help")
    assert mentioned in capsys.readouterr().out
