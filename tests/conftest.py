"""Gives each test a folder of its own, and a GPU: the simulated one, or with --gpu the machine's."""

from pathlib import Path

import pytest
from harness import Bench


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--build", type=Path, default=Path("build"), help="where make put its files")
    parser.addoption("--gpu", action="store_true", help="use the real driver")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "real: needs a real GPU")
    config.addinivalue_line("markers", "simulated: needs the simulated GPU, or none")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    other = "simulated" if config.getoption("--gpu") else "real"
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
