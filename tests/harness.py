"""Runs a program with and without fpwatch, in a folder of the test's own."""

from __future__ import annotations

import json
import os
import re
import subprocess
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from programs import ROOT, Programs, cuda_root, nvcc, tool

HERE = Path(__file__).resolve().parent / "faults"
SECONDS_MAX = 300
SIMULATED_DEADLINE_MS = 120_000  # its kernels take as long as their replay
real, simulated = pytest.mark.real, pytest.mark.simulated

C_FLAGS = ["-std=c11", "-D_GNU_SOURCE", "-pthread", "-O1", "-g", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
DRIVER_PROGRAMS = {
    "driver_program": [],
    "driver_program_ptsz": ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"],
    "driver_program.so": ["-shared", "-fPIC"],
}
CUDA_PROGRAMS = {
    "smallest.fatbin": "smallest.ptx -fatbin",
    "runtime": "runtime.cu -g -lineinfo",
    "runtime_shared": "runtime.cu -g -lineinfo -cudart shared -default-stream per-thread "
    "-Xlinker --enable-new-dtags,-rpath={root}/lib64",
    "runtime_linked": "runtime.cu -g -lineinfo -rdc=true -O2",
    "stories": "stories.cu -std=c++17 -I{checkout}",
    "graphs": "graphs.cu -g -lineinfo",
    "batches": "batches.cu -g -lineinfo",
    "graph_kinds": "graph_kinds.cu -g -lineinfo",
    "green": "green.cu -g -lineinfo",
    "ranks": "ranks.cu -g -lineinfo",
    "timed": "timed.cu",
    "deferred": "deferred.cu -g -lineinfo -Xcompiler -fPIC",
    "hazards": "hazards.cu -lineinfo -I{root}/extras/CUPTI/include",
}


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str


@dataclass
class Bench:
    build: Path
    folder: Path
    gpu: bool

    def run(self, *command: str | Path, **variables: str) -> Result:
        environment = {**os.environ, "XDG_CACHE_HOME": str(self.folder / "cache")}
        if not self.gpu:
            environment["LD_LIBRARY_PATH"] = str(self.build / "simulated")
        # Files, not pipes: a pipe would wait for the engine, and hide a report that comes after the program's exit.
        out, err = self.folder / "stdout", self.folder / "stderr"
        with out.open("w") as stdout, err.open("w") as stderr:
            status = subprocess.call(
                command, stdout=stdout, stderr=stderr, cwd=self.folder, env=environment | variables, timeout=SECONDS_MAX
            )
        return Result(status, out.read_text(), err.read_text())

    def fpwatch(self, *arguments: str | Path, **variables: str) -> Result:
        return self.run(self.build / "fpwatch", *arguments, **variables)

    @property
    def programs(self) -> Programs:
        return Programs(self.build / "programs", self.gpu)

    def program(self, name: str) -> str:
        """One of tests/faults."""
        root = cuda_root()
        if name in DRIVER_PROGRAMS:
            flags = *C_FLAGS, "-isystem", str(root / "include"), *DRIVER_PROGRAMS[name], "-ldl"
            return str(self.programs.build(tool("cc"), HERE / "driver_program.c", *flags, name=name))
        source, *words = CUDA_PROGRAMS[name].split()
        given = [word.format(root=root, checkout=ROOT) for word in words]
        return str(self.programs.cuda(HERE / source, *given, name=name))

    def watch(self, command: list[str], options: str = "out=out", preload: str = "", **variables: str) -> Result:
        """Checks that the program prints and ends as it does without fpwatch."""
        native = self.run(*command, **variables)
        # Failing alike, for want of a call or an instruction on the simulated GPU, shows nothing.
        assert not re.search("symbol lookup error|simulated GPU: cannot run", native.stderr), native
        preload = preload or str(self.build / "libfpwatch.so")
        watched = self.run(*command, LD_PRELOAD=preload, FPWATCH_OPTIONS=options, **variables)
        assert (watched.status, watched.stdout) == (native.status, native.stdout), f"{native}\nbecame\n{watched}"
        return watched

    def watch_case(self, program: Path, options: str, varies: bool, miscompiled: bool) -> Result:
        """Checks that it succeeds, and that unless it varies it prints what it does without fpwatch."""
        patience = "" if self.gpu else f"deadline={SIMULATED_DEADLINE_MS}:"
        device = {"SIMULATED_MACHINE_CODE": "1"} if miscompiled else {}
        preload = {"LD_PRELOAD": str(self.build / "libfpwatch.so"), "FPWATCH_OPTIONS": f"out=out:{patience}{options}"}
        watched = self.run(program, **preload, **device)
        assert watched.status == 0, watched
        if not varies:
            native = self.run(program, **device)
            assert (native.status, native.stdout) == (0, watched.stdout), f"{native}\nbecame\n{watched}"
        return watched

    def for_frameworks(self) -> dict[str, str]:
        """The variables that a Python framework needs."""
        variables = {
            # Without this, JAX takes most of the GPU's memory.
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "TORCHINDUCTOR_CACHE_DIR": str(self.folder / "torchinductor_test"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "TRITON_CACHE_DIR": str((self.build / "programs/triton").resolve()),
            "XDG_CACHE_HOME": str(self.build / "programs/cache"),
        }
        if self.gpu:
            return variables
        # PyTorch names its own copies of these by their paths.
        folder = self.build / "simulated"
        blas = self.programs.cuda(ROOT / "tests/simulated/blas.cu", "-shared", "-Xcompiler", "-fPIC", name="blas.so")
        return variables | {
            "LD_PRELOAD": f"{folder}/libcudart.so.13:{folder}/libcupti.so.13:{blas}",
            "DISABLE_ADDMM_CUDA_LT": "1",
            "TRITON_LIBCUDA_PATH": str(folder),
            "OMP_NUM_THREADS": "1",
        }

    def for_jax(self) -> dict[str, str]:
        """What JAX needs beside those, on the simulated GPU."""
        folder = ROOT / "tests/simulated/for_jax"
        libraries = [
            self.programs.cuda(folder / "libraries.cu", "-shared", "-Xcompiler=-fPIC", f"-Xlinker=-soname={name}")
            for name in ("libnvidia-ml.so.1", "libcudnn.so.9")
        ]
        return {
            "LD_PRELOAD": ":".join([self.for_frameworks()["LD_PRELOAD"], *map(str, libraries)]),
            "PYTHONPATH": str(folder),
            "JAX_PLATFORMS": "cuda",
            "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
            "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={nvcc().parents[1]}",
        }

    def watch_python(self, *command: str | Path, options: str = "", compared: bool = True) -> Result:
        """Checks that a framework's program succeeds, and prints what it does without fpwatch."""
        variables = self.for_frameworks()
        if not self.gpu and Path(command[0]).is_relative_to(ROOT / ".venv/jax"):
            variables |= self.for_jax()
        patience = [] if self.gpu else [f"--deadline={SIMULATED_DEADLINE_MS}"]
        watched = self.fpwatch("run", "--out=out", *patience, *options.split(), *command, **variables)
        assert watched.status == 0, watched
        if compared:
            native = self.run(*command, **variables)
            assert (native.status, native.stdout) == (0, watched.stdout), f"{native}\nbecame\n{watched}"
        return watched

    def watch_correct(self, *command: str | Path, share: int = 100, kinds: Collection[str] = ()) -> dict[str, int]:
        """Checks that `share` percent of the launches are replayed, with no error or warning but of these kinds."""
        patience = [] if self.gpu else [f"--deadline={SIMULATED_DEADLINE_MS}"]
        result = self.fpwatch("run", "--replay=all", "--capture=none", "--out=out", *patience, *command)
        assert result.status == 0, result
        report = self.report()
        alarms = [f for f in report["findings"] if f["severity"] != "note" or f["kind"] in ("wrong-result", "race")]
        assert [f["message"] for f in alarms if f["kind"] not in kinds] == [], result.stderr
        coverage: dict[str, int] = report["coverage"]
        assert coverage["exact"] and not coverage["diverged"], result.stderr
        assert 100 * coverage["replayed"] >= share * coverage["launches"], result.stderr
        return coverage

    def replay(self, *arguments: str | Path, out: str = "replayed") -> dict[str, Any]:
        """The report on captures."""
        result = self.fpwatch("replay", "--out", out, *arguments)
        assert result.status == 0, result
        return self.report(out)

    def driver_program(self, story: str, load: str = "data", launch: str = "plain") -> list[str]:
        return [self.program("driver_program"), f"{HERE}/smallest.ptx", load, launch, story]

    def report(self, folder: str = "out") -> dict[str, Any]:
        report: dict[str, Any] = json.loads((self.folder / folder / "report.json").read_text())
        return report

    def findings(self, folder: str = "out") -> list[tuple[str, str]]:
        return [(f["kind"], f["severity"]) for f in serious(self.report(folder))]

    def await_coverage_line(self) -> None:
        """For a program that could not wait for its engine."""
        deadline = time.monotonic() + SECONDS_MAX
        while " only screened " not in (self.folder / "stderr").read_text():
            assert time.monotonic() < deadline, "the engine never finished"
            time.sleep(0.05)


def serious(report: dict[str, Any]) -> list[dict[str, Any]]:
    """The errors and warnings."""
    return [finding for finding in report["findings"] if finding["severity"] != "note"]


def variants(*names: object) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("variant", names)


def one_line(result: Result, words: str) -> None:
    lines = result.stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("fpwatch: ") and words in lines[0], result


def incomplete(result: Result, words: str) -> None:
    """Checks that the last line says so, and why."""
    last = result.stderr.splitlines()[-1]
    assert last.startswith("fpwatch: ") and "incomplete: " in last and words in last, result
    assert "no errors or warnings" not in result.stderr, result


def line_of(name: str | Path, words: str) -> int:
    return next(n for n, line in enumerate((HERE / name).read_text().splitlines(), 1) if words in line)
