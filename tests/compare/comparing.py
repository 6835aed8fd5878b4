"""What the tests of `fpwatch compare` share."""

from pathlib import Path
from typing import Any

from harness import SIMULATED_DEADLINE_MS, Bench, Result
from programs import ROOT

HERE = Path(__file__).resolve().parent


def built(bench: Bench, name: str, *flags: str) -> str:
    return str(bench.programs.cuda(HERE / name, "-lineinfo", "-g", f"-I{ROOT}/tests/acceptance", *flags))


def patience(bench: Bench) -> str:
    """A GPU that other tests share may be slow to come to this one."""
    return f"--deadline={SIMULATED_DEADLINE_MS // (6 if bench.gpu else 1)}"


def compare(bench: Bench, *arguments: str | Path, **variables: str) -> Result:
    return bench.fpwatch("compare", "--out=out", patience(bench), *arguments, **variables)


def record(bench: Bench, file: str, *command: str | Path, **variables: str) -> Result:
    result = bench.fpwatch("run", f"--digests={file}", patience(bench), *command, **variables)
    assert result.status == 0, result
    return result


def unsteady(bench: Bench) -> dict[str, str]:
    """Has the simulated GPU take atomics in another order in every other process."""
    return {"SIMULATED_UNSTEADY": str(bench.folder / "backward")}


def agrees(bench: Bench, result: Result) -> dict[str, Any]:
    """Returns what was compared."""
    assert result.status == 0 and "fpwatch: the runs agree" in result.stderr.splitlines()[-1], result.stderr
    report = bench.report()
    assert (report["outcome"], report["findings"]) == ("clean", [])
    compared: dict[str, Any] = report["comparison"]
    return compared


def differs(bench: Bench, result: Result, cause: str | None, source: str = "", mark: str = "") -> dict[str, Any]:
    """Returns the one finding, which stands at a line of the source that ends in the mark."""
    print(result.stderr)
    assert result.status == 1
    findings: list[dict[str, Any]] = bench.report()["findings"]
    (finding,) = findings
    assert (finding["kind"], finding["cause"]) == ("runs-differ", cause)
    if source:
        assert Path(finding["file"]).name == source
        assert (HERE / source).read_text().splitlines()[finding["line"] - 1].endswith(mark)
    return finding


def detail(finding: dict[str, Any], label: str) -> str:
    return " ".join(each["text"] for each in finding["details"] if each["label"] == label)
