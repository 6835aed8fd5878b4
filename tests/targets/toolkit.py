"""Compiles the conformance, random and math kernels and the cases for one target with one toolkit, and replays them."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from programs import ROOT, BuildError, output_of

TARGETS = 80, 86, 89, 90, 100, 120
# How an assembler takes a form that is newer than itself.
UNKNOWN = "Unexpected instruction types|Incorrect instruction type|Arguments mismatch|Illegal vector"
LACKING = rf"line (\d+); error .*(?:requires \.target|requires PTX ISA|{UNKNOWN})"
ENTRY = ".visible .entry"


@dataclass
class Score:
    agreeing: int
    tried: int
    log: str

    def __str__(self) -> str:
        return f"{self.agreeing:,} of {self.tried:,}"


def score_of(*command: str | Path) -> Score:
    log = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    found = re.search(r"(\d+) of the (\d+) .*\n\Z", log)
    if not found:
        raise BuildError(f"{command[0]} did not finish:\n{log}")
    return Score(int(found[1]), int(found[2]), log)


def without_lines(ptx: str, numbers: set[int]) -> str:
    """Leaves out each kernel that has one of these lines."""
    kept, first = [], 1
    for part in re.split(f"(?={ENTRY})", ptx):
        end = first + part.count("\n")
        kept += [] if any(first <= number < end for number in numbers) else [part]
        first = end
    return "".join(kept)


@dataclass
class Toolkit:
    nvcc: Path
    build: Path

    @property
    def version(self) -> str:
        return str(re.findall(r"release ([\d.]+)", output_of(self.nvcc, "--version"))[0])

    @property
    def ptx_version(self) -> str:
        with tempfile.TemporaryDirectory() as folder:
            empty = Path(folder, "empty.ptx")
            self.compile(Path(os.devnull), 80, empty, "-x", "cu")
            return str(re.findall(r"\.version .*", empty.read_text())[0])

    def has(self, target: int) -> bool:
        return f"sm_{target}" in output_of(self.nvcc, "--list-gpu-code").split()

    def kept_file(self, name: str, target: int, *made_from: object) -> Path:
        key = hashlib.sha256(repr((output_of(self.nvcc, "--version"), made_from)).encode()).hexdigest()[:8]
        folder = self.build / "targets" / f"{self.version}-sm_{target}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name.replace(".", f"-{key}.")

    def compile(self, source: Path, target: int, result: Path, *flags: str) -> str:
        """Returns the compiler's complaints, if it fails."""
        fresh = result.with_name(f"fresh-{result.name}")
        command = [str(self.nvcc), f"-arch=sm_{target}", f"-{result.suffix[1:]}", *flags, str(source), f"-o={fresh}"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            return done.stderr or "it failed"
        fresh.rename(result)
        return ""

    def assemble(self, name: str, ptx: str, target: int) -> Path:
        """Kernels with an instruction that the target lacks are left out."""
        ptx = re.sub(r"\.version .*\n\.target .*", f"{self.ptx_version}\n.target sm_{target}", ptx)
        cubin = self.kept_file(f"{name}.cubin", target, ptx)
        while not cubin.exists():
            cubin.with_suffix(".ptx").write_text(ptx)
            complaints = self.compile(cubin.with_suffix(".ptx"), target, cubin)
            lacking = {int(line) for line in re.findall(LACKING, complaints)}
            if complaints and not lacking:
                raise BuildError(complaints)
            ptx = without_lines(ptx, lacking)
        return cubin

    def forms(self, target: int, one_in: int = 1) -> Score:
        head, *kernels = re.split(f"(?={ENTRY})", output_of(self.build / "conformance", "write-all"))
        cubin = self.assemble("forms", head + "".join(kernels[target % one_in :: one_in]), target)
        return score_of(self.build / "conformance", "target", cubin)

    def random(self, target: int, count: int) -> Score:
        kernels = self.build / "random/kernels"
        cubin = self.assemble("random", output_of(kernels, "write", str(count)), target)
        return score_of(kernels, "check", cubin, ROOT / "tests/random/recorded.txt")

    def math_code(self, name: str, target: int, kind: str, *flags: str) -> Path:
        """`name` is a program in tests/routines, and `kind` is ptx or cubin."""
        source = ROOT / f"tests/routines/{name}.cu"
        made_from = source.read_text(), source.with_name("functions.cuh").read_text(), flags
        code = self.kept_file(f"{name}.{kind}", target, *made_from)
        if not code.exists():
            source = source if kind == "ptx" else self.math_code(name, target, "ptx", *flags)
            if complaints := self.compile(source, target, code, *flags):
                raise BuildError(complaints)
        return code

    def routines(self, target: int, kind: str) -> Score:
        return score_of(self.build / "routines/check", "--all", self.math_code("among", target, kind, "-lineinfo"))

    def cases(self, target: int) -> Score:
        """The optimised builds of tests/cases, live on the simulated GPU, whose runtime stands in for the toolkit's."""
        variables = {
            "NVCC": str(self.nvcc),
            "NVCC_PREPEND_FLAGS": f"--no-device-link -L{self.build.resolve()}/simulated",
            "SIMULATED_ARCHITECTURE": str(target),
        }
        chosen = ROOT / "tests/cases", "-k", "test_live and optimised"
        command = sys.executable, "-m", "pytest", "-rA", f"--build={self.build}", *map(str, chosen)
        log = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True).stdout
        outcomes = re.findall(r"^(PASSED|FAILED|ERROR|SKIPPED) ", log, re.MULTILINE)
        if not outcomes:
            raise BuildError(f"pytest did not finish:\n{log}")
        return Score(outcomes.count("PASSED"), len(outcomes), log)
