"""Two simulated GPUs in one process."""

from pathlib import Path
from typing import Any

import pytest
from harness import Bench, line_of, serious, simulated

pytestmark = simulated
SOURCE = Path(__file__).resolve().with_name("two_gpus.cu")


def watch(bench: Bench, *arguments: str) -> dict[str, Any]:
    command = str(bench.programs.cuda(SOURCE, "-lineinfo")), *arguments
    native = bench.run(*command, SIMULATED_GPUS="2")
    watched = bench.fpwatch("run", "--deadline=60000", "--out=out", *command, SIMULATED_GPUS="2")
    assert (native.status, watched.status, watched.stdout) == (0, 0, native.stdout), watched
    return bench.report()


def test_every_launch_on_both_is_watched(bench: Bench) -> None:
    report = watch(bench, "blocking")
    assert (report["outcome"], report["findings"]) == ("clean", [])
    assert report["coverage"]["replayed"] + report["coverage"]["scouted"] == report["coverage"]["launches"] == 48


@pytest.mark.parametrize("copy", ["blocking", "queued", "unified"])
def test_a_nan_is_followed_through_a_peer_copy_to_the_host(bench: Bench, copy: str) -> None:
    found = [(f["kind"], f["severity"], f["line"]) for f in serious(watch(bench, copy, "bad"))]
    assert found == [("nan-born", "error", line_of(SOURCE, "sqrtf"))]
