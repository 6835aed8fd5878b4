"""Kernels in CUDA graphs."""

from harness import Bench, line_of, variants

LAUNCHES, FAULTY_LAUNCH = 300, 100


@variants("captured", "two-streams", "built", "updated", "child", "toggled")
def test_one_bad_launch_of_a_graph_is_found(bench: Bench, variant: str) -> None:
    assert bench.watch([bench.program("graphs"), variant]).stdout.endswith(", cudaSuccess\n")
    report = bench.report()
    found = [(f["kind"], f["severity"], f["launch"], f["line"]) for f in report["findings"] if f["severity"] != "note"]
    assert found == [("nan-born", "error", FAULTY_LAUNCH, line_of("graphs.cu", "sqrtf"))], found
    launches = LAUNCHES + (LAUNCHES // 2 if variant == "toggled" else LAUNCHES)
    assert (report["coverage"]["launches"], report["coverage"]["unchecked"]) == (launches, 0), report["kernels"]


@variants("overhead=1%", "launches=1-51", "launches=301-")
def test_graph_is_watched_in_some_launches(bench: Bench, variant: str) -> None:
    bench.watch([bench.program("graphs"), "two-streams"], f"out=out:{variant}")
    coverage = bench.report()["coverage"]
    assert coverage["launches"] == 2 * LAUNCHES > coverage["unchecked"] > 0, coverage
    assert {kind for kind, _ in bench.findings()} <= {"nan-born"}


def test_graph_that_allocates_is_unchecked(bench: Bench) -> None:
    said = bench.watch([bench.program("graphs"), "allocating"]).stderr
    assert bench.report()["coverage"]["unchecked"] == LAUNCHES and "node by node" in said, said


def test_branch_of_a_graph_waits_for_another(bench: Bench) -> None:
    assert bench.watch([bench.program("graphs"), "waiting"], "out=out:deadline=200").stdout == "released 4\n"
