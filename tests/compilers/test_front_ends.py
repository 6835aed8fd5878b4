"""Replays each capture as PTX and as machine code, which must give the same errors and warnings."""

from collections import Counter
from pathlib import Path

import pytest
from harness import Bench, line_of, serious, simulated
from programs import tool

FOLDER = Path(__file__).resolve().parents[1] / "cases/captures"
CAPTURES = sorted(each.stem for each in FOLDER.glob("*.fpw") if not each.stem.endswith(".debug"))
Finding = tuple[int | None, str, str]
# What only PTX gives, by the code on the guilty line. docs/machine-code.md describes the first.
ONLY_PTX = {
    # The race is within a warp, where the assembler deletes a __syncwarp() that it finds needless.
    "race.optimised": [("part[t] += part[t + half]", "race")],
    # The assembler was made to miscompile these, so the machine code agrees with the GPU.
    "wrong_result.optimised": [(code, "wrong-result") for code in ("/ divisor", "sqrtf", "% divisor", "__shfl_down")],
}


def only_in_ptx(name: str) -> Counter[Finding]:
    source = FOLDER.parent / Path(name).with_suffix(".cu")
    return Counter((line_of(source, code), "error", kind) for code, kind in ONLY_PTX.get(name, []))


def findings_of(bench: Bench, name: str, *flags: str) -> Counter[Finding]:
    report = bench.replay(*flags, FOLDER / f"{name}.fpw")
    assert report["coverage"]["replayed"] and not report["coverage"]["unchecked"], report["kernels"]
    return Counter((finding["line"], finding["severity"], finding["kind"]) for finding in serious(report))


@simulated
@pytest.mark.parametrize("name", CAPTURES)
def test_machine_code_gives_the_findings_of_ptx(bench: Bench, name: str) -> None:
    tool("nvdisasm")
    ptx, machine_code = findings_of(bench, name), findings_of(bench, name, "--sass")
    assert machine_code + only_in_ptx(name) == ptx
