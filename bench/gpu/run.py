"""Times programs on a GPU: natively, under fpwatch, with overhead=5%, and under compute-sanitizer's memcheck.

A time is the whole process's, with a warm cache. memcheck would take minutes, so it runs a fiftieth of the rounds, and
the time that the program measures for its rounds is scaled up.
Host memory is what the engine and the program hold together, less what the native program holds.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROUNDS = {
    "launch-bound": 1_000_000,
    "streaming": 8000,
    "compute-bound": 1500,
    "sort-and-scan": 4000,
    "solver": 20_000,
    "stencil": 10_000,
}
SHORT_ROUNDS = {
    "cooperative": 3000,
    "long-loops": 5_000_000,
    "float-loops": 1_000_000,
    "chemistry": 100,
    "weather": 2000,
}
MEMCHECK_SHARE = 50
MB = 1e6


@dataclass
class Run:
    seconds: float
    digest: str
    inner_seconds: float
    gpu_bytes: int
    host_bytes: list[int]
    coverage: dict[str, int]
    loud: int


def resident_bytes(pid: str) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


def engine_of(program: int) -> str:
    found = subprocess.run(["pgrep", "-f", f"fpwatch engine {program} "], capture_output=True, text=True, check=False)
    return found.stdout.strip()


def run(build: Path, name: str, rounds: int, options: str | None = None, tool: tuple[str, ...] = ()) -> Run:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as printed:
        # LD_PRELOAD cannot hold a space, and the checkout's path may.
        Path(folder, "build").symlink_to(build)
        watch = {"LD_PRELOAD": f"{folder}/build/libfpwatch.so", "FPWATCH_OPTIONS": f"out={folder}:{options}"}
        environment = os.environ | ({} if options is None else watch)
        start, engine, sizes = time.monotonic(), "", []
        command = [*tool, str(build / "bench-gpu"), name, str(rounds)]
        with subprocess.Popen(command, stdout=printed, stderr=subprocess.DEVNULL, env=environment) as process:
            while process.poll() is None:
                time.sleep(0.02)
                if options is not None and not engine and time.monotonic() > start + 0.5:
                    engine = engine_of(process.pid)
                sizes.append(resident_bytes(str(process.pid)) + (resident_bytes(engine) if engine else 0))
        seconds = time.monotonic() - start
        if process.returncode:
            raise SystemExit(f"{name} exited with {process.returncode}")
        printed.seek(0)
        digest, inner, used = next(line for line in printed if not line.startswith("=")).split()
        report = json.loads(Path(folder, "report.json").read_text()) if options is not None else {}
        loud = sum(finding["severity"] != "note" for finding in report.get("findings", []))
        return Run(
            seconds,
            digest,
            float(inner),
            int(used),
            sizes,
            report.get("coverage", {}),
            loud,
        )


def watched_launches(done: Run) -> int:
    return done.coverage["launches"] - done.coverage["unchecked"]


def added_megabytes(watched: Run, native: Run) -> str:
    """At the peak, and half and nine tenths of the way through."""
    sizes = max(watched.host_bytes), *(watched.host_bytes[len(watched.host_bytes) * n // 10] for n in (5, 9))
    return " / ".join(f"{(size - max(native.host_bytes)) / MB:.0f}" for size in sizes)


def compare(build: Path, name: str, memcheck: bool) -> tuple[float, float, float]:
    rounds = ROUNDS[name]
    run(build, name, 9, "")
    default = run(build, name, rounds, "")
    native, frugal = run(build, name, rounds), run(build, name, rounds, "overhead=5%")
    launches = default.coverage["launches"]
    if any(each.digest != native.digest or each.loud for each in (default, frugal)):
        raise SystemExit(f"{name}: fpwatch changed the result, or reported something")
    checked = float("nan")
    if memcheck:
        short = run(build, name, rounds // MEMCHECK_SHARE, tool=("compute-sanitizer", "--tool", "memcheck"))
        checked = short.seconds + short.inner_seconds * (MEMCHECK_SHARE - 1)
    ratios = default.seconds / native.seconds, frugal.seconds / native.seconds, checked / native.seconds
    print(
        f"{name:14} {native.seconds:7.2f} s {ratios[0]:7.2f}x {watched_launches(default) / launches:7.1%}"
        f" {ratios[1]:7.2f}x {watched_launches(frugal) / launches:7.1%}"
        f" {ratios[2]:8.1f}x {added_megabytes(default, native)}",
        flush=True,
    )
    return ratios


def hold(build: Path, name: str) -> None:
    """With an empty cache of compiled code, as in a program's first run."""
    rounds = SHORT_ROUNDS[name]
    with tempfile.TemporaryDirectory() as cache:
        watched = run(build, name, rounds, "", ("env", f"CUDA_CACHE_PATH={cache}"))
    native = run(build, name, rounds)
    if watched.digest != native.digest or watched.loud:
        raise SystemExit(f"{name}: fpwatch changed the result, or reported something")
    print(f"{name:14} {native.seconds:7.2f} s, and {watched.seconds - native.seconds:.1f} s more", flush=True)


def footprint(build: Path) -> None:
    startups = [min(run(build, "launch-bound", 9, options).seconds for _ in range(3)) for options in (None, "")]
    print(f"start-up adds {startups[1] - startups[0]:.2f} s", flush=True)
    for name in "streaming", "streaming-10x":
        native, watched = run(build, name, 300), run(build, name, 300, "")
        print(f"{name}: {added_megabytes(watched, native)} MB on the host", flush=True)
    native, watched = run(build, "holds-60-gb", 20), run(build, "holds-60-gb", 20, "")
    on_gpu = (watched.gpu_bytes - native.gpu_bytes) / MB
    print(f"with 60 GB on the GPU: {added_megabytes(watched, native)} MB on the host, {on_gpu:.0f} MB on the GPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda path: Path(path).resolve())
    parser.add_argument("names", nargs="*", help="default: all, and then start-up and memory")
    parser.add_argument("--no-memcheck", dest="memcheck", action="store_false")
    arguments = parser.parse_args()
    print("program           native  default watched      5% watched  memcheck host MB: peak / halfway / late")
    names = arguments.names or [*ROUNDS, *SHORT_ROUNDS]
    if rows := [compare(arguments.build, name, arguments.memcheck) for name in names if name not in SHORT_ROUNDS]:
        default, frugal, checked = (statistics.geometric_mean(column) for column in zip(*rows, strict=True))
        print(f"geomean: default {default:.2f}x, overhead=5% {frugal:.2f}x, memcheck {checked:.1f}x", flush=True)
    for name in names:
        if name in SHORT_ROUNDS:
            hold(arguments.build, name)
    if not arguments.names:
        footprint(arguments.build)


if __name__ == "__main__":
    main()
