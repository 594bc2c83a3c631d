"""The pages whose code needs torch or tritonclient."""

import pytest

from tests.callers.manual import PAGES, blocks, needs_peers, run_python


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(map(needs_peers, blocks(page, "python")))], ids=lambda page: page.name
)
def test_python_blocks(page, server, tmp_path):
    run_python(page, server, tmp_path, with_peers=True)
