"""The oldest and the newest nvcc, each with one target. `make test-toolkits` fetches them."""

from pathlib import Path

import pytest
from harness import Bench, line_of, serious, simulated
from programs import ROOT
from toolkit import Toolkit

pytestmark = [simulated, pytest.mark.parametrize(("version", "target"), [("12.6", 80), ("13.5", 120)])]


@pytest.fixture
def toolkit(build: Path, version: str) -> Toolkit:
    nvcc = build / "toolkits" / version / "bin/nvcc"
    if not nvcc.exists():
        pytest.skip(f"needs nvcc {version}")
    return Toolkit(nvcc, build)


def test_machine_code_agrees_with_ptx(toolkit: Toolkit, target: int) -> None:
    forms, random = toolkit.forms(target, one_in=8), toolkit.random(target, 10)
    assert forms.tried > 150 and 100 * forms.agreeing >= 99 * forms.tried, forms.log
    assert random.agreeing == random.tried == 10, random.log


def test_math_functions_are_recognised(toolkit: Toolkit, target: int) -> None:
    score = toolkit.routines(target, "ptx")
    assert 100 * score.agreeing >= 95 * score.tried > 0, score.log


@pytest.mark.parametrize(("case", "call"), [("shuffled_double", "sqrt("), ("log_of_negative_double", "log(in")])
def test_a_nan_is_found_at_its_call(bench: Bench, toolkit: Toolkit, target: int, case: str, call: str) -> None:
    source = ROOT / f"tests/acceptance/toolkit/{case}.cu"
    runtime = "-cudart=none", "-cudadevrt=none", f"-L{bench.build}/simulated", "-lcudart"
    program = bench.programs.build(
        toolkit.nvcc, source, f"-arch=sm_{target}", "-lineinfo", f"-I{source.parents[1]}", *runtime
    )
    bench.fpwatch("run", "--deadline=60000", "--out=out", program, SIMULATED_ARCHITECTURE=str(target))
    found = [(finding["kind"], finding["severity"], finding["line"]) for finding in serious(bench.report())]
    assert found == [("nan-born", "error", line_of(source, call))]
