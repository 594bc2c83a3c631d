"""examples/node runs as a user would run it."""

import os
import shutil
import subprocess

from tests.callers.manual import ROOT


def test_the_example(server, tmp_path):
    folder = shutil.copytree(ROOT / "examples/node", tmp_path / "node")
    subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=folder, check=True, timeout=120)
    environment = os.environ | {"POOLHOUSE_URL": server.url}
    printed = subprocess.check_output(["node", "pool.mjs"], cwd=folder, env=environment, text=True, timeout=120)
    assert printed == "max_pool [1,1,2,2]: 5 7 13 15\nroi_pool [1,1,2,2]: 5 6 9 10\n"
