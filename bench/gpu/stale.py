"""Runs the faulty programs of tests/acceptance/stale under fpwatch, Compute Sanitizer and PyTorch's stream sanitizer.

It prints which tools reported each, and each tool's time as a ratio to the native run's. Several run at a time.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

CASES = Path(__file__).resolve().parents[2] / "tests/acceptance"
SANITIZERS = "memcheck", "initcheck", "racecheck", "synccheck"
TOOLS = "fpwatch", *SANITIZERS, "CSAN"
REPORTED = re.compile(r"^fpwatch: \d+ (error|warning)|SUMMARY: [1-9]|CSAN detected", re.MULTILINE)


def expected(source: Path) -> str:
    return str(re.findall(r" expect: (.*)", source.read_text())[0])


def build(source: Path, folder: Path) -> list[str]:
    if source.suffix == ".py":
        return [sys.executable, str(source)]
    flags = " ".join(re.findall(r"// flags: (.*)", source.read_text())).split()
    program = str(folder / source.stem)
    subprocess.run(["nvcc", "-arch=sm_90", "-lineinfo", f"-I{CASES}", *flags, source, "-o", program], check=True)
    return [program]


def run(command: list[str], tool: str, fpwatch: Path) -> tuple[bool, float] | None:
    """Whether the tool reported something, and the seconds. None for a tool that does not apply."""
    if tool == "CSAN" and len(command) == 1:
        return None
    wrappers = {"native": [], "fpwatch": [str(fpwatch), "run"], "CSAN": ["env", "TORCH_CUDA_SANITIZER=1"]}
    wrapper = wrappers.get(tool, ["compute-sanitizer", "--tool", tool])
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        done = subprocess.run([*wrapper, *command], capture_output=True, text=True, cwd=folder, check=False)
        return bool(REPORTED.search(done.stdout + done.stderr)), time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda path: Path(path).resolve())
    fpwatch = parser.parse_args().build / "fpwatch"
    sources = [each for each in sorted(CASES.glob("stale/*.*")) if expected(each) != "none"]
    pairs = list(product(sources, ("native", *TOOLS)))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(8) as pool:
        commands = dict(zip(sources, pool.map(lambda each: build(each, Path(folder)), sources), strict=True))
        runs = dict(zip(pairs, pool.map(lambda pair: run(commands[pair[0]], pair[1], fpwatch), pairs), strict=True))
    ratios: dict[str, list[float]] = {tool: [] for tool in TOOLS}
    for source in sources:
        native, results = runs[source, "native"], {tool: runs[source, tool] for tool in TOOLS}
        print(f"{source.name:26} {expected(source):15}", *(tool for tool, each in results.items() if each and each[0]))
        for tool, each in results.items():
            ratios[tool] += [each[1] / native[1]] if each and native else []
    print(*(f"{tool} {statistics.geometric_mean(each):.1f}x" for tool, each in ratios.items()), sep=", ")


if __name__ == "__main__":
    main()
