"""Watches each Python program of this folder on a GPU. One whose framework is not installed is skipped.

A guilty line ends in `# <- [warning] KIND [NVTX RANGE]`, and gives one finding. Any other error or warning fails.
"""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import Bench, line_of, real, serious
from programs import ROOT, python_with

HERE = Path(__file__).resolve().parent
PROGRAMS = sorted(HERE.glob("with_*.py"))
HEALTHY = [("healthy_training.py", "vit"), ("healthy_streams.py", "")]
HEALTHY += [("healthy_tour.py", name) for name in ("linalg", "fft", "special", "distributions")]


@real
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_framework(bench: Bench, program: Path) -> None:
    text = program.read_text()
    python = python_with(*re.findall(r"^(?:import|from) (\w+)", text, re.MULTILINE))
    watched = bench.watch_python(python, program)
    marks = (re.search(r"# <- (warning)? ?(\S+) ?(.*)", line) for line in text.splitlines())
    expected = Counter(
        (str(program), line, mark[1] or "error", mark[2], mark[3] or None) for line, mark in enumerate(marks, 1) if mark
    )
    found = Counter(
        (each["file"], each["line"], each["severity"], each["kind"], each["launched_by"]["range"])
        for each in serious(bench.report())
    )
    assert expected and found == expected, watched.stderr


@real
@pytest.mark.parametrize(("program", "part"), HEALTHY)
def test_healthy(bench: Bench, program: str, part: str) -> None:
    watched = bench.watch_python(python_with("torch", "timm", "transformers"), HERE / program, part, compared=False)
    assert serious(bench.report()) == [], watched.stderr


@real
@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize("model", ["llama", "resnet", "generate"])
def test_gpu_time_is_covered(bench: Bench, model: str, mode: str) -> None:
    python = python_with("torch", "timm", "transformers")
    watched = bench.watch_python(python, HERE / "healthy_training.py", model, mode, compared=False)
    shares = bench.report()["coverage"]["gpu_time"]
    assert serious(bench.report()) == [], watched.stderr
    assert shares["watched"] >= 0.99 and shares["replayable"] >= 0.95, shares


@real
@pytest.mark.parametrize("precision", ["bf16", "f16", "tf32"])
def test_healthy_precision(bench: Bench, precision: str) -> None:
    watched = bench.watch_python(python_with("torch"), HERE / "healthy_precisions.py", precision, compared=False)
    assert bench.report()["outcome"] == "clean", watched.stderr


@real
@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize("seed", range(10, 20))
def test_fault_planted_in_llama(bench: Bench, seed: int, mode: str) -> None:
    program = HERE / "planted_llama.py"
    watched = bench.watch_python(python_with("torch", "transformers"), program, str(seed), mode, compared=False)
    plant = json.loads(watched.stdout.splitlines()[0])
    found = [
        (each["module"], each["step"], each["file"], each["line"], each.get("tensor", {}).get("index"))
        for each in serious(bench.report())
    ]
    line = line_of(program, f"# the {plant['pass']} fault")
    assert found == [(plant["module"], plant["step"], str(program), line, plant["index"])], watched.stderr


@real
def test_lasting_nans_are_reported_under_a_budget(bench: Bench) -> None:
    command = "env", f"PYTHONPATH={ROOT / 'python'}", python_with("torch"), HERE / "planted_training.py", "100"
    watched = bench.watch_python(*command, options="--overhead=5%", compared=False)
    runs = [json.loads(line) for line in watched.stdout.splitlines()]
    timely = [run for run in runs if {run["planted"], run["planted"] + 1} & set(run["found"])]
    assert len(runs) == 100 and len(timely) >= 95, watched.stdout


def test_profiler_still_hears_of_allocations(bench: Bench) -> None:
    watched = bench.watch_python(python_with("torch"), HERE / "profiled_memory.py")
    assert "(4000, 0)" in watched.stdout and "(0, 4096)" in watched.stdout, watched
