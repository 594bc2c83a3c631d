"""`poolhouse tune`, and the file that it leaves."""

import json
import subprocess
import sys

import pytest

from poolhouse_service import Local, tuning_file
from tests.checks import assert_matches, random_tensor

WINNERS = {"some walk": {"rows": 2}}


@pytest.fixture
def device(pool):
    return pool.engine.fleet.members[0].target.device


@pytest.fixture
def path(tmp_path, device):
    tuning_file.save(tmp_path / "tuning.json", device, WINNERS)
    return tmp_path / "tuning.json"


def tune(path, workload):
    command = [sys.executable, "-m", "poolhouse_service", "tune", "--tuning-file", path, "--workload", workload]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_the_command_stores_winners_that_are_then_used(tmp_path):
    path = tmp_path / "new folder" / "tuning.json"
    tuned = tune(path, "adaptive_max_pool shape=2,64,7,7 output_size=1 layout=NHWC")
    assert tuned.returncode == 0, tuned.stderr
    contents = json.loads(path.read_text())
    assert contents["version"] == 1

    call = {"input": random_tensor((2, 7, 7, 64)), "output_size": 1, "layout": "NHWC"}
    for entry in contents["devices"].values():
        (knobs,) = entry["winners"].values()
        knobs["lanes"] = 4
    path.write_text(json.dumps(contents))
    with Local(tuning_file=path) as local:
        assert_matches(local, "adaptive_max_pool", **call)
        assert local.last_plan.tunable.key in entry["winners"]
        assert "-DLANES=4 " in local.last_plan.launches[0].program.options + " "


@pytest.mark.parametrize("workload", ["max_pool", "pool shape=1,1,4,4", "max_pool shape=1,1,4,4 kernel=2"])
def test_a_bad_workload_is_explained(tmp_path, workload):
    tuned = tune(tmp_path / "tuning.json", workload)
    assert tuned.returncode
    assert "expected the like of" in tuned.stderr
    assert "Traceback" not in tuned.stderr


def test_version_1_opens(tmp_path, device):
    entry = {"kernels": tuning_file._kernels_digest(), "winners": WINNERS}
    text = json.dumps({"version": 1, "devices": {device.identity: entry}}, indent=1)
    (tmp_path / "saved on windows").write_text(text, "utf-8-sig", newline="\r\n")
    assert tuning_file.load(tmp_path / "saved on windows", device) == WINNERS


def test_other_devices_keep_their_entries(path, device):
    other = device._replace(name="another")
    tuning_file.save(path, other, {"some walk": {"rows": 4}})
    assert tuning_file.load(path, device) == WINNERS
    assert tuning_file.load(path, other) == {"some walk": {"rows": 4}}


def test_another_driver_or_kernel_source_is_stale(path, device, caplog, monkeypatch):
    assert tuning_file.load(path, device._replace(driver="newer")) == {}
    monkeypatch.setitem(tuning_file.kernel_sources(), "sweep", "// edited")
    assert tuning_file.load(path, device) == {}
    assert caplog.text.count("ignoring the tuning file") == 2


@pytest.mark.parametrize("text", [b"", b'{"version": 1, "devi', b"\xff\xfe", b"[]", b'{"version": 2, "devices": {}}'])
def test_a_damaged_file_is_ignored_and_never_overwritten(path, device, caplog, text):
    path.write_bytes(text)
    assert tuning_file.load(path, device) == {}
    assert "ignoring the tuning file" in caplog.text
    tuning_file.save(path, device, WINNERS)
    assert tuning_file.load(path, device) == WINNERS
    assert path.with_name("tuning.json.unreadable").read_bytes() == text


def test_knobs_that_no_kernel_offers_are_ignored(path, device, pool):
    call = {"input": random_tensor((1, 2, 9, 40)), "kernel_size": 3, "stride": 2, "padding": 1}
    pool.max_pool(**call)
    tuning_file.save(path, device, {pool.last_plan.tunable.key: {"lanes": 3, "rows": -1, "unheard of": 1}})
    with Local(tuning_file=path) as local:
        assert_matches(local, "max_pool", **call)
        assert local.last_plan.launches == pool.last_plan.launches
