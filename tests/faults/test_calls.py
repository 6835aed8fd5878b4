"""The driver's calls. Each in its header that queues, captures or copies has a handler, or is listed as harmless."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from harness import SIMULATED_DEADLINE_MS, Bench, incomplete, simulated
from programs import ROOT, cuda_root, output_of, tool

ON_WORK = re.compile(r"Launch|[Cc]apture|Memcpy|Cpy|Memset|Graph(?!ics)|\bCUstream\b|\bCUgraphExec\b")


def declared(header: Path) -> set[str]:
    """By the names that a program built with this header calls."""
    text = output_of(tool("cc"), "-E", "-P", header)
    calls = re.findall(r"\bCUresult\s+(cu\w+)\s*(\([^;{]*\))\s*;", text)
    return {name for name, parameters in calls if ON_WORK.search(name + parameters)}


def known() -> list[str]:
    """The globs of every table but the one for unknown calls."""
    text = "".join(source.read_text() for source in sorted(ROOT.glob("cupti/*.c")))
    tables = re.findall(r"^const [^=]* (\w+_handlers|harmless_calls)\[\] = \{(.*?)^\};", text, re.MULTILINE | re.DOTALL)
    return [glob for name, rows in tables if name != "unknown_handlers" for glob in re.findall(r'"(cu[^"]*)"', rows)]


def unknown(header: Path) -> list[str]:
    globs = known()
    return sorted(name for name in declared(header) if not any(fnmatchcase(name, glob) for glob in globs))


@pytest.mark.parametrize("which", ["toolkit", "newest"])
def test_every_call_is_known(which: str) -> None:
    headers = cuda_root().glob("include/cuda.h") if which == "toolkit" else ROOT.glob(".cuda/newest/**/include/cuda.h")
    header = next(headers, None)
    if not header:
        pytest.skip("needs the header that scripts/setup fetches")
    assert {"cuLaunchKernelEx", "cuMemcpyHtoD_v2", "cuStreamEndCapture"} <= declared(header)
    assert unknown(header) == []


def test_new_call_is_noticed(tmp_path: Path) -> None:
    header = tmp_path / "later.h"
    header.write_text("CUresult cuMemcpyFarAway(int size);\nCUresult cuDoWork(CUstream s);\nCUresult cuAsk(int *a);\n")
    assert unknown(header) == ["cuDoWork", "cuMemcpyFarAway"]


@pytest.mark.parametrize("story, severity", [("taken", "error"), ("moved", "error"), ("beside", "warning")])
def test_batched_copies_are_followed(bench: Bench, story: str, severity: str) -> None:
    printed = bench.watch([bench.program("batches"), story]).stdout
    if "needs" in printed:
        pytest.skip(printed)
    assert printed == ("2" if story == "beside" else "nan") + " cudaSuccess\n"
    assert bench.findings() == [("nan-born", severity)]


@simulated
def test_call_of_a_later_driver_is_a_gap(bench: Bench) -> None:
    result = bench.watch([bench.program("graphs"), "waiting"], "out=out:deadline=200", SIMULATED_LATER_CALL="1")
    incomplete(result, "the program called cuMemsetD8_v9, which fpwatch does not follow")


def test_green_contexts_share_scouts_and_scans(bench: Bench) -> None:
    result = bench.watch([bench.program("green")], f"out=out:deadline={SIMULATED_DEADLINE_MS}")
    report = bench.report()
    found = [(f["kind"], f["severity"], f["launch"]) for f in report["findings"]]
    assert result.stdout == "87 cudaSuccess\n" and found == [("nan-born", "warning", 10)], result
    assert report["coverage"]["scanned"] == report["coverage"]["unchecked"] > 0 and not report["gaps"], result
