"""Checks the findings on the programs of this folder: from their captures, or live on a real or simulated GPU.

A guilty line ends in `// <- SEVERITY KIND "words"...`, and the finding must hold those words. Any other error or
warning fails the program. Each is built optimised, with -G, and with its fixes applied, which must leave nothing but
notes. Leading comments can give `flags`, `fixed flags`, `options`, `builds`, `finds` (findings with no line),
`miscompile` (a sed edit to the PTX that the assembler sees), `varies`, `recorded` and `slow`.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD_FLAGS = {
    "optimised": ["-lineinfo"],
    "debug": ["-G"],
    "fixed": ["-lineinfo", "-DFIXED"],
    "fast": ["-lineinfo", "-use_fast_math"],
    "bare": [],
}
SIMULATED_ARCHITECTURE = "sm_90"
SIMULATED_DEADLINE_MS = 120_000  # its kernels take as long as their replay


@dataclass
class Expectation:
    line: int | None
    severity: str
    kind: str
    words: list[str]

    def met_by(self, finding: dict[str, Any], source: str) -> bool:
        there = self.line is None or (Path(finding["file"] or "").name, finding["line"]) == (source, self.line)
        text = json.dumps(finding)
        named = (finding["severity"], finding["kind"]) == (self.severity, self.kind)
        return there and named and all(word in text for word in self.words)


@dataclass
class Case:
    source: Path
    build: str

    @property
    def name(self) -> str:
        return f"{self.source.stem}.{self.build}"

    @property
    def capture(self) -> Path:
        return HERE / "captures" / f"{self.name}.fpw"

    def setting(self, key: str) -> str:
        return setting(self.source, key)

    def expectations(self) -> Iterator[Expectation]:
        for number, line in enumerate(self.source.read_text().splitlines(), 1):
            if found := re.search(r"// (<-|finds:) (.*)", line):
                severity, kind, *words = shlex.split(found[2])
                if self.build != "fixed" or severity == "note":
                    yield Expectation(number if found[1] == "<-" else None, severity, kind, words)

    def problems(self, folder: Path) -> list[str]:
        report = json.loads((folder / "report.json").read_text())
        findings, problems = report["findings"], []
        for expectation in self.expectations():
            met = [finding for finding in findings if expectation.met_by(finding, self.source.name)]
            problems += [] if met else [f"missed {expectation}"]
            findings = [finding for finding in findings if finding not in met[:1]]
        for finding in findings:
            if finding["severity"] != "note":
                problems.append(
                    f"line {finding['line']}: {finding['severity']} {finding['kind']}: {finding['message']}"
                )
        if report["coverage"]["unchecked"]:
            problems.append(f"{report['coverage']['unchecked']} launches unchecked")
        return problems


def setting(source: Path, key: str) -> str:
    found = re.search(rf"^// {key}: (.*)", source.read_text(), re.MULTILINE)
    return found[1] if found else ""


def all_cases() -> Iterator[Case]:
    for source in sorted(HERE.glob("*.cu")):
        usual = "optimised debug" if source.stem.startswith("clean") else "optimised debug fixed"
        for build in (setting(source, "builds") or usual).split():
            yield Case(source, build)


def run(command: list[str | Path], **variables: str) -> str:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}: {done.stderr[-500:]}")
    return done.stdout


def faulty_nvcc(case: Case, nvcc: str, work: Path) -> str:
    """An nvcc beside whose own tools stands a ptxas that edits its input first."""
    tools, real = work / f"{case.name}.toolkit/bin", Path(shutil.which(nvcc) or nvcc).resolve().parent
    tools.mkdir(parents=True)
    for folder, copy in (real.parent, tools.parent), (real, tools):
        for entry in folder.iterdir():
            if entry.name not in ("bin", "nvcc", "ptxas"):
                (copy / entry.name).symlink_to(entry)
    shutil.copy(real / "nvcc", tools)
    edit, edited = shlex.quote(case.setting("miscompile")), shlex.quote(str(tools / "edited.ptx"))
    (tools / "ptxas").write_text(
        f'#!/bin/sh\nfor word; do shift; case $word in *.ptx) sed -E {edit} "$word" >{edited}; word={edited};; esac\n'
        f'set -- "$@" "$word"; done\nexec {shlex.quote(str(real / "ptxas"))} "$@"\n'
    )
    (tools / "ptxas").chmod(0o755)
    return str(tools / "nvcc")


def compile_case(case: Case, arguments: argparse.Namespace, work: Path, source: Path, more: list[str | Path]) -> None:
    fixed = case.build == "fixed"
    nvcc = faulty_nvcc(case, arguments.nvcc, work) if case.setting("miscompile") and not fixed else arguments.nvcc
    flags = (fixed and case.setting("fixed flags")) or case.setting("flags")
    run([nvcc, f"-arch={arguments.gpu}", "-g", *BUILD_FLAGS[case.build], *flags.split(), source, *more])


def program_for_gpu(case: Case, arguments: argparse.Namespace, work: Path) -> Path:
    compile_case(case, arguments, work, work / case.source.name, ["-o", work / case.name])
    return work / case.name


def program_for_simulation(case: Case, arguments: argparse.Namespace, work: Path) -> Path:
    """Compiling takes far longer than running, so the program is kept until what it was made from changes."""
    libraries: Path = arguments.build / "simulated"
    program, stamp = libraries / "cases" / case.name, libraries / "cases" / f"{case.name}.stamp"
    inputs = [path.read_text() for path in (case.source, *sorted(HERE.glob("*.cuh")))]
    inputs += [*BUILD_FLAGS[case.build], run([arguments.nvcc, "--version"])]
    digest = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
    if not (program.exists() and stamp.exists() and stamp.read_text() == digest):
        program.parent.mkdir(exist_ok=True)
        stamp.unlink(missing_ok=True)
        compile_case(case, arguments, work, case.source, ["-cudart", "shared", "-L", libraries, "-o", program])
        stamp.write_text(digest)
    return program


def watch(case: Case, arguments: argparse.Namespace, work: Path) -> list[str]:
    program = (program_for_simulation if arguments.simulated else program_for_gpu)(case, arguments, work)
    out = work / f"{case.name}.live"
    device = {"LD_LIBRARY_PATH": str(work / "build/simulated")} if arguments.simulated else {}
    patience = f"deadline={SIMULATED_DEADLINE_MS}:" if arguments.simulated else ""
    options = f"out={out}:capture=all:replay=all:{patience}{case.setting('options')}"
    printed = run([program], LD_PRELOAD=str(work / "build/libfpwatch.so"), FPWATCH_OPTIONS=options, **device)
    if arguments.record and not case.setting("recorded"):
        shutil.copyfile(out / "all.fpw", case.capture)
    changed = not case.setting("varies") and not case.setting("options") and printed != run([program], **device)
    return case.problems(out) + replay(case, arguments, out / "all.fpw", work) + ["its output changed"] * changed


def replay(case: Case, arguments: argparse.Namespace, capture: Path, work: Path) -> list[str]:
    run([arguments.build / "fpwatch", "replay", "--out", work / f"{case.name}.replayed", capture])
    return [f"replayed: {problem}" for problem in case.problems(work / f"{case.name}.replayed")]


def check(case: Case, arguments: argparse.Namespace, work: Path) -> list[str]:
    try:
        return watch(case, arguments, work) if arguments.gpu else replay(case, arguments, case.capture, work)
    except (RuntimeError, OSError, subprocess.TimeoutExpired) as error:
        return [str(error)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda path: Path(path).resolve(), help="the folder that holds fpwatch")
    parser.add_argument("names", nargs="*", help="parts of the names of the cases to run")
    parser.add_argument("--gpu", metavar="ARCHITECTURE", help="build for this GPU (sm_90) and watch live")
    parser.add_argument("--simulated", action="store_true", help="watch live on the GPU of `make simulated`")
    parser.add_argument("--quick", action="store_true", help="leave out the cases that are marked as slow")
    parser.add_argument("--nvcc", default="nvcc")
    parser.add_argument("--record", action="store_true", help="with --gpu, replace the captures")
    arguments = parser.parse_args()
    if arguments.simulated and (arguments.gpu or arguments.record):
        parser.error("--simulated goes with neither --gpu nor --record: captures come from a real GPU")
    arguments.gpu = SIMULATED_ARCHITECTURE if arguments.simulated else arguments.gpu
    cases = [case for case in all_cases() if arguments.gpu or not case.setting("recorded")]
    cases = [case for case in cases if not arguments.names or any(name in case.name for name in arguments.names)]
    cases = [case for case in cases if not (arguments.quick and case.setting("slow"))]
    failed = 0
    with tempfile.TemporaryDirectory(prefix="fpwatch-") as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        # LD_PRELOAD cannot hold a space, and the checkout's path may.
        Path(folder, "build").symlink_to(arguments.build)
        # Built from copies, so that captures do not name the checkout.
        for source in HERE.glob("*.cu*"):
            shutil.copy(source, folder)
        for case, problems in zip(
            cases, pool.map(lambda each: check(each, arguments, Path(folder)), cases), strict=True
        ):
            failed += bool(problems)
            for problem in problems:
                print(f"FAIL {case.name}: {problem}", flush=True)
    print(f"cases: {len(cases) - failed} passed, {failed} failed")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
