"""Small programs, each with one known fault or one tempting false alarm. A file in a folder here is a case.

Its comments, which in a Python program start with #, say what must happen:

  // expect: KIND...       each kind, or one of `A|B`, is an error or a warning; `none`: the run is clean
  // also: KIND...         these may be reported too; any other kind is a false alarm
  // <- here               each expected finding names one of the marked lines
  // lines: all            every marked line is named
  // severity: LEVEL       the expected finding has this severity
  // at most: N            there are no more than N errors and warnings
  // names: FIELD=GLOB...  fields of the finding in report.json, such as `tensor.index=3,17`
  // says: LABEL TEXT      a detail of the finding starts so
  // flags: ...            more flags for nvcc; a -gencode or -arch replaces the usual one
  // options: ...          more FPWATCH_OPTIONS
  // miscompile: SED       an edit to the PTX that the assembler sees, which stands in for a compiler's bug
  // varies: WHY           the output differs between runs, so it is not compared with the native run's
  // slow: WHY             only a real GPU runs it
"""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pytest
from harness import Bench, real, serious
from programs import header, python_with

HERE = Path(__file__).resolve().parent
CASES = [
    pytest.param(source, id=f"{source.parent.name}/{source.stem}", marks=[real] if header(source, "slow") else [])
    for source in sorted([*HERE.glob("*/*.cu"), *HERE.glob("*/*.py")])
]
# The kinds for which replay and the GPU may disagree.
DISAGREEMENTS = {"wrong-result", "race"}
STALE = {"uninitialised", "out-of-bounds", "stream-race", "failed-launch"}


def place(finding: dict[str, Any]) -> list[Any]:
    return [finding[name] for name in ("kind", "severity", "message", "line")]


def field(finding: dict[str, Any], path: str) -> str:
    value: Any = finding
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def marked_lines(source: Path) -> set[int]:
    return {number for number, line in enumerate(source.read_text().splitlines(), 1) if " <- here" in line}


def lines_named(source: Path, findings: list[dict[str, Any]]) -> set[int]:
    return {finding["line"] for finding in findings if Path(finding["file"] or "").name == source.name}


def check_expected(source: Path, found: list[dict[str, Any]]) -> None:
    if severity := header(source, "severity"):
        assert severity in [finding["severity"] for finding in found]
    if marked := marked_lines(source):
        assert marked & lines_named(source, found), [(finding["file"], finding["line"]) for finding in found]
    if wanted_detail := header(source, "says"):
        details = [f"{detail['label']} {detail['text']}" for finding in found for detail in finding["details"]]
        assert any(detail.startswith(wanted_detail) for detail in details), details
    for path, pattern in (
        wanted.split("=", 1) for wanted in " ".join(re.findall(r" names: (.*)", source.read_text())).split()
    ):
        values = [field(finding, path) for finding in found]
        assert any(fnmatchcase(value, pattern) for value in values), f"{path} is {values}, not {pattern}"


def watch(bench: Bench, source: Path) -> str:
    """Returns what fpwatch said."""
    if source.suffix == ".py":
        python = python_with(*re.findall(r"^(?:import|from) (\w+)", source.read_text(), re.MULTILINE))
        return bench.watch_python(python, source, compared=not header(source, "varies")).stderr
    edit = header(source, "miscompile")
    program = bench.programs.cuda(source, "-lineinfo", f"-I{HERE}", *header(source, "flags").split(), miscompile=edit)
    # The simulated GPU prefers PTX, which is not what such a program runs.
    own_code = bool(edit) or "-gencode" in header(source, "flags")
    return bench.watch_case(program, header(source, "options"), bool(header(source, "varies")), own_code).stderr


@pytest.mark.parametrize("source", CASES)
def test_acceptance(bench: Bench, source: Path) -> None:
    assert header(source, "expect"), "the case does not say what to expect"
    said = watch(bench, source)
    report = bench.report()
    findings, coverage = serious(report), report["coverage"]
    choices = [word.split("|") for word in header(source, "expect").split() if word != "none"]
    expected = {kind for choice in choices for kind in choice}

    assert {finding["kind"] for finding in findings} <= expected | set(header(source, "also").split()), said
    assert not coverage["diverged"] or expected & DISAGREEMENTS, said
    if not expected:
        assert coverage["replayed"] and report["outcome"] == "clean", said
    for choice in choices:
        found = [finding for finding in findings if finding["kind"] in choice]
        assert found, f"missed {' or '.join(choice)}\n{said}"
        check_expected(source, found)
    if header(source, "lines") == "all":
        assert marked_lines(source) <= lines_named(source, findings), said
    if most := header(source, "at most"):
        assert len(findings) <= int(most), said
    # Their captures hold hazards in place of the events that led to them.
    if expected & STALE:
        assert [place(each) for each in serious(bench.replay("out"))] == [place(each) for each in findings]
