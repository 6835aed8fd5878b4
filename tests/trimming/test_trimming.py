"""Records each recorded case again with secrets beside its data. The new captures must lack them, and show the same."""

from pathlib import Path
from typing import Any

import pytest
from harness import Bench, serious, simulated
from programs import tool

pytestmark = simulated
TESTS = Path(__file__).resolve().parents[1]
CAPTURES = sorted([*TESTS.glob("cases/captures/*.fpw"), *TESTS.glob("released/*/*.fpw")])
OPTIMISED = [capture for capture in CAPTURES if capture.name.endswith(".optimised.fpw")]
# What a capture of a few events has in common with the whole run.
IN_A_SLICE = "id", "kind", "severity", "kernel", "file", "line", "message", "gpu", "reference", "operands"


def name_of(capture: Path) -> str:
    return f"{capture.parent.name}/{capture.stem}"


def record_again(bench: Bench, capture: Path, choice: str) -> Path:
    """The recorder fails if a secret is in what it wrote."""
    folder = bench.folder / choice
    folder.mkdir()
    result = bench.run(bench.build / "record-again", capture, choice, folder)
    assert result.status == 0, result
    assert int(result.stdout) > 0, "no secret was planted"
    return folder


def replayed(bench: Bench, *arguments: str | Path) -> dict[str, Any]:
    report = bench.replay(*arguments)
    for finding in report["findings"]:
        finding.pop("capture", None)
    return report


def traced(bench: Bench, capture: Path, finding: dict[str, Any]) -> str:
    result = bench.fpwatch("trace", capture, "--finding", str(finding["number"]))
    assert result.status == 0 and result.stdout, result
    return result.stdout.replace(str(capture), "")


@pytest.mark.parametrize("capture", CAPTURES, ids=name_of)
def test_whole_run_gives_the_same_report_and_traces(bench: Bench, capture: Path) -> None:
    again, old = record_again(bench, capture, "all"), replayed(bench, capture)
    assert replayed(bench, again) == old
    for finding in serious(old):
        assert traced(bench, again / "all.fpw", finding) == traced(bench, capture, finding)


@pytest.mark.parametrize("capture", OPTIMISED, ids=name_of)
def test_whole_run_gives_the_same_report_on_machine_code(bench: Bench, capture: Path) -> None:
    tool("nvdisasm")
    assert replayed(bench, "--sass", record_again(bench, capture, "all")) == replayed(bench, "--sass", capture)


@pytest.mark.parametrize("capture", CAPTURES, ids=name_of)
def test_slices_give_the_same_findings(bench: Bench, capture: Path) -> None:
    again, old = record_again(bench, capture, "findings"), serious(replayed(bench, capture))
    sliced = serious(replayed(bench, again)) if any(again.glob("*.fpw")) else []
    for finding in old:
        assert any(all(each.get(key) == finding.get(key) for key in IN_A_SLICE) for each in sliced), finding["message"]
    assert {finding["id"] for finding in sliced} == {finding["id"] for finding in old}
