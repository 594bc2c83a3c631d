"""Runs the code in the README and docs/ against a test server."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    """Each is padded with blank lines, so that a traceback has the page's line numbers."""
    text = page.read_text()
    found = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


def needs_peers(code):
    return bool(re.search(r"^(import|from) (torch|tritonclient)|\btorch\.", code, re.MULTILINE))


def aimed_at(server, code):
    return re.sub(r"(127\.0\.0\.1|localhost):8000", f"127.0.0.1:{server.port}", code)


def run_python(page, server, folder, *, with_peers):
    namespace = {"__name__": "__main__"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POOLHOUSE_URL", server.url)
        patch.chdir(folder)
        for code in blocks(page, "python"):
            if with_peers or not needs_peers(code):
                exec(compile(aimed_at(server, code), page, "exec"), namespace)
