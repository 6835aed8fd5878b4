"""NVIDIA's libraries: that their kernels can be replayed, and that they are clean."""

import json
from pathlib import Path

from harness import Bench, real, serious, variants
from programs import python_with

HERE = Path(__file__).resolve().parent
LEAST_SHARE = 0.95


def program(bench: Bench, name: str, *flags: str) -> Path:
    return bench.programs.cuda(HERE / f"{name}.cu", "-arch=sm_90", *flags)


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


@real
@variants("cublas", "cudnn", "attention", "triton")
def test_products_replay(bench: Bench, variant: str) -> None:
    bench.watch_correct(python_with("torch", "triton"), HERE / "products.py", variant)


@real
@variants("cublas", "cufft", "cusolver")
def test_unwritten_workspaces_are_no_fault(bench: Bench, variant: str) -> None:
    watched = bench.fpwatch(
        "run", "--out=out", program(bench, "workspaces", "-lcublas", "-lcufft", "-lcusolver"), variant
    )
    assert watched.status == 0 and bench.report()["coverage"]["replayed"], watched
    assert serious(bench.report()) == [], watched.stderr
