"""Blackwell's tensor memory. With `sm`, the simulated GPU runs a kernel's PTX and fpwatch replays its machine code."""

from pathlib import Path

import pytest
from harness import Bench, Result, incomplete, line_of, serious, simulated
from programs import nvcc, python_with
from toolkit import Toolkit

pytestmark = simulated
HERE = Path(__file__).resolve().parent
EITHER_CODE = pytest.mark.parametrize("code", ["sm", "compute"])


@pytest.fixture(autouse=True)
def blackwell(build: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    if not Toolkit(nvcc(), build).has(100):
        pytest.skip("needs an nvcc that knows sm_100")
    monkeypatch.setenv("SIMULATED_ARCHITECTURE", "100")


def watch(bench: Bench, name: str, code: str, *arguments: str, **variables: str) -> Result:
    flags = (
        "-lineinfo",
        f"-gencode=arch=compute_100a,code={code}_100a",
        f"-L{bench.build.resolve()}/simulated",
        "-lcuda",
    )
    program = bench.programs.cuda(HERE / f"{name}.cu", *flags)
    return bench.fpwatch("run", "--deadline=60000", "--replay=all", "--out=out", program, *arguments, **variables)


@EITHER_CODE
@pytest.mark.parametrize(("name", "count"), [("tensor_products", 24), ("tensor_moves", 20)])
def test_results_are_the_hosts(bench: Bench, name: str, count: int, code: str) -> None:
    assert watch(bench, name, code).stdout == f"{count} of {count} agree\n"
    assert (bench.report()["outcome"], bench.report()["coverage"]["exact"]) == ("clean", count)


@EITHER_CODE
def test_an_overflow_is_found_at_its_product_and_again_in_the_capture(bench: Bench, code: str) -> None:
    watch(bench, "tensor_products", code, "huge")
    expected = [("inf-born", line_of(HERE / "tensor_products.cu", "KERNEL(halves_paired"))]
    for report in bench.report(), bench.replay(*bench.folder.glob("out/*.fpw")):
        assert [(finding["kind"], finding["line"]) for finding in serious(report)] == expected


@EITHER_CODE
def test_no_difference_is_excused_or_blamed(bench: Bench, code: str) -> None:
    incomplete(
        watch(bench, "tensor_products", code, SIMULATED_WRONG="1"), "no GPU of this architecture has confirmed replay"
    )
    coverage = bench.report()["coverage"]
    assert (coverage["unchecked"], bench.findings()) == (coverage["launches"], [])


def test_tritons_products_are_the_hosts(bench: Bench) -> None:
    names = "bf16", "maps", "twice", "nvfp4"
    command = python_with("torch", "triton"), HERE / "triton_products.py", *names
    result = bench.watch_python(*command, compared=False)
    assert result.stdout == "".join(f"{name} True True\n" for name in names)
    assert (bench.report()["outcome"], bench.report()["coverage"]["exact"]) == ("clean", len(names))
