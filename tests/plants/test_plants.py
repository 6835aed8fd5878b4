"""Faults that are planted at random among harmless NaNs and infinities on the same lines."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from harness import SIMULATED_DEADLINE_MS, Bench, line_of, real, serious, simulated

SOURCE = Path(__file__).resolve().parent / "plants.cu"
SCORE = SOURCE.with_name("score.cuh")
PLANTS_IN_A_RUN, RUNS_AT_ONCE = 10, 10


def missed_in(bench: Bench, program: Path, seed: int, elements: int, launches: int) -> list[str]:
    """Fails on a false alarm, and on a miss in a kernel whose every launch counts as checked."""
    bench = replace(bench, folder=bench.folder / str(seed))
    bench.folder.mkdir()
    patience = [] if bench.gpu else [f"--deadline={SIMULATED_DEADLINE_MS}"]
    options = "--out=out", "--capture=none", "--threads=2", *patience
    result = bench.fpwatch("run", *options, program, str(seed), str(elements), str(launches))
    planted = [line.split() for line in result.stdout.splitlines()]
    assert result.status == 0 and len(planted) == PLANTS_IN_A_RUN, result
    report, missed = bench.report(), []
    for plant, kind, launch in planted:
        name = f"step<{plant}>"
        found = [(f["kind"], f["launch"], f["line"]) for f in serious(report) if name in f["kernel"]]
        wanted = kind, int(launch), 1000 * int(plant) + line_of(SCORE, f"// {kind}") - line_of(SCORE, "#line") - 1
        assert all(when == int(launch) for _, when, _ in found), (seed, name, wanted, found)
        if wanted not in found:
            assert found or next(k for k in report["kernels"] if name in k["kernel"])["unchecked"], (seed, name, wanted)
            missed.append(f"seed {seed}, {name}: {wanted}, but {found}")
    return missed


def build(bench: Bench) -> Path:
    return bench.programs.cuda(SOURCE, "-std=c++17", "-lineinfo")


@simulated
def test_ten_plants_are_found(bench: Bench) -> None:
    assert missed_in(bench, build(bench), seed=1, elements=1 << 13, launches=40) == []


@real
def test_198_of_200_plants_are_found(bench: Bench) -> None:
    program = build(bench)
    with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
        runs = pool.map(lambda seed: missed_in(bench, program, seed, 1 << 16, 100), range(200 // PLANTS_IN_A_RUN))
        missed = [plant for run in runs for plant in run]
    print(f"{200 - len(missed)} of 200 found", *missed, sep="\n")
    assert len(missed) <= 2, missed
