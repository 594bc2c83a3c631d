import shutil
import sys

import pytest

from tests.deployment.programs import ROOT, run


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a fresh repository: with uncommitted changes, and without stale build products."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "--message=Snapshot"]):
        run(*git, *words, cwd=folder, env={"GIT_CONFIG_GLOBAL": "/dev/null"})
    return folder


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", f"--wheel-dir={folder}", repository)
    (built,) = folder.iterdir()
    return built


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Installs a requirement into a new environment, and returns its bin folder."""

    def install(requirement):
        folder = tmp_path_factory.mktemp("environment")
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        pip = [sys.executable, "-m", "pip", f"--python={folder}/bin/python"]
        run(*pip, "install", "--no-compile", f"--constraint={ROOT}/constraints.txt", requirement, cwd=folder)
        return folder / "bin"

    return install
