"""examples/resnet_stem.py runs as a user would run it."""

import os
import subprocess
import sys
from pathlib import Path

import timm
from PIL import Image
from safetensors.torch import save_file

EXAMPLE = Path(__file__).parents[2] / "examples" / "resnet_stem.py"


def run_example(server, *arguments, **environment):
    finished = subprocess.run(
        [sys.executable, EXAMPLE, *arguments],
        env=os.environ | {"POOLHOUSE_URL": server.url} | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("equal to PyTorch's") == 4
    return finished.stdout


def test_it_names_the_device_and_saves_a_picture(server, client, tmp_path):
    printed = run_example(server, "--output", tmp_path / "stem.png")
    assert next(device["name"] for device in client.devices() if device["used"]) in printed
    with Image.open(tmp_path / "stem.png") as picture:
        assert picture.entropy() > 3  # not a blank canvas


def test_it_runs_offline_on_local_weights_and_a_given_picture(server, tmp_path):
    state = timm.create_model("resnet18").state_dict()
    save_file({key: state[key] for key in state if key.startswith(("conv1.", "bn1."))}, tmp_path / "stem.safetensors")
    Image.radial_gradient("L").save(tmp_path / "gradient.png")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    run_example(server, tmp_path / "gradient.png", "--weights", tmp_path / "stem.safetensors", **offline)
