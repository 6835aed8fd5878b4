"""Coverage by GPU time."""

import json
from typing import Any

import pytest
from harness import Bench, variants

LAUNCHES, LONG_NANOSECONDS = 40, 100_000_000


def time_of(report: dict[str, Any], name: str) -> Any:
    return next(kernel["gpu_time"] for kernel in report["kernels"] if kernel["kernel"].startswith(name))


@variants("", "overhead=5%")
def test_time_is_estimated_from_a_sample(bench: Bench, variant: str) -> None:
    bench.watch([bench.program("timed")], f"out=out:{variant}")
    report = bench.report()
    brief, lasting, whole = time_of(report, "brief"), time_of(report, "lasting"), report["coverage"]["gpu_time"]
    assert 0.9 < lasting["nanoseconds"] / (LAUNCHES * LONG_NANOSECONDS) < 3, lasting
    assert 0 < brief["nanoseconds"] < lasting["nanoseconds"] / 2 and brief["replayable"] == 1, brief
    assert whole["nanoseconds"] == brief["nanoseconds"] + lasting["nanoseconds"] and not whole["untimed_launches"]
    watched = brief["watched_nanoseconds"] + lasting["watched_nanoseconds"]
    assert whole["watched"] == pytest.approx(watched / whole["nanoseconds"], abs=1e-5)
    for name in "report.txt", "report.html":
        assert "in kernels that can be replayed." in (bench.folder / "out" / name).read_text()


def test_launches_that_are_left_out_are_not_timed(bench: Bench) -> None:
    bench.watch([bench.program("timed")], "out=out:skip=lasting")
    whole = bench.report()["coverage"]["gpu_time"]
    assert (whole["untimed_launches"], whole["watched"], whole["replayable"]) == (LAUNCHES, 1, 1), whole
    assert f"leaves out {LAUNCHES} launches that were not timed" in (bench.folder / "out/report.txt").read_text()


def test_merge_adds_times_and_takes_reports_without_them(bench: Bench) -> None:
    bench.watch([bench.program("timed")], "out=one")
    one, old = bench.report("one"), bench.report("one")
    old["processes"][0]["id"] = "1"
    (bench.folder / "two.json").write_text(json.dumps(old))
    old["processes"][0]["id"] = "2"
    for kernel in old["kernels"]:
        del kernel["gpu_time"]
    (bench.folder / "old.json").write_text(json.dumps(old))
    bench.fpwatch("merge", "--out=out", "one", "two.json", "old.json")
    single, merged = one["coverage"]["gpu_time"], bench.report()["coverage"]["gpu_time"]
    assert merged["nanoseconds"] == 2 * single["nanoseconds"] and merged["watched"] == single["watched"]
    assert merged["untimed_launches"] == one["coverage"]["launches"]
