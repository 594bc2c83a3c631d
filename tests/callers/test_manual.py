"""The manual's code works as printed."""

import json
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from poolhouse_service.commands import dispatch
from tests.callers.manual import PAGES, ROOT, aimed_at, blocks, run_python
from tests.callers.samples import X


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_blocks(page, server, tmp_path):
    run_python(page, server, tmp_path, with_peers=False)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_each_curl_command_prints_the_reply_shown(server):
    page = ROOT / "docs/http.md"
    commands = [code for code in blocks(page, "sh") if "curl " in code]
    assert commands
    for code, shown in zip(commands, blocks(page, "json"), strict=True):
        assert json.loads(subprocess.check_output(["sh", "-ec", aimed_at(server, code)])) == json.loads(shown)


def test_the_run_commands(server, tmp_path, monkeypatch):
    monkeypatch.setenv("POOLHOUSE_URL", server.url)
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    [code] = [code for code in blocks(ROOT / "docs/client.md", "sh") if "poolhouse run" in code]
    for line in aimed_at(server, code).strip().splitlines():
        dispatch(shlex.split(line, comments=True)[1:])
    assert np.count_nonzero(np.load("restored.npy")) == 4
