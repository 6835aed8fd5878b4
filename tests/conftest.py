"""Gives each test a folder of its own, and a GPU: the simulated one, or with --gpu the machine's."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
from harness import Bench  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--build", type=Path, default=Path("build"), help="where make put its files")
    parser.addoption("--gpu", action="store_true", help="use the real driver")
    parser.addoption("--slow", action="store_true", help="try the tests marked real on the simulated GPU too")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "real: needs a real GPU, or takes long without one")
    config.addinivalue_line("markers", "simulated: needs the simulated GPU, or none")
    # Where make links the nvdisasm that scripts/setup fetched.
    os.environ["PATH"] += f":{config.getoption('--build').resolve()}/fpwatch-cuda/bin"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    other = "simulated" if config.getoption("--gpu") else "real"
    if config.getoption("--gpu") or not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
        items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.fixture(scope="session")
def build(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    # LD_PRELOAD cannot hold a space, and the checkout's path may.
    link = tmp_path_factory.mktemp("link") / "build"
    link.symlink_to(request.config.getoption("--build").resolve())
    return link


@pytest.fixture
def bench(request: pytest.FixtureRequest, build: Path, tmp_path: Path) -> Bench:
    return Bench(build, tmp_path, request.config.getoption("--gpu"))
