"""Times train.py natively, under fpwatch, with overhead=5% and under detect_anomaly; then plants faults in it.

A time is that of all the steps, with warm caches, and without Python's start-up.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TRAIN = Path(__file__).resolve().with_name("train.py")
PLANTS = {"log": ["nan-born"], "fmax": ["nan-dropped"], "overflow": ["inf-born", "nan-born"]}
MODES = "eager", "compiled"


@dataclass
class Run:
    digest: str
    seconds: float
    late_seconds: float
    report: dict[str, Any]

    @property
    def loud(self) -> list[dict[str, Any]]:
        return [finding for finding in self.report["findings"] if finding["severity"] != "note"]


def train(build: Path | None, *arguments: str, flags: tuple[str, ...] = ()) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        watcher = [str(build / "fpwatch"), "run", f"--out={folder}", *flags] if build else []
        done = subprocess.run([*watcher, sys.executable, TRAIN, *arguments], capture_output=True, text=True, check=True)
        digest, seconds, late_seconds = done.stdout.split()
        report = json.loads(Path(folder, "report.json").read_text()) if build else {}
        return Run(digest, float(seconds), float(late_seconds), report)


def compare(build: Path, mode: str) -> bool:
    train(build, mode, "--steps=20")
    native = train(None, mode)
    runs = {
        "default": train(build, mode),
        "overhead=5%": train(build, mode, flags=("--overhead=5%",)),
        "detect_anomaly": train(None, mode, "--anomaly"),
    }
    print(f"{mode}: native {native.seconds:.2f} s")
    for name, run in runs.items():
        ratios = f"{run.seconds / native.seconds:.2f}x, second half {run.late_seconds / native.late_seconds:.2f}x"
        print(f"  {name}: {ratios} {run.report.get('coverage', '')}", flush=True)
    return all(run.digest == native.digest and not run.loud for run in runs.values() if run.report)


def finds(build: Path, mode: str, plant: str) -> bool:
    lines = TRAIN.read_text().splitlines()
    # A compiled function is launched as a whole.
    wanted = next(n for n, text in enumerate(lines, 1) if (f"<- {plant}" if mode == "eager" else "def loss_of") in text)
    run = train(build, mode, f"--plant={plant}")
    # A chain takes the kind and line of its last step, and an infinity soon becomes a NaN.
    found = [
        (each["launched_by"]["range"], each["path"][0]["line"], each["kind"], each["severity"]) for each in run.loud
    ]
    print(f"{mode}, {plant} at line {wanted}: {found}, {run.seconds:.0f} s", flush=True)
    return len(found) == 1 and found[0][:2] == ("step 200", wanted) and found[0][2] in PLANTS[plant]


def tolerates_scaling(build: Path) -> bool:
    run = train(build, "eager", "--scaled")
    overflows = sum(finding["kind"].endswith("-born") for finding in run.report["findings"])
    print(f"loss scaling: {len(run.loud)} errors and warnings of {overflows} births, {run.seconds:.0f} s", flush=True)
    return overflows > 0 and not run.loud


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda path: Path(path).resolve())
    build = parser.parse_args().build
    passed = [compare(build, mode) for mode in MODES]
    with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // 4, 1)) as pool:
        untimed = [pool.submit(tolerates_scaling, build)]
        untimed += [pool.submit(finds, build, mode, plant) for mode in MODES for plant in PLANTS]
    return int(not all([*passed, *(each.result() for each in untimed)]))


if __name__ == "__main__":
    sys.exit(main())
