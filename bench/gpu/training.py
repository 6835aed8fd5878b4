"""Times train.py and generate.py natively, under fpwatch, with overhead=5% and under detect_anomaly. Plants faults.

A time is that of all the steps, with warm caches, and without Python's start-up.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TRAIN = Path(__file__).resolve().with_name("train.py")
PLANTS = {"log": "nan-born", "fmax": "nan-dropped", "overflow": "inf-born"}
MODES = "eager", "compiled"
TIMED = *MODES, "generate", "large"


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
        generator = str(TRAIN.with_name("generate.py"))
        script = [generator, *arguments[1:]] if arguments[0] == "generate" else [str(TRAIN), *arguments]
        done = subprocess.run([*watcher, sys.executable, *script], capture_output=True, text=True, check=True)
        digest, seconds, late_seconds = done.stdout.split()
        report = json.loads(Path(folder, "report.json").read_text()) if build else {}
        return Run(digest, float(seconds), float(late_seconds), report)


def compare(build: Path, mode: str) -> bool:
    words = ["eager", "--large", "--steps=100"] if mode == "large" else [mode]
    train(build, *words, "--steps=10")
    native, frugal = train(None, *words), train(build, *words, flags=("--overhead=5%",))
    print(f"{mode}: native {native.seconds:.2f} s, second half {native.late_seconds:.2f} s")

    def show(name: str, run: Run) -> bool:
        ratios = f"{run.seconds / native.seconds:.2f}x, second half {run.late_seconds / native.late_seconds:.2f}x"
        harmless = run.digest == native.digest and not (run.report and run.loud)
        verdict = "same losses, no alarm" if harmless else "OTHER LOSSES OR AN ALARM"
        print(f"  {name}: {ratios}; {verdict} {run.report.get('coverage', '')}", flush=True)
        return harmless

    passed = show("overhead=5%", frugal) & show("default", train(build, *words))
    if mode in MODES:
        show("detect_anomaly", train(None, mode, "--anomaly"))
    return passed


def finds(build: Path, mode: str, plant: str) -> bool:
    lines = TRAIN.read_text().splitlines()
    wanted = next(n for n, text in enumerate(lines, 1) if f"<- {plant}" in text)
    run = train(build, mode, f"--plant={plant}", "--steps=220")
    found = [(each["kind"], each["launched_by"]["range"], each["line"]) for each in run.loud]
    print(f"{mode}, {plant} at line {wanted}: {found}, {run.seconds:.0f} s", flush=True)
    return found == [(PLANTS[plant], "step 200", wanted)]


def tolerates_scaling(build: Path) -> bool:
    run = train(build, "eager", "--scaled")
    overflows = sum(finding["kind"].endswith("-born") for finding in run.report["findings"])
    print(f"loss scaling: {len(run.loud)} errors and warnings of {overflows} births, {run.seconds:.0f} s", flush=True)
    return overflows > 0 and not run.loud


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda path: Path(path).resolve())
    parser.add_argument("parts", nargs="*", help="eager, compiled, generate, large or plants; default: all")
    arguments = parser.parse_args()
    build, parts = arguments.build, arguments.parts or [*TIMED, "plants"]
    passed = [compare(build, mode) for mode in TIMED if mode in parts]
    if "plants" in parts:
        # More at once only wait for each other's turns on the GPU.
        with ThreadPoolExecutor(2) as pool:
            untimed = [pool.submit(tolerates_scaling, build)]
            untimed += [pool.submit(finds, build, mode, plant) for mode in MODES for plant in PLANTS]
        passed += [each.result() for each in untimed]
    return int(not passed or not all(passed))


if __name__ == "__main__":
    sys.exit(main())
