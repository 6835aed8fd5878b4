"""Architectures that no GPU has confirmed. `make target-table` tries every kernel, where this tries a share."""

from pathlib import Path

import pytest
from harness import Bench, Result, incomplete, line_of, serious, simulated
from programs import ROOT, nvcc
from toolkit import Toolkit

pytestmark = simulated
STEPS = Path(__file__).resolve().with_name("steps.cu")
SMALL_FLOATS = STEPS.with_name("small_floats.cu")
UNCONFIRMED = "no GPU of this architecture has confirmed replay"


def targets(*numbers: int) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("target", numbers)


def toolkit_for(build: Path, target: int) -> Toolkit:
    toolkit = Toolkit(nvcc(), build)
    if not toolkit.has(target):
        pytest.skip(f"needs an nvcc that knows sm_{target}")
    return toolkit


def run_steps(bench: Bench, target: int, code: str, *arguments: str, **variables: str) -> Result:
    toolkit_for(bench.build, target)
    program = bench.programs.cuda(STEPS, "-lineinfo", f"-gencode=arch=compute_{target},code={code}_{target}")
    command = "run", "--deadline=60000", "--out=out", str(program), *arguments
    return bench.fpwatch(*command, SIMULATED_ARCHITECTURE=str(target), **variables)


@targets(80, 89, 100, 120)
def test_forms_agree(build: Path, target: int) -> None:
    score = toolkit_for(build, target).forms(target, one_in=3)
    assert score.agreeing == score.tried > 480, score.log


@targets(80, 100, 120)
def test_random_kernels_agree(build: Path, target: int) -> None:
    score = toolkit_for(build, target).random(target, 25)
    assert score.agreeing == score.tried == 25, score.log


@targets(80, 120)
def test_a_scout_of_machine_code_finds_a_late_nan(bench: Bench, target: int) -> None:
    run_steps(bench, target, "sm", "bad")
    report = bench.report()
    assert [(f["kind"], f["line"]) for f in serious(report)] == [("nan-born", line_of(STEPS, "sqrtf"))]
    assert report["coverage"]["scouted"] > 15 and not report["coverage"]["unchecked"]


@pytest.mark.parametrize("code", ["sm", "compute"])
def test_a_difference_makes_the_run_incomplete_despite_a_scan_or_a_scout(bench: Bench, code: str) -> None:
    incomplete(run_steps(bench, 80, code, SIMULATED_WRONG="1"), UNCONFIRMED)
    assert (bench.report()["outcome"], bench.findings()) == ("incomplete", [])


def test_machine_code_that_never_agreed_gets_no_scout(bench: Bench) -> None:
    run_steps(bench, 80, "sm", SIMULATED_WRONG="1")
    assert not bench.report()["coverage"]["scouted"]


def test_inspect_takes_one_architecture_and_says_that_it_is_unconfirmed(bench: Bench) -> None:
    flags = "-fatbin", "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90"
    fatbin = bench.programs.cuda(STEPS.with_name("dot.cu"), *flags)
    older, newest = bench.fpwatch("inspect", "--architecture=sm_86", fatbin), bench.fpwatch("inspect", fatbin)
    assert older.stdout.count("yes  sass sm_80") == newest.stdout.count("yes  sass sm_90") == 4
    assert "No sm_86 GPU has confirmed" in older.stdout and "confirmed" not in newest.stdout
    sampled = bench.fpwatch("inspect", "--sample=2", fatbin).stdout.splitlines()[:-1]
    assert sampled and set(sampled) < set(newest.stdout.splitlines())


@pytest.mark.parametrize("code", ["sm", "compute"])
def test_a_bfloat16_sum_that_is_made_of_multiply_adds_is_checked(bench: Bench, code: str) -> None:
    source = ROOT / "tests/cases/accuracy_loss.cu"
    program = bench.programs.cuda(source, "-lineinfo", f"-gencode=arch=compute_80,code={code}_80")
    bench.fpwatch("run", "--deadline=60000", "--replay=all", "--out=out", program, SIMULATED_ARCHITECTURE="80")
    found = [(finding["kind"], finding["line"]) for finding in serious(bench.report())]
    assert ("accuracy-loss", line_of(source, "sum += Total")) in found


def small_floats(bench: Bench, code: str, source: Path = SMALL_FLOATS) -> Path:
    toolkit_for(bench.build, 120)
    return bench.programs.cuda(source, "-lineinfo", f"-gencode=arch=compute_120a,code={code}_120a")


@pytest.mark.parametrize("code", ["sm", "compute"])
def test_fp4_and_fp6_convert_as_nvidias_host_code_does(bench: Bench, code: str) -> None:
    assert bench.run(small_floats(bench, code), SIMULATED_ARCHITECTURE="120").stdout == "131072 of 131072 agree\n"


@pytest.mark.parametrize("code", ["sm", "compute"])
def test_fp4_hides_a_nan_and_its_rounding_is_no_finding(bench: Bench, code: str) -> None:
    command = "run", "--deadline=60000", "--out=out", small_floats(bench, code)
    bench.fpwatch(*command, "ordinary", SIMULATED_ARCHITECTURE="120")
    assert bench.report()["outcome"] == "clean"
    bench.fpwatch(*command, "zeros", SIMULATED_ARCHITECTURE="120")
    assert [finding["kind"] for finding in serious(bench.report())] == ["nan-dropped"]


@pytest.mark.parametrize("code", ["sm", "compute"])
def test_products_of_fp4_and_fp6_and_with_block_scales_are_the_hosts(bench: Bench, code: str) -> None:
    program = small_floats(bench, code, STEPS.with_name("scaled_products.cu"))
    assert bench.run(program, SIMULATED_ARCHITECTURE="120").stdout == "1024 of 1024 agree\n"
    command = "run", "--deadline=60000", "--out=out", program
    bench.fpwatch(*command, SIMULATED_ARCHITECTURE="120")
    assert (bench.report()["outcome"], bench.report()["coverage"]["exact"]) == ("clean", 8)
    bench.fpwatch(*command, "huge", SIMULATED_ARCHITECTURE="120")
    assert {finding["kind"] for finding in serious(bench.report())} == {"inf-born"}
