"""Runs a program with and without fpwatch, in a folder of the test's own."""

from __future__ import annotations

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

HERE = Path(__file__).resolve().parent / "faults"
SECONDS_MAX = 120
real, simulated = pytest.mark.real, pytest.mark.simulated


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

    def program(self, name: str) -> str:
        """One that nvcc builds, which it does apart for the simulated GPU."""
        path = self.build / ("faults" if self.gpu else "faults/simulated") / name
        if not path.exists():
            pytest.skip("needs nvcc")
        return str(path)

    def watch(self, command: list[str], options: str = "out=out", preload: str = "", **variables: str) -> Result:
        """Checks that the program prints and ends as it does without fpwatch."""
        native = self.run(*command, **variables)
        preload = preload or str(self.build / "libfpwatch.so")
        watched = self.run(*command, LD_PRELOAD=preload, FPWATCH_OPTIONS=options, **variables)
        assert (watched.status, watched.stdout) == (native.status, native.stdout), f"{native}\nbecame\n{watched}"
        return watched

    def driver_program(self, story: str, load: str = "data", launch: str = "plain") -> list[str]:
        return [f"{self.build}/faults/driver_program", f"{HERE}/smallest.ptx", load, launch, story]

    def report(self, folder: str = "out") -> dict[str, Any]:
        report: dict[str, Any] = json.loads((self.folder / folder / "report.json").read_text())
        return report

    def findings(self, folder: str = "out") -> list[tuple[str, str]]:
        return [(f["kind"], f["severity"]) for f in self.report(folder)["findings"] if f["severity"] != "note"]

    def await_coverage_line(self) -> None:
        """For a program that could not wait for its engine."""
        deadline = time.monotonic() + SECONDS_MAX
        while " only screened " not in (self.folder / "stderr").read_text():
            assert time.monotonic() < deadline, "the engine never finished"
            time.sleep(0.05)


def variants(*names: str) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("variant", names)


def one_line(result: Result, words: str) -> None:
    lines = result.stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("fpwatch: ") and words in lines[0], result


def incomplete(result: Result, words: str) -> None:
    """Checks that the last line says so, and why."""
    last = result.stderr.splitlines()[-1]
    assert last.startswith("fpwatch: ") and "incomplete: " in last and words in last, result
    assert "no errors or warnings" not in result.stderr, result


def line_of(name: str, words: str) -> int:
    return next(n for n, line in enumerate((HERE / name).read_text().splitlines(), 1) if words in line)
