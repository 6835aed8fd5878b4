"""Records each recorded case again with secrets beside its data. The new captures must lack them, and show the same."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1]
BUILD = Path(sys.argv[1]).resolve()
# What a capture of a few events has in common with the whole run.
IN_A_SLICE = "id", "kind", "severity", "kernel", "file", "line", "message", "gpu", "reference", "operands"
planted: list[int] = []


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} exited with {done.returncode}: {done.stderr[-500:]}")
    return done.stdout


def replayed(captures: Path, *flags: str) -> Any:
    with tempfile.TemporaryDirectory() as out:
        run(BUILD / "fpwatch", "replay", *flags, "--out", out, captures)
        report = json.loads(Path(out, "report.json").read_text())
    for finding in report["findings"]:
        finding.pop("capture", None)
    return report


def traced(capture: Path, finding: dict[str, Any]) -> str:
    return run(BUILD / "fpwatch", "trace", capture, "--finding", str(finding["number"])).replace(str(capture), "")


def differences(capture: Path, work: Path) -> Iterator[str]:
    for choice in "all", "findings":
        (work / choice).mkdir()
        planted.append(int(run(BUILD / "record-again", capture, choice, work / choice)))
    old, new = replayed(capture), replayed(work / "all")
    yield from (f"capture=all changes the report's {key}" for key in old if old[key] != new[key])
    lists = capture.name.endswith(".optimised.fpw") and shutil.which("nvdisasm")
    if lists and replayed(capture, "--sass") != replayed(work / "all", "--sass"):
        yield "capture=all changes the report on the machine code"
    serious = [finding for finding in old["findings"] if finding["severity"] != "note"]
    if not serious:
        return
    sliced = replayed(work / "findings")["findings"]
    for finding in serious:
        if traced(capture, finding) != traced(work / "all/all.fpw", finding):
            yield f"capture=all changes the trace of: {finding['message']}"
        if not any(all(each.get(key) == finding.get(key) for key in IN_A_SLICE) for each in sliced):
            yield f"capture=findings loses: {finding['message']}"
    known = {finding["id"] for finding in serious}
    for finding in sliced:
        if finding["severity"] != "note" and finding["id"] not in known:
            yield f"capture=findings invents: {finding['message']}"


def problems(capture: Path) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="fpwatch-") as work:
        try:
            return [f"FAIL {capture.name}: {each}" for each in differences(capture, Path(work))]
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            return [f"FAIL {capture.name}: {error}"]


def main() -> int:
    captures = sorted([*TESTS.glob("cases/captures/*.fpw"), *TESTS.glob("released/*/*.fpw")])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = [problem for each in pool.map(problems, captures) for problem in each]
    print(*found, f"trimming: {len(captures)} captures, {sum(planted)} secret bytes, {len(found)} problems", sep="\n")
    return int(bool(found) or not sum(planted))


if __name__ == "__main__":
    sys.exit(main())
