"""Every device algorithm of CUB and Thrust: that their kernels can be replayed, and that they are clean."""

import json
from pathlib import Path

from harness import Bench, real, variants

LEAST_SHARE = 0.95


def program(bench: Bench, name: str) -> Path:
    return bench.programs.cuda(Path(__file__).resolve().with_name(f"{name}.cu"), "-arch=sm_90")


@real
@variants("cub", "thrust")
def test_kernels_can_be_replayed(bench: Bench, variant: str) -> None:
    listing = json.loads(bench.fpwatch("inspect", "--json", program(bench, variant)).stdout)
    replayable = sum(kernel["replayable"] for kernel in listing["kernels"])
    assert replayable >= LEAST_SHARE * len(listing["kernels"]) > 0, listing["obstacles"]


@real
@variants("cub", "thrust")
def test_algorithms_are_clean(bench: Bench, variant: str) -> None:
    bench.watch_correct(program(bench, variant))
