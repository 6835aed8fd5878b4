"""Checks the simulated GPU itself: each check of behaviour.cu with and without fpwatch, and then each knob."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PRINTED = {"variables": "110\n"}
CHECKS = ["handshake", "two_streams", "refusals", "fault", "variables", "cooperation", "graph"]


def run(build: Path, check: str, out: Path | None, **knobs: str) -> subprocess.CompletedProcess[str]:
    watcher: list[str | Path] = [build / "fpwatch", "run", f"--out={out}", "--deadline=1000"] if out else []
    variables = os.environ | {"LD_LIBRARY_PATH": str(build / "simulated")} | knobs
    command = [*watcher, build / "simulated/behaviour", check]
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120, check=False)


def report(out: Path) -> Any:
    return json.loads((out / "report.json").read_text())


def problems(build: Path, work: Path) -> Iterator[str]:
    for check in CHECKS:
        for out in None, work / check:
            done = run(build, check, out)
            if done.returncode or done.stdout != PRINTED.get(check, ""):
                manner = "under fpwatch" if out else "alone"
                yield f"{check}, {manner}: status {done.returncode}, printed {done.stdout!r}\n{done.stderr}"
    if report(work / "graph")["coverage"]["exact"] != 3:
        yield "the graph's launches were not replayed"
    run(build, "plain", work / "wrong", SIMULATED_WRONG="1")
    if [finding["kind"] for finding in report(work / "wrong")["findings"]] != ["wrong-result"]:
        yield "SIMULATED_WRONG made no wrong result"
    if "CUPTI" not in run(build, "plain", work / "taken", SIMULATED_TAKEN="1").stderr:
        yield "SIMULATED_TAKEN left CUPTI free"
    if "cudaMallocHost" not in run(build, "handshake", None, SIMULATED_NO_PINNING="1").stderr:
        yield "SIMULATED_NO_PINNING let memory be pinned"


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="fpwatch-") as work:
        found = list(problems(Path(sys.argv[1]).resolve(), Path(work)))
    for problem in found:
        print(f"FAIL {problem}")
    print(f"simulated GPU: {len(found)} failed")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
